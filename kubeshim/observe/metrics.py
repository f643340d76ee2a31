"""Prometheus metrics. No label takes its value freely from a request, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from kubeshim.call import Note
from kubeshim.pipeline import Exchange, Observer

_MOST_CLIENTS = 64
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics(Observer):
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._clients: set[str] = set()
        self._requests = Counter("kubeshim_requests", "Finished requests", ["verb", "code"], registry=registry)
        self._seconds = Histogram(
            "kubeshim_request_duration_seconds",
            "Time to the end of the answer, without watches, logs and connections",
            ["verb"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._watches = Gauge("kubeshim_open_watches", "Watches in progress", registry=registry)
        self._outcomes = {
            outcome: Counter(f"kubeshim_{name}", description, ["repair", "client"], registry=registry)
            for outcome, name, description in (
                ("repaired", "repairs", "Requests that were repaired"),
                ("refused", "refusals", "Requests that kubeshim refused"),
                ("reported", "reports", "Requests with a problem that kubeshim could only report"),
            )
        }

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def opened(self, exchange: Exchange) -> None:
        if _verb(exchange) == "watch":
            self._watches.inc()

    def noted(self, exchange: Exchange, note: Note) -> None:
        if exchange.counts[note.repair, note.outcome] == 1:
            self._outcomes[note.outcome].labels(note.repair, self._client(exchange)).inc()

    def closed(self, exchange: Exchange) -> None:
        verb = _verb(exchange)
        self._requests.labels(verb, exchange.code).inc()
        if verb == "watch":
            self._watches.dec()
        elif verb != "connect" and not (exchange.target and exchange.target.subresource == "log"):
            self._seconds.labels(verb).observe(exchange.seconds)

    def _client(self, exchange: Exchange) -> str:
        label = exchange.client.label
        if len(self._clients) < _MOST_CLIENTS:
            self._clients.add(label)
        if label in self._clients:
            return label
        return "other"


def _verb(exchange: Exchange) -> str:
    target = exchange.target
    if target is None:
        return "other"
    if target.is_connection:
        return "connect"
    return target.verb or "other"
