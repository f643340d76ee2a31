"""Between mitmproxy's messages and the values that repairs work with."""

import string
import time
from urllib.parse import quote_from_bytes

from mitmproxy import http

from kubeshim.api.http import Headers, Request
from kubeshim.upstream.http1 import REASONS

# Meant for kubeshim, and so passed on to nobody.
_FOR_THE_PROXY = ("Proxy-Authorization", "Proxy-Connection")


def headers_of(message: http.Message) -> Headers:
    # mitmproxy keeps the line break of a folded header.
    fields = message.headers.fields
    return Headers([(name.decode("latin-1"), value.decode("latin-1").replace("\r\n", "")) for name, value in fields])


def request_of(message: http.Request, prefix: str = "") -> Request:
    """Return the request without its body."""
    headers = headers_of(message)
    for name in _FOR_THE_PROXY:
        headers.popall(name, None)
    path, _, query = quote_from_bytes(message.data.path, string.punctuation).removeprefix(prefix).partition("?")
    return Request(method=message.method, path=path, query=query, headers=headers)


def mitmproxy_response(code: int, headers: Headers, body: bytes | None) -> http.Response:
    fields = http.Headers()
    fields.fields = tuple([(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()])
    return http.Response(b"HTTP/1.1", code, REASONS.get(code, "").encode(), fields, body, None, time.time(), None)
