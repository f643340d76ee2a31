"""The records of one request, put together, and how that request turned out."""

import re
from collections.abc import Iterable, Iterator
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from kubeshim.api.documents import dig, parse
from kubeshim.api.http import Headers, Request
from kubeshim.api.paths import Target, target_of
from kubeshim.capture.records import Change, Closed, Event, Message, RequestRecord
from kubeshim.errors import UNREACHABLE

# The gravest comes first. A request has all that apply to it, and has `passed` if none does.
OUTCOMES = ("unknown", "refused", "failed", "reported", "repaired", "open", "passed")
OUTCOME_WORDS = {outcome: outcome for outcome in OUTCOMES} | {"unknown": "outcome unknown", "open": "still open"}

# A watch, a followed log or an exec has no other way to end than these.
_ORDINARY_ENDS = ("the client ", "kubeshim stopped", "kubeshim is stopping")
_EVENT_TYPE = re.compile(r'\{"type":"(\w+)"')
_GATEWAY_TIMEOUT = 504
# Errors, and events that kubeshim had to change, are kept until a watch has this many times the usual number.
_ROOM_FOR_NOTABLE_EVENTS = 5


class RecordedExchange(Struct):
    # For a request that was still open when the capture ended, this holds only what was known by then.
    record: Closed
    target: Target | None
    finished: bool = False
    changes: list[Change] = []
    events: list[Event] = []
    event_count: int = 0
    # The code and the message of a watch's ERROR event.
    watch_error: tuple[int, str] | None = None
    # `judged` fills in these two. A problem is something that was not repaired, with a word of `findings.Failure`.
    problems: list[Change] = []
    outcomes: list[str] = []

    @property
    def call(self) -> str:
        """What was called, without names: `list cronjobs.batch`."""
        record, target = self.record, self.target
        if target is None:
            return f"{record.method} {record.url.partition('?')[0]}"
        subresource = target.subresource.partition("/")[0]
        return f"{target.verb or record.method} {target.resource}/{subresource}".rstrip("/")

    @property
    def status(self) -> int:
        if self.watch_error:
            return self.watch_error[0]
        return self.record.status

    def judged(self) -> Self:
        """Work out how the request turned out. Call this once its last record has been added."""
        found = set()
        unrepaired = {}
        for change in self.changes:
            if change.outcome == "repaired":
                found.add("repaired")
            else:
                unrepaired[change.outcome, change.repair] = replace(change, outcome=self._word_for(change))
        self.problems = list(unrepaired.values())
        failure = self._failure()
        if failure and not any(outcome == "refused" for outcome, _ in unrepaired):
            self.problems.append(failure)
        for problem in self.problems:
            found.add(problem.outcome.replace("broken", "failed"))
        if not self.finished:
            found.add("open")
        self.outcomes = [outcome for outcome in OUTCOMES if outcome in found] or ["passed"]
        return self

    @property
    def _writes(self) -> bool:
        return self.record.method not in ("GET", "HEAD", "OPTIONS")

    def _word_for(self, change: Change) -> str:
        """The client gets a lost connection in the form of a refusal, but kubeshim has stopped nothing."""
        if change.outcome == "refused" and self._writes and "may have carried" in change.detail:
            return "unknown"
        if change.repair == UNREACHABLE:
            return "broken"
        return change.outcome

    def _failure(self) -> Change | None:
        record, target = self.record, self.target
        cause = record.message or record.error
        if self._writes and (record.status == _GATEWAY_TIMEOUT or (record.error and not record.status)):
            return Change("", "unknown", f"the server may have carried the request out: {cause}")
        if record.status >= 400:
            return Change("", "failed", cause)
        if self.watch_error:
            return Change("", "failed", f"the watch ended with an error: {self.watch_error[1]}")
        is_endless = record.status == 101 or (target and (target.verb == "watch" or target.subresource == "log"))
        if not record.error or (is_endless and record.status and record.error.startswith(_ORDINARY_ENDS)):
            return None
        if not record.status:
            return Change("", "broken", f"no answer had come when {record.error}")
        return Change("", "broken", record.error)


def exchanges_in(records: Iterable[RequestRecord], most_events: int | None) -> Iterator[RecordedExchange]:
    """Yield each request as it ends, and last those that never did."""
    waiting: dict[str, RecordedExchange] = {}
    for record in records:
        if record.id not in waiting:
            so_far = Closed(record.id, record.started, record.client, record.method, record.url, 0, Message())
            waiting[record.id] = RecordedExchange(so_far, _target_of(record))
        exchange = waiting[record.id]
        if isinstance(record, Event):
            _add_event(exchange, record, most_events)
        elif isinstance(record, Closed):
            exchange.record, exchange.finished = record, True
            exchange.changes += record.changes
            yield waiting.pop(record.id).judged()
    for exchange in waiting.values():
        yield exchange.judged()


def event_type(event: Event) -> str:
    if found := _EVENT_TYPE.match(event.body.content):
        return found[1]
    return ""


def _target_of(record: RequestRecord) -> Target | None:
    path, _, query = record.url.partition("?")
    return target_of(Request(method=record.method, path=path, query=query, headers=Headers()))


def _add_event(exchange: RecordedExchange, event: Event, most_events: int | None) -> None:
    exchange.record.status, exchange.record.seconds = 200, event.seconds
    exchange.changes += event.changes
    exchange.event_count += 1
    is_error = event_type(event) == "ERROR"
    if is_error:
        status = dig(parse(event.body.content), "object")
        code = dig(status, "code")
        if not isinstance(code, int):
            code = 500
        exchange.watch_error = (code, str(dig(status, "message") or ""))
    if most_events is not None and (is_error or any(change.is_needed for change in event.changes)):
        most_events *= _ROOM_FOR_NOTABLE_EVENTS
    if most_events is None or len(exchange.events) < most_events:
        exchange.events.append(event)
