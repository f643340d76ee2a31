"""One exchange, turned into redacted records as it goes on."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from kubeshim.api.documents import Json, dig, encode, parse
from kubeshim.api.http import Headers, Request, Response
from kubeshim.call import Note
from kubeshim.capture import bodies
from kubeshim.capture.records import Body, Change, Client, Closed, Entry, Event, Message, Opened, Sent
from kubeshim.capture.redact import heads
from kubeshim.capture.redact.documents import Redactor
from kubeshim.capture.redact.heads import Place
from kubeshim.capture.redact.messages import Cleaner
from kubeshim.pipeline import Exchange

# So many notes of a record are kept one by one, and so many more as the first of their kind. The rest are counted.
SINGLE_CHANGES = 20
KINDS_OF_CHANGE = 80

_MOST_VALUE_BYTES = 4096
_MOST_HEAD_CHARACTERS = 4096
_WARNING = re.compile(r'(\d{3} \S+ )"(.*)"')
# How a repair of a header or the URL, which has no field, tells its before and after.
_OWN_WORDS = re.compile(r"[\w ./=+-]{1,100}")


class Transcript:
    def __init__(self, exchange: Exchange, name: str, write: Callable[[Entry], None]) -> None:
        self._exchange = exchange
        self._write = write
        self._place = heads.place_of(exchange.request)
        creates = bool(exchange.target and exchange.target.verb == "create" and not exchange.target.subresource)
        self._cleaner = Cleaner(_may_quote_secrets(exchange, self._place), creates)
        self._redactor = Redactor(self._place, self._cleaner)
        self._changes: list[Change] = []
        self._kinds: dict[object, Change] = {}
        is_list = bool(exchange.target and not exchange.target.name and exchange.target.verb != "create")
        self._answer = bodies.Sample(self._place not in (Place.STREAM, Place.PROXIED), is_list)
        client = exchange.client
        self._head: dict[str, Any] = {
            "id": name,
            "started": round(exchange.started, 6),
            "client": Client(_tidy(client.user_agent), client.label, client.profile.name if client.profile else ""),
            "method": _tidy(exchange.request.method),
            "url": _tidy(heads.url(exchange.request, self._place)),
        }
        write(Opened(**self._head))

    def note(self, note: Note) -> None:
        repair = (note.repair, note.outcome)
        kind = (repair, *[step for step in note.field if type(step) is str])
        if len(self._changes) >= SINGLE_CHANGES + KINDS_OF_CHANGE and kind not in self._kinds:
            kind = (repair,)
        if len(self._changes) >= SINGLE_CHANGES and (first := self._kinds.get(kind)):
            first.count += 1
            return
        # The values are copied now, since the repair goes on changing them.
        before, after = self._value(note, note.before), self._value(note, note.after)
        change = Change(*repair, note.detail, 1, note.field, before, after, note.fix)
        self._changes.append(change)
        self._kinds.setdefault(kind, change)

    def relay(self, chunk: bytes) -> None:
        if not self._has_events:
            self._answer.feed(chunk)
            return
        self._answer.size += len(chunk)
        for line in chunk.split(b"\n"):
            if line.startswith(b"{"):
                # A cleaner of its own, or a long watch would collect values without end.
                body = bodies.event(line, Redactor(self._place, Cleaner(self._cleaner.strict)))
                self._write(Event(**self._head, seconds=self._seconds(), body=body, changes=self._take_changes()))

    def end(self, error: str) -> None:
        request, sent, response = self._exchange.request, self._exchange.sent, self._exchange.response
        # Bodies come first: the values hidden in them are then sought in every message.
        if token := request.headers.get("Authorization", "").partition(" ")[2]:
            self._cleaner.seek(token)
        record = Closed(**self._head, seconds=self._seconds(), request=self._request(request))
        if sent and sent != request:
            message = self._request(sent)
            record.sent = Sent(
                message.headers, message.body, method=sent.method, url=_tidy(heads.url(sent, self._place))
            )
        if response:
            body = self._response_body(response)
            record.status = response.code
            record.response = Message(self._headers(response.headers), body)
            if not response.ok and body:
                record.message = str(dig(parse(body.content), "message") or "")
        record.changes = self._take_changes()
        record.error = self._cleaner.own(_tidy(error))
        self._write(record)

    @cached_property
    def _has_events(self) -> bool:
        target, response = self._exchange.target, self._exchange.response
        watch = target and target.verb == "watch" and self._answer.wanted
        return bool(watch and response and response.is_json_success)

    def _seconds(self) -> float:
        return round(time.time() - self._exchange.started, 6)

    def _request(self, request: Request) -> Message:
        body = bodies.request(request, self._redactor, self._answer.wanted)
        if body and body.omitted:
            # Nobody knows which values the server may now quote.
            self._cleaner.strict = True
        return Message(self._headers(request.headers), body)

    def _response_body(self, response: Response) -> Body | None:
        if self._has_events and response.streaming:
            return Body(self._answer.size, omitted="recorded as events")
        if self._place is Place.STREAM and not response.ok and dig(response.json(), "kind") == "Status":
            self._answer.wanted = True
        self._answer.feed(response.body)
        return self._answer.body(self._redactor)

    def _headers(self, headers: Headers) -> list[tuple[str, str]]:
        return [(_tidy(name), _tidy(self._header(name, value))) for name, value in headers.items()]

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "warning" and (warning := _WARNING.fullmatch(value)):
            text = self._cleaner.message(re.sub(r"\\(.)", r"\1", warning[2]))
            return warning[1] + encode(_tidy(text)).decode()
        return heads.header(name, value)

    def _value(self, note: Note, value: Json) -> Json:
        if not note.field and isinstance(value, str) and _OWN_WORDS.fullmatch(value):
            return value
        try:
            shown = self._redactor.at(note.field, value)
        except RecursionError:
            return "[left out]"
        text = encode(shown)
        return shown if len(text) <= _MOST_VALUE_BYTES else f"{text[:_MOST_VALUE_BYTES].decode(errors='ignore')}[cut]"

    def _take_changes(self) -> list[Change]:
        changes, self._changes, self._kinds = self._changes, [], {}
        for change in changes:
            change.detail = self._cleaner.own(_tidy(change.detail))
        return changes


def _may_quote_secrets(exchange: Exchange, place: Place) -> bool:
    """An error in reading a Secret or a log is about the request, which then holds no value."""
    is_log = place is Place.STREAM and exchange.target is not None and exchange.target.subresource == "log"
    if exchange.request.method == "GET" and (place is Place.SECRETS or is_log):
        return False
    return place not in (Place.OBJECTS, Place.CONFIG_MAPS)


def _tidy(text: str) -> str:
    """Bytes of a request's head that are not UTF-8 arrive as surrogates, which JSON cannot hold."""
    return text[:_MOST_HEAD_CHARACTERS].encode(errors="replace").decode()
