"""Between mitmproxy's messages and the values that repairs work with."""

import time
from collections.abc import Iterable

from mitmproxy import http
from mitmproxy.net.http.status_codes import RESPONSES
from multidict import CIMultiDict

from kubeshim.api.http import Headers, Request, Response
from kubeshim.proxy.bodies import COMPRESSIONS

FRAMING = ("content-length", "transfer-encoding")
_OF_THE_BODY = (*FRAMING, "content-encoding")

# Meant for kubeshim, and so passed on to nobody.
FOR_THE_PROXY = ("proxy-authorization", "proxy-connection")


def headers_of(fields: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Return the headers that describe the body once it is decompressed."""
    headers = CIMultiDict([(name.decode("latin-1"), value.decode(errors="replace")) for name, value in fields])
    if headers.get("Content-Encoding", "").lower() in COMPRESSIONS:
        del headers["Content-Encoding"]
    return headers


def request_of(message: http.Request, prefix: str) -> Request:
    headers = headers_of(message.headers.fields)
    for name in FOR_THE_PROXY:
        if headers.popall(name, None):
            del message.headers[name]
    # mitmproxy answers this one itself.
    headers.popall("Expect", None)
    path, _, query = message.data.path.decode(errors="replace").removeprefix(prefix).partition("?")
    return Request(method=message.method, path=path, query=query, headers=headers)


def location(request: Request, prefix: str) -> str:
    return f"{prefix}{request.path}?{request.query}" if request.query else prefix + request.path


def rewrite_request(message: http.Request, request: Request, prefix: str, with_body: bool) -> None:
    """Without `with_body`, the client's own body follows, and keeps the headers that frame it."""
    if with_body:
        kept = [(b"Content-Length", b"%d" % len(request.body))]
        message.data.content = request.body
    else:
        kept = _fields_of_the_body(message)
    message.headers = http.Headers(_fields(request.headers, FRAMING if with_body else _OF_THE_BODY) + kept)
    message.method = request.method
    message.path = location(request, prefix)


def set_host(message: http.Request, host: str) -> None:
    others = (field for field in message.headers.fields if field[0].lower() != b"host")
    message.headers.fields = ((b"Host", host.encode()), *others)


def whole_response(response: Response, request: http.Request) -> http.Response:
    fields = [*_fields(response.headers, FRAMING), (b"Content-Length", b"%d" % len(response.body))]
    reason = RESPONSES.get(response.code, "").encode()
    body = b"" if request.method == "HEAD" else response.body
    return http.Response(b"HTTP/1.1", response.code, reason, http.Headers(fields), body, None, time.time(), None)


def rewrite_head(message: http.Response, response: Response, request: http.Request, is_filtered: bool) -> None:
    """Change the head of an answer whose body is still to come."""
    if is_filtered:
        # The length is no longer known. HTTP/1.0 has no chunks: there the end of the connection ends the body.
        framing = [] if request.is_http10 or message.is_http10 else [(b"Transfer-Encoding", b"chunked")]
    else:
        framing = _fields_of_the_body(message)
    message.headers = http.Headers(_fields(response.headers, _OF_THE_BODY) + framing)
    if message.status_code != response.code:
        message.status_code, message.reason = response.code, RESPONSES.get(response.code, "")


def _fields_of_the_body(message: http.Message) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in message.headers.fields if name.decode("latin-1").lower() in _OF_THE_BODY]


def _fields(headers: Headers, without: tuple[str, ...]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode()) for name, value in headers.items() if name.lower() not in without]
