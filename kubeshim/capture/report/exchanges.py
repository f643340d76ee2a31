"""The records of one request, put together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kubeshim.api.http import Headers, Request
from kubeshim.api.paths import Target, target_of
from kubeshim.capture.records import Change, Closed, Event, Message, RequestRecord


@dataclass
class RecordedExchange:
    # For a request that was still open when the capture ended, this holds only what was known by then.
    record: Closed
    finished: bool = False
    changes: list[Change] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    event_count: int = 0

    @cached_property
    def target(self) -> Target | None:
        path, _, query = self.record.url.partition("?")
        return target_of(Request(method=self.record.method, path=path, query=query, headers=Headers()))

    @property
    def failed(self) -> bool:
        """A watch or a followed log has no other end than to be broken off."""
        endless = self.target and (self.target.verb == "watch" or self.target.subresource == "log")
        broken = self.record.error and not (self.record.status == 101 or (endless and self.record.status))
        return self.record.status >= 400 or bool(broken)

    @property
    def outcome(self) -> str:
        outcomes = {change.outcome for change in self.changes}
        if "refused" in outcomes:
            return "refused"
        if self.failed:
            return "failed"
        if "repaired" in outcomes:
            return "repaired"
        return "passed" if self.finished else "open"


def exchanges_in(records: Iterable[RequestRecord], most_events: int | None) -> Iterator[RecordedExchange]:
    """Yield each request as it ends, and last those that never did."""
    waiting: dict[str, RecordedExchange] = {}
    for record in records:
        if record.id not in waiting:
            so_far = Closed(record.id, record.started, record.client, record.method, record.url, 0, Message())
            waiting[record.id] = RecordedExchange(so_far)
        exchange = waiting[record.id]
        if isinstance(record, Event):
            exchange.record.status, exchange.record.seconds = 200, record.seconds
            exchange.changes += record.changes
            exchange.event_count += 1
            if most_events is None or len(exchange.events) < most_events:
                exchange.events.append(record)
        elif isinstance(record, Closed):
            exchange.record, exchange.finished = record, True
            exchange.changes += record.changes
            yield waiting.pop(record.id)
    yield from waiting.values()
