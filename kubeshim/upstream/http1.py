"""HTTP/1 on the wire. llhttp does the parsing. Headers are read as Latin-1, which keeps every byte."""

from collections.abc import Iterable
from http import HTTPStatus

import httptools

from kubeshim.api.http import Headers
from kubeshim.upstream.tls import ByteStream

LAST_CHUNK = b"0\r\n\r\n"
# Scripts compare these with what the apiserver sends, which are the names that Python had before 3.13.
REASONS = {status.value: status.phrase for status in HTTPStatus} | {
    413: "Request Entity Too Large",
    414: "Request URI Too Long",
    416: "Requested Range Not Satisfiable",
    422: "Unprocessable Entity",
}

_MOST_HEAD_BYTES = 1 << 20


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


class ResponseReader:
    """Reads one response. Interim ones such as 103 are dropped, and so are trailers."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream
        self._message = _Message()
        self._parser = httptools.HttpResponseParser(self._message)
        self._keeps_alive = False
        self.code = 0
        self.headers = Headers()
        self.unparsed = b""
        self.has_begun = False

    @property
    def has_arrived(self) -> bool:
        return self._message.is_complete

    @property
    def leaves_connection_usable(self) -> bool:
        return self.has_arrived and self._keeps_alive and not self._message.has_surplus and not self.unparsed

    async def read_head(self, method: str) -> None:
        while self.code < 200 and self.code != 101:
            if self.code:
                self._message = _Message()
                self._parser = httptools.HttpResponseParser(self._message)
            self._feed(await self._next_head())
            self.code = self._parser.get_status_code()
        self.headers = Headers(self._message.headers)
        self._message.headers.clear()
        self._keeps_alive = self._parser.get_http_version() == "1.1" and not asks_to_close(self.headers)
        if not has_body(method, self.code):
            self._message.is_complete = True
        elif self.unparsed:
            self._feed(self.unparsed)
            self.unparsed = b""

    async def read(self) -> bytes:
        """Return the next part of the body, with as many chunks as have arrived. At the end there is none."""
        message = self._message
        while not message.chunks and not message.is_complete:
            if data := await self._stream.read():
                self._feed(data)
            elif "Content-Length" in self.headers or "Transfer-Encoding" in self.headers:
                raise ConnectionError("it closed the connection in the middle of its answer")
            else:
                message.is_complete, self._keeps_alive = True, False
        body = b"".join(message.chunks)
        message.chunks.clear()
        return body

    async def _next_head(self) -> bytes:
        while b"\r\n\r\n" not in self.unparsed:
            if len(self.unparsed) > _MOST_HEAD_BYTES:
                raise ConnectionError("its headers are over 1 MiB")
            if not (data := await self._stream.read()):
                raise ConnectionError("it closed the connection")
            self.has_begun = True
            self.unparsed += data
        head, blank_line, self.unparsed = self.unparsed.partition(b"\r\n\r\n")
        return head + blank_line

    def _feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass
        except httptools.HttpParserError as error:
            if not self._message.is_complete:
                raise ConnectionError(f"its answer is not valid HTTP ({error})") from None
            self._message.has_surplus = True


class _Message:
    """What the parser has found. It calls the methods whose names begin with `on`."""

    def __init__(self) -> None:
        self.headers: list[tuple[str, str]] = []
        self.chunks: list[bytes] = []
        self.on_body = self.chunks.append
        self.is_complete = False
        self.has_surplus = False

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise ValueError("a second answer to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.decode("latin-1"), value.decode("latin-1")))

    def on_message_complete(self) -> None:
        self.is_complete = True
