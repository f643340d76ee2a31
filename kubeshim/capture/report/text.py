"""The report for a terminal."""

import json
import textwrap
from collections.abc import Iterator

from kubeshim.api.documents import Json
from kubeshim.capture.report.findings import ClientFindings, Example, Failure, Findings, Need
from kubeshim.observe.log import printable

_MOST_VALUE_CHARACTERS = 200


def render(findings: Findings) -> str:
    return "".join(f"{printable(line)}\n" for line in _lines(findings))


def verdict(findings: Findings) -> str:
    if not findings.requests:
        return "No request was captured."
    if findings.needs_kubeshim:
        return "kubeshim is still needed."
    return "No repair was needed."


def _lines(findings: Findings) -> Iterator[str]:
    if findings.requests:
        events = f" and {_counted(findings.events, 'watch event')}" if findings.events else ""
        clients = _counted(len(findings.clients), "client")
        yield f"{_counted(findings.requests, 'request')}{events} from {clients}, {findings.started} to {findings.ended}"
    yield from findings.gaps
    yield verdict(findings)
    for client in findings.clients:
        yield ""
        yield from _client(client)


def _client(client: ClientFindings) -> Iterator[str]:
    yield f"{client.label} ({client.user_agent or 'no User-Agent'}): {_counted(client.requests, 'request')}"
    if client.unfinished:
        yield f"  {client.unfinished:,} still open when the capture ended, such as {client.first_unfinished}"
    if not client.repairs:
        yield "  Nothing was repaired."
    for need in client.repairs:
        yield from _need(need)
    if client.failures:
        yield ""
        yield "  Not repaired"
    for failure in client.failures:
        yield from _failure(failure)


def _need(need: Need) -> Iterator[str]:
    times = f"{need.count:,} times in " if need.count != need.requests else ""
    yield ""
    yield f"  {need.repair}, {times}{_counted(need.requests, 'request')}: {need.summary}"
    yield from _example(need.example)
    for fix in need.fixes:
        yield from _labelled("fix", fix)


def _failure(failure: Failure) -> Iterator[str]:
    cause = f"{failure.outcome} ({failure.repair})" if failure.repair else failure.outcome
    yield f"  {failure.call}: {cause}, status {failure.status or 'none'}, {_counted(failure.requests, 'request')}"
    yield from _example(failure.example)
    yield from _labelled("fix", failure.fix)


def _example(example: Example) -> Iterator[str]:
    yield f"    example  {example.method} {example.url}"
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
    text = "(absent)" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MOST_VALUE_CHARACTERS else f"{text[:_MOST_VALUE_CHARACTERS]}..."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
