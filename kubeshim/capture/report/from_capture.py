"""A capture's requests, summed up for each client."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from kubeshim import lookahead, rejections
from kubeshim.api.documents import dig, parse, spell
from kubeshim.capture.records import Change, RecordedClient, look_for
from kubeshim.capture.report.exchanges import OUTCOMES, RecordedExchange
from kubeshim.capture.report.findings import (
    ClientFindings,
    Example,
    Failure,
    Findings,
    KnownFailure,
    NeededRepair,
    moment,
)
from kubeshim.capture.report.fixes import Remedy, profile_of
from kubeshim.capture.report.reader import Reader
from kubeshim.capture.report.upgrade import RemovedCalls, as_known_failures, as_new_failures
from kubeshim.capture.report.verdict import judge_capture
from kubeshim.catalog import REPAIRS
from kubeshim.record import ServerFacts
from kubeshim.repairs import old_discovery
from kubeshim.repairs.removed_versions import translate
from kubeshim.schema.builtin import newest_minor

# The answers of the server that a repair of a request can prevent.
_REPAIRABLE_STATUSES = (400, 404, 405, 415, 422, 500)
_UNKNOWN_FIX = "Read the object before you repeat the request."


def findings_of(exchanges: Iterable[RecordedExchange], source: Reader, target: int | None = None) -> Findings:
    """`target` is the minor release to look ahead to."""
    findings = Findings()
    tallies: dict[RecordedClient, _ClientTally] = {}
    outcomes: Counter[str] = Counter()
    first, last = float("inf"), 0.0
    for exchange in exchanges:
        record = exchange.record
        if record.client not in tallies:
            tallies[record.client] = _ClientTally(record.client, target)
        tallies[record.client].add(exchange)
        for outcome in exchange.outcomes:
            outcomes[outcome] += 1
        findings.requests += 1
        findings.events += exchange.event_count
        first, last = min(first, record.started), max(last, record.started + record.seconds)
    if findings.requests:
        findings.started, findings.ended = moment(first), moment(last)
    findings.outcomes = {outcome: outcomes[outcome] for outcome in OUTCOMES if outcomes[outcome]}
    findings.gaps = source.gaps
    findings.clients = [tally.result() for tally in tallies.values()]
    if target:
        findings.target = f"1.{target}"
        findings.remarks += filter(None, [lookahead.beyond_knowledge(target)])
    if source.hook_changes:
        findings.clients.append(_hook_findings(source.hook_changes))
    _judge(findings, tallies.values(), source)
    if not target:
        _suggest_a_target(findings, tallies.values())
    return findings


def _judge(findings: Findings, tallies: Collection[_ClientTally], source: Reader) -> None:
    is_needed = (
        bool(source.needed_before)
        or any(tally.is_needed for tally in tallies)
        or any(change.is_needed for change in source.hook_changes)
    )
    switched_off = {repair for tally in tallies for repair in tally.switched_off}
    if source.exit_statuses and not any(source.exit_statuses):
        # A tool that cannot find a version in discovery fails, and this one did not.
        switched_off.discard(old_discovery.NAME)
    judge_capture(findings, is_needed, switched_off, source.exit_statuses)


def _suggest_a_target(findings: Findings, tallies: Iterable[_ClientTally]) -> None:
    versions = sorted({call.api_version for tally in tallies for call in tally.removed.result()})
    if versions:
        findings.verdict += " Some calls will break after an upgrade."
        findings.remarks.append(
            f"Later releases remove {', '.join(versions)}. Add --target 1.{newest_minor()} to see what will break."
        )


class _ClientTally:
    def __init__(self, client: RecordedClient, target: int | None) -> None:
        """`target` is the minor release to look ahead to."""
        self._profile = profile_of(client)
        self._looks_ahead = bool(target)
        self._minor = target or newest_minor()
        self._findings = ClientFindings(client.name, client.user_agent)
        self._needs: dict[str, tuple[NeededRepair, Remedy]] = {}
        self._failures: dict[object, Failure] = {}
        self._rejections: set[rejections.Rejection] = set()
        self.removed = RemovedCalls()
        self.is_needed = False
        self.switched_off: set[str] = set()

    def add(self, exchange: RecordedExchange) -> None:
        findings, record = self._findings, exchange.record
        findings.requests += 1
        if not exchange.finished:
            findings.unfinished += 1
            findings.first_unfinished = findings.first_unfinished or f"{record.method} {record.url}"
        if record.switched_off:
            self.switched_off.update(self._missed_repairs(exchange, record.switched_off))
        if self._looks_ahead:
            self._rejections.update(self._rejections_in(exchange))
        missed_fix = self._add_removed_version(exchange)
        if not (exchange.changes or exchange.problems):
            return
        repaired = [change for change in exchange.changes if change.outcome == "repaired"]
        for change in repaired:
            self._add_need(exchange, change)
        for repair in {change.repair for change in repaired}:
            self._needs[repair][0].requests += 1
        self.is_needed |= any(change.is_needed for change in exchange.changes)
        for problem in exchange.problems:
            self._add_failure(exchange, problem, missed_fix)

    def result(self) -> ClientFindings:
        findings = self._findings
        for need, remedy in self._needs.values():
            need.first_release = next((release.name for release in remedy.first_releases), None)
            need.fixes = remedy.fixes()
            findings.repairs.append(need)
        findings.repairs.sort(key=lambda need: (bool(need.look_for), -need.requests))
        findings.failures = sorted(self._failures.values(), key=lambda one: (not one.repair, -one.requests))
        if self._looks_ahead:
            findings.will_break = self.removed.result()
            findings.new_failures = as_new_failures(self._rejections, self._profile)
            findings.known_failures = self._known_failures()
        return findings

    def _known_failures(self) -> list[KnownFailure]:
        """Return those that the findings do not name yet, and that the capture does not rule out."""
        profile = self._profile
        if profile is None:
            return []
        named = {*self._needs, *(new.repair for new in self._findings.new_failures)}
        # A failure that depends on neither the server's release nor its objects would have shown already.
        own_release = ServerFacts(profile.kubernetes_minor, frozenset())
        records = [
            record
            for record in lookahead.known_failures(profile, self._minor)
            if record.name not in named and (record.model_needs or not record.occurs_on(profile, own_release))
        ]
        return as_known_failures(records, profile)

    def _rejections_in(self, exchange: RecordedExchange) -> tuple[rejections.Rejection, ...]:
        if self._profile is None:
            return ()
        if exchange.target:
            return rejections.in_objects(self._profile, exchange.target, self._minor)
        if exchange.record.url.startswith(rejections.VERSION_PATH):
            return rejections.in_version(self._profile, self._minor)
        return ()

    def _missed_repairs(self, exchange: RecordedExchange, switched_off: list[str]) -> Iterator[str]:
        """Yield the repairs that were off, and that this request may have needed."""
        for name in switched_off:
            record = REPAIRS.get(name)
            if name == old_discovery.NAME:
                if exchange.target is None and exchange.record.url.startswith("/apis"):
                    yield name
            elif record is None or record.look_for:
                continue
            elif exchange.record.status in _REPAIRABLE_STATUSES:
                yield name
            elif record.needs_profile and self._profile and record.affects(self._profile):
                # The client fails on a good answer, so the traffic does not show it.
                yield name

    def _add_removed_version(self, exchange: RecordedExchange) -> str:
        """Count a call to a version that is to be removed. If the server lacks it already, return the fix."""
        target, record = exchange.target, exchange.record
        if target is None or any(change.repair == translate.NAME for change in exchange.changes):
            return ""
        if not _is_unserved(exchange):
            if removal := lookahead.removal(target, self._minor, self._profile):
                self.removed.add(target, removal, Example(record.id, record.method, record.url))
            return ""
        removal = lookahead.removal(target, newest_minor(), self._profile)
        # With the repair on, the server lacks the successor too.
        may_be_off = record.switched_off is None or translate.NAME in record.switched_off
        if removal and removal.successor and may_be_off:
            self.is_needed = True
            return f"{removal.fix} The repair {translate.NAME} translates this call, and was not applied."
        return ""

    def _add_need(self, exchange: RecordedExchange, change: Change) -> None:
        repair = change.repair
        if repair not in self._needs:
            self._needs[repair] = _new_need(repair, _example(exchange, change)), Remedy(repair, self._profile)
        need, remedy = self._needs[repair]
        need.count += change.count
        remedy.add(exchange.target, change)

    def _add_failure(self, exchange: RecordedExchange, problem: Change, missed_fix: str) -> None:
        key = (problem.outcome, problem.repair, exchange.status, exchange.call)
        if key not in self._failures:
            fix = problem.fix or missed_fix or _lasting_fix(problem.repair)
            if problem.outcome == "unknown":
                fix = _UNKNOWN_FIX
            self._failures[key] = Failure(*key, _example(exchange, problem), fix)
        self._failures[key].requests += 1


def _hook_findings(changes: Iterable[Change]) -> ClientFindings:
    """The import hook works inside the script, so what it does belongs to no request."""
    findings = ClientFindings("import hook", "")
    for change in changes:
        example = Example("", "", "", change.detail)
        fix = change.fix or _lasting_fix(change.repair)
        if change.outcome == "repaired":
            need = _new_need(change.repair, example)
            need.count, need.fixes = 1, [fix]
            findings.repairs.append(need)
        else:
            findings.failures.append(Failure(change.outcome, change.repair, 0, "import hook", example, fix))
    return findings


def _new_need(repair: str, example: Example) -> NeededRepair:
    """A capture from another release may name a repair that this one does not have."""
    need = NeededRepair(repair, "", example, look_for=look_for(repair))
    if repair in REPAIRS:
        need.summary = REPAIRS[repair].summary
    return need


def _lasting_fix(repair: str) -> str:
    if repair not in REPAIRS:
        return ""
    return REPAIRS[repair].lasting_fix


def _is_unserved(exchange: RecordedExchange) -> bool:
    """The 404 for a missing object names it, and that for a version that the server lacks does not."""
    response = exchange.record.response
    if exchange.record.status != 404:
        return False
    return not (response and response.body and dig(parse(response.body.content), "details", "name"))


def _example(exchange: RecordedExchange, change: Change) -> Example:
    record = exchange.record
    field = spell(change.field)
    return Example(
        record.id, record.method, record.url, change.detail, field, change.before, change.after, change.object
    )
