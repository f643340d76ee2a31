"""The report as one HTML page. Captured text reaches it only as JSON, which page.js shows only as text."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from string import Template

from msgspec import to_builtins

from kubeshim.api.documents import Json, Object, encode, spell
from kubeshim.capture.records import Body, Message
from kubeshim.capture.report.exchanges import RecordedExchange
from kubeshim.capture.report.findings import Findings
from kubeshim.capture.report.spool import Spool
from kubeshim.capture.report.text import verdict

MOST_EVENTS = 50
MOST_CHANGES = 100
# What the bodies of a page may take up together. A request that passed untouched gets a smaller share.
BODY_CHARACTERS = 24 << 20
_SHARE_OF_NOTABLE = 8
# What could end the script element, and the controls that JSON leaves as they are.
_UNSAFE = re.compile(r"[<\x7f-\x9f]")


def render(findings: Findings, exchanges: Spool) -> Iterator[str]:
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    head, tail = (Template(half).substitute(style=style, script=script, policy=policy) for half in page.split("$data"))
    allowance = _allowance(exchanges)
    yield f'{head}{{"findings":{_embedded(findings)},"verdict":{_embedded(verdict(findings))},"requests":['
    for index, exchange in enumerate(exchanges):
        yield f"{',' if index else ''}{_embedded(_request(exchange, allowance * _share(exchange)))}"
    yield f"]}}{tail}"


def _embedded(value: Json) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encode(value).decode())


def _share(exchange: RecordedExchange) -> int:
    return 1 if exchange.outcome == "passed" else _SHARE_OF_NOTABLE


def _allowance(exchanges: Spool) -> int:
    """Return the most characters for one share of a body that keep the page within its budget."""
    sizes = Counter(
        (len(body.json) + len(body.text), _share(exchange)) for exchange in exchanges for body in _bodies(exchange)
    )
    allowance = 1 << 16
    while allowance > 64 and sum(min(size, allowance * share) for size, share in sizes.elements()) > BODY_CHARACTERS:
        allowance //= 2
    return allowance


def _bodies(exchange: RecordedExchange) -> list[Body]:
    holders = (exchange.record.request, exchange.record.sent, exchange.record.response, *exchange.events)
    return [holder.body for holder in holders if holder and holder.body]


def _request(exchange: RecordedExchange, allowance: int) -> Object:
    record = exchange.record
    return {
        "id": record.id,
        "started": record.started,
        "seconds": record.seconds,
        "client": record.client.label,
        "agent": record.client.user_agent,
        "method": record.method,
        "url": record.url,
        "status": record.status,
        "outcome": exchange.outcome,
        "problem": (record.message or record.error) if exchange.finished else "Still open when the capture ended.",
        "repairs": sorted({change.repair for change in exchange.changes}),
        "changes": [to_builtins(change) | {"field": spell(change.field)} for change in exchange.changes[:MOST_CHANGES]],
        "moreChanges": sum(change.count for change in exchange.changes[MOST_CHANGES:]),
        "request": _message(record.request, allowance),
        "sent": record.sent and _message(record.sent, allowance) | {"line": f"{record.sent.method} {record.sent.url}"},
        "response": record.response and _message(record.response, allowance),
        "events": [[event.seconds, _body(event.body, allowance)] for event in exchange.events],
        "eventCount": exchange.event_count,
    }


def _message(message: Message, allowance: int) -> Object:
    headers = "\n".join(f"{name}: {value}" for name, value in message.headers)
    return {"headers": headers, "body": message.body and _body(message.body, allowance)}


def _body(body: Body, allowance: int) -> Object:
    text = body.content
    if body.omitted:
        return {"text": "", "remark": f"{body.size:,} bytes left out: {body.omitted}."}
    if len(text) > allowance:
        return {"text": text[:allowance], "remark": "Cut to keep this page small. The capture holds more."}
    return {"text": text, "remark": f"Cut: {body.size:,} bytes in all." if body.cut else ""}


def _digest(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
