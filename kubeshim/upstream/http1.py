"""Writing HTTP/1, to clients and to servers. Headers are held as Latin-1, which keeps every byte."""

from collections.abc import Iterable
from http import HTTPStatus

from kubeshim.api.http import Headers

LAST_CHUNK = b"0\r\n\r\n"
# Scripts compare these with what the apiserver sends, which are older names than Python's.
REASONS = {status.value: status.phrase for status in HTTPStatus} | {
    413: "Request Entity Too Large",
    414: "Request URI Too Long",
    416: "Requested Range Not Satisfiable",
    422: "Unprocessable Entity",
}


def request_head(method: str, target: str, headers: Iterable[tuple[str, str]]) -> bytes:
    if " " in target:
        raise ValueError("the request has a space in its path")
    return _head(f"{method} {target} HTTP/1.1", headers)


def response_head(code: int, headers: Headers) -> bytes:
    return _head(f"HTTP/1.1 {code} {REASONS.get(code, '')}", headers.items())


def _head(first_line: str, headers: Iterable[tuple[str, str]]) -> bytes:
    lines = [first_line, *map(": ".join, headers)]
    # Connections are shared, so a line break from a caller or from the cluster must never start another message.
    text = "".join(lines)
    if "\r" in text or "\n" in text:
        raise ValueError("the message has a line break in its head")
    return "\r\n".join([*lines, "\r\n"]).encode("latin-1")


def chunk(data: bytes) -> tuple[bytes, bytes, bytes]:
    return b"%x\r\n" % len(data), data, b"\r\n"


def has_body(method: str, code: int) -> bool:
    return method not in ("HEAD", "CONNECT") and code >= 200 and code not in (204, 304)


def asks_to_close(headers: Headers) -> bool:
    return "close" in headers.get("Connection", "").lower()
