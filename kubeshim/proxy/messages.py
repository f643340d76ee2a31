"""Between mitmproxy's messages and the values that repairs work with."""

import string
import time
from http import HTTPStatus
from urllib.parse import quote_from_bytes

from mitmproxy import http

from kubeshim.api.http import Headers, Request, Response
from kubeshim.upstream.bodies import wire_form
from kubeshim.upstream.http1 import has_body

# Meant for kubeshim, and so passed on to nobody.
_FOR_THE_PROXY = ("Proxy-Authorization", "Proxy-Connection")

# Scripts compare these with what the apiserver sends, which are the names that Python had before 3.13.
_REASONS = {status.value: status.phrase for status in HTTPStatus} | {
    413: "Request Entity Too Large",
    414: "Request URI Too Long",
    416: "Requested Range Not Satisfiable",
    422: "Unprocessable Entity",
}


def request_of(message: http.Request, prefix: str = "") -> Request:
    """Return the request without its body."""
    headers = Headers([(name.decode("latin-1"), value.decode("latin-1")) for name, value in message.headers.fields])
    for name in _FOR_THE_PROXY:
        headers.popall(name, None)
    path, _, query = quote_from_bytes(message.data.path, string.punctuation).removeprefix(prefix).partition("?")
    return Request(method=message.method, path=path, query=query, headers=headers)


def whole_response(response: Response, method: str) -> http.Response:
    headers, body = wire_form(response)
    if not has_body(method, response.code):
        return response_head(response.code, headers, b"")
    headers.popall("Transfer-Encoding", None)
    headers["Content-Length"] = str(len(body))
    return response_head(response.code, headers, body)


def response_head(code: int, headers: Headers, body: bytes | None = None) -> http.Response:
    fields = http.Headers()
    fields.fields = tuple([(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()])
    return http.Response(b"HTTP/1.1", code, _REASONS.get(code, "").encode(), fields, body, None, time.time(), None)
