"""HAR 1.2, for mitmweb and browsers' network panels. It shows the traffic as the client saw it."""

import json
import re
import string
from collections.abc import Iterable, Iterator
from http.client import responses
from urllib.parse import parse_qsl, quote

from kubeshim import __version__
from kubeshim.api.documents import Object
from kubeshim.capture.records import Body, Closed, Message
from kubeshim.capture.report.exchanges import RecordedExchange
from kubeshim.capture.report.findings import moment

# These describe the bytes that were sent, and a redacted body is other bytes.
_FRAMING = ("content-encoding", "content-length", "transfer-encoding")
_HOST = re.compile(r"[a-zA-Z\d-]{1,63}(\.[a-zA-Z\d-]{1,63})*(:[1-5]?\d{1,4})?")


def render(exchanges: Iterable[RecordedExchange]) -> Iterator[str]:
    creator = json.dumps({"name": "kubeshim", "version": __version__})
    yield f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": ['
    for index, exchange in enumerate(exchanges):
        if index:
            yield ","
        yield f"\n{json.dumps(_entry(exchange))}"
    yield "\n]}}\n"


def _entry(exchange: RecordedExchange) -> Object:
    record = exchange.record
    return {
        "startedDateTime": moment(record.started),
        "time": record.seconds * 1000,
        "request": _request(record),
        "response": _response(exchange),
        "cache": {},
        "timings": {"send": 0, "wait": record.seconds * 1000, "receive": 0},
        "comment": _comment(exchange),
    }


def _request(record: Closed) -> Object:
    request = record.request
    host = _header(request, "host")
    if not _HOST.fullmatch(host):
        host = "kubernetes"
    shown = {
        **_message(request),
        "method": record.method,
        "url": f"https://{host}/{quote(record.url.removeprefix('/'), safe=string.punctuation)}",
        "queryString": _pairs(parse_qsl(record.url.partition("?")[2], keep_blank_values=True)),
    }
    if request.body:
        shown["postData"] = {"mimeType": _header(request, "content-type"), "text": _text(request.body)}
    return shown


def _response(exchange: RecordedExchange) -> Object:
    record = exchange.record
    response = record.response or Message()
    text = "".join(f"{_text(event.body)}\n" for event in exchange.events) or _text(response.body)
    return {
        **_message(response),
        "status": record.status,
        "statusText": responses.get(record.status, ""),
        "content": {"size": len(text.encode()), "mimeType": _header(response, "content-type"), "text": text},
        "redirectURL": "",
    }


def _comment(exchange: RecordedExchange) -> str:
    remarks = [f"{change.repair} {change.outcome}: {change.detail}" for change in exchange.changes]
    if not exchange.finished:
        remarks.append("still open when the capture ended")
    elif exchange.record.error:
        remarks.append(exchange.record.error)
    return "\n".join(dict.fromkeys(remarks))


def _message(message: Message) -> Object:
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _pairs(header for header in message.headers if header[0].lower() not in _FRAMING),
        "headersSize": -1,
        "bodySize": message.body.size if message.body else 0,
    }


def _pairs(pairs: Iterable[tuple[str, str]]) -> list[Object]:
    return [{"name": name, "value": value} for name, value in pairs]


def _header(message: Message, wanted: str) -> str:
    return next((value for name, value in message.headers if name.lower() == wanted), "")


def _text(body: Body | None) -> str:
    if body is None:
        return ""
    if body.omitted:
        return f"[{body.size} bytes left out: {body.omitted}]"
    if body.cut:
        return f"{body.content}\n[cut; {body.size} bytes in all]"
    return body.content
