"""The report as one HTML page. Captured text reaches it only as JSON, which page.js shows only as text."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.resources import files
from string import Template

from kubeshim.api.documents import Json, Object, dig, encode, parse, spell
from kubeshim.capture.differences import MOST_DIFFERENCES, differences, of_change
from kubeshim.capture.records import CUT, Body, Change, Closed, Difference, Event, Message, Sent, look_for
from kubeshim.capture.report.exchanges import OUTCOME_WORDS, RecordedExchange, event_type
from kubeshim.capture.report.findings import Findings

MOST_EVENTS = 50
MOST_CHANGES = 100
# What the bodies of a page may take up together. A request that passed untouched gets a smaller share.
BODY_CHARACTERS = 24 << 20
_SHARE_OF_NOTABLE = 8
# A diff says more than its bodies, so it has this much room however small their share is.
_LEAST_DIFF_CHARACTERS = 2048
# What could end the script element, and the controls that JSON leaves as they are.
_UNSAFE = re.compile(r"[<\x7f-\x9f]")
_UNSAFE_ASCII = _UNSAFE.findall(bytes(range(128)).decode())
_CANNOT_COMPARE = "The bodies cannot be compared, since the capture does not hold both of them whole."


def render(findings: Findings, exchanges: Iterable[RecordedExchange]) -> Iterator[str]:
    """`exchanges` is read twice."""
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    head, tail = (Template(half).substitute(style=style, script=script, policy=policy) for half in page.split("$data"))
    allowance = _allowance(exchanges)
    yield f'{head}{{"findings":{_embedded(findings)},"outcomeWords":{_embedded(OUTCOME_WORDS)},"requests":['
    for index, exchange in enumerate(exchanges):
        if index:
            yield ","
        yield _embedded(_request(exchange, allowance * _share(exchange)))
    yield f"]}}{tail}"


def _embedded(value: Json) -> str:
    text = encode(value).decode()
    # Searching all of the text with the pattern is slow, and most text is plain.
    if text.isascii() and not any(character in text for character in _UNSAFE_ASCII):
        return text
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _share(exchange: RecordedExchange) -> int:
    if exchange.outcomes == ["passed"]:
        return 1
    return _SHARE_OF_NOTABLE


def _allowance(exchanges: Iterable[RecordedExchange]) -> int:
    """Return the most characters for one share of a body that keep the page within its budget."""
    sizes: Counter[tuple[int, int]] = Counter()
    for exchange in exchanges:
        for body in _bodies(exchange):
            sizes[len(body.json) + len(body.text), _share(exchange)] += 1

    def characters_at(allowance: int) -> int:
        return sum(count * min(size, allowance * share) for (size, share), count in sizes.items())

    allowance = 1 << 16
    while allowance > 64 and characters_at(allowance) > BODY_CHARACTERS:
        allowance //= 2
    return allowance


def _bodies(exchange: RecordedExchange) -> list[Body]:
    record = exchange.record
    bodies = [holder.body for holder in (record.request, record.sent, record.response, *exchange.events) if holder]
    received = [record.received, *(event.received for event in exchange.events)]
    return [body for body in bodies + received if body]


def _request(exchange: RecordedExchange, allowance: int) -> Object:
    record = exchange.record
    changes = sorted(exchange.changes, key=_is_just_in_case)
    problems = [problem.detail for problem in exchange.problems if not problem.repair or problem.outcome != "reported"]
    if not exchange.finished:
        problems.append("Still open when the capture ended.")
    answer = record.response or Message()
    return {
        "id": record.id,
        "started": record.started,
        "seconds": record.seconds,
        "client": record.client.name,
        "agent": record.client.user_agent,
        "method": record.method,
        "url": record.url,
        "call": exchange.call,
        "object": record.object or _name_in(answer.body, "metadata"),
        "status": exchange.status,
        "outcomes": exchange.outcomes,
        "failures": [problem.outcome for problem in exchange.problems],
        "problems": problems,
        "repairs": list(dict.fromkeys(change.repair for change in changes)),
        "changes": [_change(change, allowance) for change in changes[:MOST_CHANGES] if change.outcome != "refused"],
        "moreChanges": sum(change.count for change in changes[MOST_CHANGES:]),
        "request": _message(record.request, allowance),
        "sent": record.sent and _sent(record, record.sent, allowance),
        "received": record.received and _body(record.received, allowance),
        "response": record.response and _message(record.response, allowance),
        "events": [_event(event, allowance) for event in exchange.events],
        "eventCount": exchange.event_count,
    }


def _is_just_in_case(change: Change) -> bool:
    return change.outcome == "repaired" and bool(look_for(change.repair))


def _change(change: Change, allowance: int) -> Object:
    shown = {name: getattr(change, name) for name in ("repair", "outcome", "detail", "count", "object")}
    found = change.differences
    if found is None:
        if any(isinstance(value, str) and value.endswith(CUT) for value in (change.before, change.after)):
            return shown | {"diff": {"fields": [], "remark": "The values were too long to keep."}}
        found = of_change(change.before, change.after, change.field)
    return shown | {"diff": _diff(found, allowance, len(change.field))}


def _sent(record: Closed, sent: Sent, allowance: int) -> Object:
    before = _head_lines(record.method, record.url, record.request)
    after = _head_lines(sent.method, sent.url, sent)
    return {
        "line": after[0],
        "removedLines": [line for line in before if line not in after],
        "addedLines": [line for line in after if line not in before],
        "diff": _body_diff(record.request.body, sent, allowance),
        **_message(sent, allowance),
    }


def _head_lines(method: str, url: str, message: Message) -> list[str]:
    return [f"{method} {url}", *(f"{name}: {value}" for name, value in message.headers)]


def _body_diff(asked: Body | None, sent: Sent, allowance: int) -> Object:
    if sent.differences is not None:
        return _diff(sent.differences, allowance)
    if any(body and (body.cut or body.omitted) for body in (asked, sent.body)):
        return {"fields": [], "remark": _CANNOT_COMPARE}
    before, after = (body and parse(body.content) for body in (asked, sent.body))
    if before is None or after is None:
        return _diff(of_change(before, after, ()), allowance)
    return _diff(differences(before, after), allowance)


def _diff(found: list[Difference], allowance: int, known_steps: int = 0) -> Object:
    """A value is shown with its key, unless that is among the first `known_steps` of its path."""
    fields = []
    room = max(allowance, _LEAST_DIFF_CHARACTERS)
    for difference in found[:MOST_DIFFERENCES]:
        if room < 0:
            break
        room -= len(difference.before) + len(difference.after)
        shown = {"path": spell(difference.field), "before": difference.before, "after": difference.after}
        if len(difference.field) > known_steps and isinstance(difference.field[-1], str):
            shown["key"] = difference.field[-1]
        fields.append(shown)
    if len(fields) < len(found):
        return {"fields": fields, "remark": "There are more differences."}
    return {"fields": fields, "remark": ""}


def _event(event: Event, allowance: int) -> Object:
    # A change that names no object is about the whole watch, or comes from a release that did not say.
    own = sorted((change for change in event.changes if change.object), key=_is_just_in_case)
    return {
        "seconds": event.seconds,
        "type": event_type(event),
        "object": event.object or _name_in(event.body, "object", "metadata"),
        "marks": list({change.repair: change.outcome for change in own if not _is_just_in_case(change)}.items()),
        "changes": [_change(change, allowance) for change in own],
        "body": _body(event.body, allowance),
        "received": event.received and _body(event.received, allowance),
    }


def _name_in(body: Body | None, *path: str) -> str:
    """The records of release 0.1.0 name no object."""
    if body is None:
        return ""
    return str(dig(parse(body.content), *path, "name") or "")


def _message(message: Message, allowance: int) -> Object:
    headers = "\n".join(f"{name}: {value}" for name, value in message.headers)
    return {"headers": headers, "body": message.body and _body(message.body, allowance)}


def _body(body: Body, allowance: int) -> Object:
    text = body.content
    if body.omitted:
        return {"text": "", "remark": f"{body.size:,} bytes left out: {body.omitted}."}
    if len(text) > allowance:
        return {"text": text[:allowance], "remark": "Cut to keep this page small. The capture holds more."}
    if body.cut:
        return {"text": text, "remark": f"Cut: {body.size:,} bytes in all."}
    return {"text": text, "remark": ""}


def _digest(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
