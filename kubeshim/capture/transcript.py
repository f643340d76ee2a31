"""One exchange, turned into redacted records as it goes on."""

import re
import time
from collections.abc import Callable
from typing import Any

from msgspec import DecodeError

from kubeshim.api.documents import clone, dig, encode
from kubeshim.api.http import Headers, Request, Response
from kubeshim.call import Call, Note
from kubeshim.capture import bodies
from kubeshim.capture.changes import ChangeList
from kubeshim.capture.differences import differences
from kubeshim.capture.records import Body, Closed, Event, Message, Opened, Record, RecordedClient, Sent, storable
from kubeshim.capture.redact import http
from kubeshim.capture.redact.documents import DocumentRedactor
from kubeshim.capture.redact.http import Endpoint
from kubeshim.capture.redact.messages import MessageRedactor
from kubeshim.capture.redact.placeholders import location_of
from kubeshim.catalog import REPAIRS
from kubeshim.pipeline import Exchange
from kubeshim.view.watches import Revision, WatchFilter, read_event

_WARNING = re.compile(r'(\d{3} \S+ )"(.*)"')
# A later step may drop an event, so what waits for one is bounded.
_MOST_WAITING = 1000


class Transcript:
    def __init__(self, exchange: Exchange, name: str, write: Callable[[Record], None]) -> None:
        self._exchange = exchange
        self._write = write
        self._endpoint = http.endpoint_of(exchange.request)
        creates = bool(exchange.target and exchange.target.verb == "create" and not exchange.target.subresource)
        self._messages = MessageRedactor(_may_quote_secrets(exchange, self._endpoint), creates)
        self._location = location_of(exchange.request, exchange.target)
        self._documents = DocumentRedactor(self._endpoint, self._location, self._messages)
        self._changes = ChangeList(self._documents, self._messages)
        # The lenses see many events before any is relayed, and an event's revision says which was which.
        self._event_changes: dict[Revision, ChangeList] = {}
        self._answer = self._new_prefix()
        # The server's own answer and events, where they were translated from another API version.
        self._received: bodies.BodyPrefix | None = None
        self._received_events: dict[Revision, bytes] = {}
        self._switched_off: list[str] = []
        client = exchange.client
        profile = client.profile.name if client.profile else ""
        self._head: dict[str, Any] = {
            "id": name,
            "started": round(exchange.started, 6),
            "client": RecordedClient(storable(client.user_agent), client.label, profile),
            "method": storable(exchange.request.method),
            "url": self._url(exchange.request),
        }
        write(Opened(**self._head))

    def note(self, note: Note) -> None:
        changes = self._changes
        if isinstance(note.metadata, dict) and self._has_events and len(self._event_changes) < _MOST_WAITING:
            # The view may have left the values undecoded.
            values = clone([note.metadata.get(key, "") for key in ("namespace", "name", "uid", "resourceVersion")])
            revision = Revision(*map(str, values))
            if revision not in self._event_changes:
                self._event_changes[revision] = ChangeList(*self._new_redactors())
            changes = self._event_changes[revision]
        changes.add(note)

    def receive(self, call: Call, answer: Response) -> Response:
        self._switched_off = [name for name, each in REPAIRS.items() if each.on_by_default and name not in call.enabled]
        if not (call.target and call.asked and call.target.api_version != call.asked.api_version):
            return answer
        if call.target.verb == "watch" and answer.is_json_success:
            return answer.through(WatchFilter(self._receive_events))
        self._received = self._new_prefix()
        return answer.through(self._received)

    def relay(self, chunk: bytes) -> None:
        if not self._has_events:
            self._answer.feed(chunk)
            return
        self._answer.size += len(chunk)
        for line in chunk.split(b"\n"):
            if line.startswith(b"{"):
                self._write(self._event(line))

    def end(self, error: str) -> None:
        request, sent, response = self._exchange.request, self._exchange.sent, self._exchange.response
        # Bodies come first: the values hidden in them are then sought in every message.
        if token := request.headers.get("Authorization", "").partition(" ")[2]:
            self._messages.seek(token)
        asked = self._request_body(request)
        record = Closed(
            **self._head, seconds=self._seconds(), request=Message(self._headers(request.headers), asked.body)
        )
        record.object = self._documents.name_in(dig(asked.document, "metadata"))
        if sent and sent != request:
            record.sent = self._sent(sent, asked)
        if self._received:
            record.received = self._received.redacted(self._documents).body
        if response:
            answer = self._response_body(response)
            record.status = response.code
            record.response = Message(self._headers(response.headers), answer.body)
            record.object = self._documents.name_in(dig(answer.document, "metadata")) or record.object
            if not response.ok:
                record.message = storable(str(dig(answer.document, "message") or ""))
        record.changes = [change for each in (self._changes, *self._event_changes.values()) for change in each.take()]
        record.error = self._messages.own(storable(error))
        record.switched_off = self._switched_off
        self._write(record)

    @property
    def _has_events(self) -> bool:
        target, response = self._exchange.target, self._exchange.response
        watch = target and target.verb == "watch" and self._answer.wanted
        return bool(watch and response and response.is_json_success)

    def _new_prefix(self) -> bodies.BodyPrefix:
        target = self._exchange.target
        is_list = bool(target and not target.name and target.verb != "create")
        return bodies.BodyPrefix(self._endpoint not in (Endpoint.STREAM, Endpoint.PROXIED), is_list)

    def _new_redactors(self) -> tuple[DocumentRedactor, MessageRedactor]:
        """Each event has its own, or a long watch would collect hidden values without end."""
        messages = MessageRedactor(self._messages.strict)
        return DocumentRedactor(self._endpoint, self._location, messages), messages

    def _receive_events(self, lines: bytes) -> bytes:
        for line in lines.split(b"\n"):
            if len(self._received_events) >= _MOST_WAITING:
                self._received_events.clear()
            if (revision := _revision_in(line)) and revision.name:
                self._received_events[revision] = line
        return lines

    def _event(self, line: bytes) -> Event:
        documents, _ = self._new_redactors()
        shown = bodies.event(line, documents)
        event = Event(**self._head, seconds=self._seconds(), body=shown.body or Body(0), changes=self._changes.take())
        event.object = documents.name_in(dig(shown.document, "object", "metadata"))
        if (self._event_changes or self._received_events) and (revision := _revision_in(line)):
            if changes := self._event_changes.pop(revision, None):
                event.changes += changes.take()
            if received := self._received_events.pop(revision, None):
                event.received = bodies.event(received, documents).body
        return event

    def _seconds(self) -> float:
        return round(time.time() - self._exchange.started, 6)

    def _url(self, request: Request) -> str:
        return storable(http.url(request, self._endpoint))

    def _sent(self, request: Request, asked: bodies.Redacted) -> Sent:
        changed = asked
        if request.body != self._exchange.request.body:
            changed = self._request_body(request)
        sent = Sent(self._headers(request.headers), changed.body, method=request.method, url=self._url(request))
        is_cut = any(each.body and each.body.cut for each in (asked, changed))
        if is_cut and asked.is_whole and changed.is_whole:
            sent.differences = differences(asked.document, changed.document)
        return sent

    def _request_body(self, request: Request) -> bodies.Redacted:
        redacted = bodies.request(request, self._documents, self._answer.wanted)
        if redacted.body and not redacted.is_whole:
            # Nobody knows which values the server may now quote.
            self._messages.strict = True
        return redacted

    def _response_body(self, response: Response) -> bodies.Redacted:
        if self._has_events and response.streaming:
            return bodies.Redacted(Body(self._answer.size, omitted="recorded as events"))
        if self._endpoint is Endpoint.STREAM and not response.ok and dig(response.json(), "kind") == "Status":
            self._answer.wanted = True
        self._answer.feed(response.body)
        return self._answer.redacted(self._documents)

    def _headers(self, headers: Headers) -> list[tuple[str, str]]:
        return [(storable(name), storable(self._header(name, value))) for name, value in headers.items()]

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "warning" and (warning := _WARNING.fullmatch(value)):
            text = self._messages.message(re.sub(r"\\(.)", r"\1", warning[2]))
            return warning[1] + encode(storable(text)).decode()
        return http.header(name, value)


def _revision_in(line: bytes) -> Revision | None:
    try:
        return read_event(line).object.metadata
    except DecodeError, UnicodeError, RecursionError:
        return None


def _may_quote_secrets(exchange: Exchange, endpoint: Endpoint) -> bool:
    """An error in reading a Secret, a ConfigMap or a log is about the request, which then holds no value."""
    is_log = endpoint is Endpoint.STREAM and exchange.target is not None and exchange.target.subresource == "log"
    if exchange.request.method == "GET" and (endpoint in (Endpoint.SECRETS, Endpoint.CONFIG_MAPS) or is_log):
        return False
    return endpoint is not Endpoint.OBJECTS
