"""One exchange, turned into redacted records as it goes on."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from kubeshim.api.documents import Json, dig, encode, parse
from kubeshim.api.http import Headers, Request, Response
from kubeshim.api.limits import OverLimit
from kubeshim.call import Note
from kubeshim.capture import bodies
from kubeshim.capture.records import Body, Change, Closed, Event, Message, Opened, RecordedClient, RequestRecord, Sent
from kubeshim.capture.redact import http
from kubeshim.capture.redact.documents import DocumentRedactor
from kubeshim.capture.redact.http import Endpoint
from kubeshim.capture.redact.messages import MessageRedactor
from kubeshim.capture.redact.placeholders import location_of
from kubeshim.pipeline import Exchange

# A record keeps its first notes one by one. After those it keeps the first of each kind, and counts the rest.
SINGLE_CHANGES = 20
KINDS_OF_CHANGE = 80

_MOST_VALUE_BYTES = 4096
_MOST_HEAD_CHARACTERS = 4096
_WARNING = re.compile(r'(\d{3} \S+ )"(.*)"')
# A repair of a header or of the URL has no field, and gives its before and after as short phrases like these.
_OWN_WORDS = re.compile(r"[\w ./=+-]{1,100}")


class Transcript:
    def __init__(self, exchange: Exchange, name: str, write: Callable[[RequestRecord], None]) -> None:
        self._exchange = exchange
        self._write = write
        self._endpoint = http.endpoint_of(exchange.request)
        creates = bool(exchange.target and exchange.target.verb == "create" and not exchange.target.subresource)
        self._messages = MessageRedactor(_may_quote_secrets(exchange, self._endpoint), creates)
        self._location = location_of(exchange.request, exchange.target)
        self._documents = DocumentRedactor(self._endpoint, self._location, self._messages)
        self._changes: list[Change] = []
        self._kinds: dict[object, Change] = {}
        is_list = bool(exchange.target and not exchange.target.name and exchange.target.verb != "create")
        self._answer = bodies.BodyPrefix(self._endpoint not in (Endpoint.STREAM, Endpoint.PROXIED), is_list)
        client = exchange.client
        self._head: dict[str, Any] = {
            "id": name,
            "started": round(exchange.started, 6),
            "client": RecordedClient(
                _storable(client.user_agent), client.label, client.profile.name if client.profile else ""
            ),
            "method": _storable(exchange.request.method),
            "url": _storable(http.url(exchange.request, self._endpoint)),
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
                # Each event has its own redactors, or a long watch would collect hidden values without end.
                messages = MessageRedactor(self._messages.strict)
                body = bodies.event(line, DocumentRedactor(self._endpoint, self._location, messages))
                self._write(Event(**self._head, seconds=self._seconds(), body=body, changes=self._take_changes()))

    def end(self, error: str) -> None:
        request, sent, response = self._exchange.request, self._exchange.sent, self._exchange.response
        # Bodies come first: the values hidden in them are then sought in every message.
        if token := request.headers.get("Authorization", "").partition(" ")[2]:
            self._messages.seek(token)
        record = Closed(**self._head, seconds=self._seconds(), request=self._request(request))
        if sent and sent != request:
            message = self._request(sent)
            record.sent = Sent(
                message.headers, message.body, method=sent.method, url=_storable(http.url(sent, self._endpoint))
            )
        if response:
            body = self._response_body(response)
            record.status = response.code
            record.response = Message(self._headers(response.headers), body)
            if not response.ok and body:
                record.message = str(dig(parse(body.content), "message") or "")
        record.changes = self._take_changes()
        record.error = self._messages.own(_storable(error))
        self._write(record)

    @cached_property
    def _has_events(self) -> bool:
        target, response = self._exchange.target, self._exchange.response
        watch = target and target.verb == "watch" and self._answer.wanted
        return bool(watch and response and response.is_json_success)

    def _seconds(self) -> float:
        return round(time.time() - self._exchange.started, 6)

    def _request(self, request: Request) -> Message:
        body = bodies.request(request, self._documents, self._answer.wanted)
        if body and body.omitted:
            # Nobody knows which values the server may now quote.
            self._messages.strict = True
        return Message(self._headers(request.headers), body)

    def _response_body(self, response: Response) -> Body | None:
        if self._has_events and response.streaming:
            return Body(self._answer.size, omitted="recorded as events")
        if self._endpoint is Endpoint.STREAM and not response.ok and dig(response.json(), "kind") == "Status":
            self._answer.wanted = True
        self._answer.feed(response.body)
        return self._answer.body(self._documents)

    def _headers(self, headers: Headers) -> list[tuple[str, str]]:
        return [(_storable(name), _storable(self._header(name, value))) for name, value in headers.items()]

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "warning" and (warning := _WARNING.fullmatch(value)):
            text = self._messages.message(re.sub(r"\\(.)", r"\1", warning[2]))
            return warning[1] + encode(_storable(text)).decode()
        return http.header(name, value)

    def _value(self, note: Note, value: Json) -> Json:
        if not note.field and isinstance(value, str) and _OWN_WORDS.fullmatch(value):
            return value
        try:
            shown = self._documents.at(note.field, value)
        except (RecursionError, OverLimit):
            self._messages.strict = True
            return "[left out]"
        text = encode(shown)
        if len(text) > _MOST_VALUE_BYTES:
            return f"{text[:_MOST_VALUE_BYTES].decode(errors='ignore')}[cut]"
        return shown

    def _take_changes(self) -> list[Change]:
        changes, self._changes, self._kinds = self._changes, [], {}
        for change in changes:
            change.detail = self._messages.own(_storable(change.detail))
        return changes


def _may_quote_secrets(exchange: Exchange, endpoint: Endpoint) -> bool:
    """An error in reading a Secret, a ConfigMap or a log is about the request, which then holds no value."""
    is_log = endpoint is Endpoint.STREAM and exchange.target is not None and exchange.target.subresource == "log"
    if exchange.request.method == "GET" and (endpoint in (Endpoint.SECRETS, Endpoint.CONFIG_MAPS) or is_log):
        return False
    return endpoint is not Endpoint.OBJECTS


def _storable(text: str) -> str:
    """Bytes of a request's head that are not UTF-8 arrive as surrogates, which JSON cannot hold."""
    return text[:_MOST_HEAD_CHARACTERS].encode(errors="replace").decode()
