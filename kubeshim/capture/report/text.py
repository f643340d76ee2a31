"""The report for a terminal."""

import json
import textwrap
from collections.abc import Iterator

from kubeshim.api.documents import Json
from kubeshim.capture.report.exchanges import OUTCOME_WORDS
from kubeshim.capture.report.findings import (
    ClientFindings,
    Example,
    Failure,
    Findings,
    NeededRepair,
    RemovedCall,
    counted,
)
from kubeshim.observe.log import printable

_MOST_VALUE_CHARACTERS = 200


def render(findings: Findings) -> Iterator[str]:
    return (f"{printable(line)}\n" for line in _lines(findings))


def _lines(findings: Findings) -> Iterator[str]:
    if findings.requests:
        yield _scope(findings)
    if findings.outcomes:
        yield ", ".join(f"{count:,} {OUTCOME_WORDS[outcome]}" for outcome, count in findings.outcomes.items())
    yield from findings.gaps
    yield findings.verdict
    told_of: set[str] = set()
    for client in findings.clients:
        yield ""
        yield from _client(client, findings)
        if client.known_failures and client.user_agent in told_of:
            yield f"  It has the known failures of {client.label}, listed above."
        elif client.known_failures:
            told_of.add(client.user_agent)
            yield from _known_failures(client, findings)
    for remark in findings.remarks:
        yield ""
        yield from textwrap.wrap(remark, 110, break_long_words=False, break_on_hyphens=False)


def _scope(findings: Findings) -> str:
    requests, period = counted(findings.requests, "request"), f"{findings.started} to {findings.ended}"
    if findings.source == "audit log":
        return f"{requests} in the audit log, {period}"
    if findings.events:
        requests += f" and {counted(findings.events, 'watch event')}"
    clients = sum(1 for client in findings.clients if client.requests)
    return f"{requests} from {counted(clients, 'client')}, {period}"


def _client(client: ClientFindings, findings: Findings) -> Iterator[str]:
    yield _heading(client)
    if client.unfinished:
        yield f"  {client.unfinished:,} still open when the capture ended, such as {client.first_unfinished}"
    if client.breaks_on_target:
        yield ""
        yield f"  Will break on {findings.target}"
    for call in client.will_break:
        yield from _removed_call(call)
    for new in client.new_failures:
        yield f"  {new.repair}: {new.symptom}; kubeshim repairs it"
        yield from _labelled("answers", "\n".join(new.subjects))
        yield from _labelled("fix", new.fix)
    for need in client.repairs:
        yield from _need(need)
    if client.failures:
        yield ""
        yield "  Not repaired"
    for failure in client.failures:
        yield from _failure(failure)


def _heading(client: ClientFindings) -> str:
    if not client.requests:
        return f"{client.label}: {client.state}"
    name = f"{client.label} ({client.user_agent or 'no User-Agent'})"
    if client.user:
        name = f"{client.user}, with {name}"
    return f"{name}: {counted(client.requests, 'request')}, {client.state}"


def _removed_call(call: RemovedCall) -> Iterator[str]:
    repair = "kubeshim cannot repair it"
    if call.repaired:
        repair = "kubeshim repairs it"
    requests = f"{counted(call.requests, 'request')} ({', '.join(call.verbs)})"
    yield f"  {call.api_version} {call.resource}, {requests}: removed by {call.removed_by}; {repair}"
    yield from _example(call.example)
    yield from _labelled("fix", call.fix)


def _known_failures(client: ClientFindings, findings: Findings) -> Iterator[str]:
    yield ""
    yield f"  Known failures of {client.label} on {findings.target}, which the script may not meet and kubeshim repairs"
    for failure in client.known_failures:
        yield f"  {failure.repair}: {failure.symptom}"
        yield from _labelled("fix", failure.fix)


def _need(need: NeededRepair) -> Iterator[str]:
    extent = counted(need.requests, "request")
    if not need.requests:
        extent = "in the script's process"
    elif need.count != need.requests:
        extent = f"{need.count:,} times in {extent}"
    if need.look_for:
        extent += ", just in case"
    yield ""
    yield f"  {need.repair}, {extent}: {need.summary}"
    yield from _example(need.example)
    yield from _labelled("check", need.look_for)
    for fix in need.fixes:
        yield from _labelled("fix", fix)


def _failure(failure: Failure) -> Iterator[str]:
    cause = OUTCOME_WORDS.get(failure.outcome, failure.outcome)
    if failure.repair:
        cause += f" ({failure.repair})"
    if failure.requests:
        cause += f", status {failure.status or 'none'}, {counted(failure.requests, 'request')}"
    yield f"  {failure.call}: {cause}"
    yield from _example(failure.example)
    yield from _labelled("fix", failure.fix)


def _example(example: Example) -> Iterator[str]:
    if example.url:
        yield f"    example  {example.method} {example.url}"
    yield from _labelled("object", example.object)
    yield from _labelled("", example.detail)
    if example.before != example.after:
        yield from _labelled("before", _value(example.before))
        yield from _labelled("after", _value(example.after))


def _labelled(label: str, text: str) -> Iterator[str]:
    for line in text.split("\n"):
        indent = line[: len(line) - len(line.lstrip(" "))][:40]
        for part in textwrap.wrap(line, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False):
            yield f"    {label:<9}{part}"
            label = ""


def _value(value: Json) -> str:
    if value is None:
        return "(absent)"
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _MOST_VALUE_CHARACTERS:
        return f"{text[:_MOST_VALUE_CHARACTERS]}..."
    return text
