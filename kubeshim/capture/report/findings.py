"""What each client needed, and what still failed. As JSON, these structs are the report."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from kubeshim.api.documents import Json, spell
from kubeshim.capture.files import Reader
from kubeshim.capture.records import Change, RecordedClient
from kubeshim.capture.report.exchanges import RecordedExchange
from kubeshim.capture.report.fixes import Remedy
from kubeshim.catalog import REPAIRS


class Example(Struct):
    id: str
    method: str
    url: str
    detail: str
    field: str = ""
    before: Json = None
    after: Json = None


class Need(Struct):
    repair: str
    summary: str
    example: Example
    # A list is one request, but may need a repair for every item.
    count: int = 0
    requests: int = 0
    first_release: str | None = None
    fixes: list[str] = []


class Failure(Struct):
    # refused: by kubeshim. reported: seen, and left alone. failed: by the server. broken: the answer never came whole.
    outcome: str
    repair: str
    status: int
    call: str
    example: Example
    fix: str = ""
    requests: int = 0


class ClientFindings(Struct):
    label: str
    user_agent: str
    requests: int = 0
    unfinished: int = 0
    first_unfinished: str | None = None
    repairs: list[Need] = []
    failures: list[Failure] = []


class Findings(Struct):
    version: int = 1
    needs_kubeshim: bool = False
    started: str | None = None
    ended: str | None = None
    requests: int = 0
    events: int = 0
    gaps: list[str] = []
    clients: list[ClientFindings] = []


def findings_of(exchanges: Iterable[RecordedExchange], source: Reader) -> Findings:
    findings = Findings()
    tallies: dict[RecordedClient, _Tally] = {}
    first, last = float("inf"), 0.0
    for exchange in exchanges:
        record = exchange.record
        if record.client not in tallies:
            tallies[record.client] = _Tally(record.client)
        tallies[record.client].add(exchange)
        findings.requests += 1
        findings.events += exchange.event_count
        findings.needs_kubeshim |= any(change.is_needed for change in exchange.changes)
        first, last = min(first, record.started), max(last, record.started + record.seconds)
    if findings.requests:
        findings.started, findings.ended = moment(first), moment(last)
    findings.clients = sorted((tally.result() for tally in tallies.values()), key=_urgency)
    findings.gaps = source.gaps
    findings.needs_kubeshim |= bool(source.needed_before)
    return findings


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _Tally:
    def __init__(self, client: RecordedClient) -> None:
        self._client = client
        self._findings = ClientFindings(client.label, client.user_agent)
        self._needs: dict[str, tuple[Need, Remedy]] = {}
        self._failures: dict[object, Failure] = {}

    def add(self, exchange: RecordedExchange) -> None:
        self._findings.requests += 1
        if not exchange.finished:
            self._findings.unfinished += 1
            self._findings.first_unfinished = (
                self._findings.first_unfinished or f"{exchange.record.method} {exchange.record.url}"
            )
        repaired = [change for change in exchange.changes if change.outcome == "repaired"]
        for change in repaired:
            self._add_need(exchange, change)
        for repair in {change.repair for change in repaired}:
            self._needs[repair][0].requests += 1
        others = {
            (change.outcome, change.repair): change for change in exchange.changes if change.outcome != "repaired"
        }
        for change in others.values():
            self._add_failure(exchange, change)
        if exchange.failed and not others:
            outcome = "failed" if exchange.record.status >= 400 else "broken"
            self._add_failure(exchange, Change("", outcome, exchange.record.message or exchange.record.error))

    def result(self) -> ClientFindings:
        for need, remedy in self._needs.values():
            need.first_release = next((release.name for release in remedy.first_releases), None)
            need.fixes = remedy.fixes()
        self._findings.repairs = sorted((need for need, _ in self._needs.values()), key=lambda need: -need.requests)
        self._findings.failures = sorted(self._failures.values(), key=lambda one: (not one.repair, -one.requests))
        return self._findings

    def _add_need(self, exchange: RecordedExchange, change: Change) -> None:
        if change.repair not in self._needs:
            summary = REPAIRS[change.repair].summary if change.repair in REPAIRS else ""
            need = Need(change.repair, summary, _example(exchange, change))
            self._needs[change.repair] = need, Remedy(change.repair, self._client.profile)
        need, remedy = self._needs[change.repair]
        need.count += change.count
        remedy.add(exchange.target, change)

    def _add_failure(self, exchange: RecordedExchange, change: Change) -> None:
        record, target = exchange.record, exchange.target
        call = f"{record.method} {record.url.partition('?')[0]}"
        if target:
            call = f"{target.verb or record.method} {target.resource}/{target.subresource.partition('/')[0]}".rstrip(
                "/"
            )
        key = (change.outcome, change.repair, record.status, call)
        if key not in self._failures:
            fix = change.fix or (REPAIRS[change.repair].lasting_fix if change.repair in REPAIRS else "")
            self._failures[key] = Failure(*key, _example(exchange, change), fix)
        self._failures[key].requests += 1


def _example(exchange: RecordedExchange, change: Change) -> Example:
    record = exchange.record
    return Example(
        record.id, record.method, record.url, change.detail, spell(change.field), change.before, change.after
    )


def _urgency(client: ClientFindings) -> tuple[bool, bool, int]:
    return not client.repairs, not client.failures, -client.requests
