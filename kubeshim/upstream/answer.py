"""One request on one connection, and its answer. llhttp does the parsing."""

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import suppress

import httptools

from kubeshim.api.http import Headers, Request
from kubeshim.upstream.bodies import inflated, take_compression, wire_form
from kubeshim.upstream.connection import Connection, UpstreamError
from kubeshim.upstream.http1 import LAST_CHUNK, asks_to_close, chunk, has_body, request_head
from kubeshim.upstream.sockets import host_and_port

_MOST_HEAD_BYTES = 1 << 20
_END_OF_HEAD = re.compile(rb"\n\r?\n")


class Answer:
    """Iterating gives the body, decompressed. Interim answers such as 103 are dropped, and so are trailers.

    It must be closed. `keep` then gets the connection, if that can carry another request.
    """

    def __init__(self, connection: Connection, keep: Callable[[Connection], None] | None = None) -> None:
        self.connection = connection
        self.code = 0
        self.compression = ""
        self.has_begun = self.is_closed = False
        self._keep = keep
        self._upload: asyncio.Task[None] | None = None
        self._message = _Message()

    @property
    def has_arrived(self) -> bool:
        return self._message.is_complete

    async def ask(self, host: str, target: str, request: Request) -> None:
        """Send the request, and wait for the head of the answer."""
        self.request = request
        self._send(host, target)
        while self.code < 200 and self.code != 101:
            await self._read_head()
        if self.code == 101 or self._parser.get_http_version() != "1.1" or asks_to_close(self.headers):
            self._keep = None
        if not has_body(request.method, self.code):
            self._message.is_complete = True
            return
        self.compression = take_compression(self.headers)
        if self.connection.put_back:
            await self._read_more()

    def __aiter__(self) -> AsyncIterator[bytes]:
        if self.compression:
            return inflated(self.raw())
        return self.raw()

    async def raw(self) -> AsyncIterator[bytes]:
        """Yield the body as the server sent it, each time with as many chunks as have arrived."""
        try:
            while self._message.chunks or not self.has_arrived:
                if self._message.chunks:
                    yield self._message.take_body()
                else:
                    await self._read_more()
        except OSError as error:
            raise UpstreamError(error, was_sent=True) from None
        finally:
            self.close()

    def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        was_uploading = self._upload is not None and self._upload.cancel()
        if self._keep and self.has_arrived and not was_uploading:
            self._keep(self.connection)
        else:
            self.connection.close()

    def _send(self, host: str, target: str) -> None:
        request, route = self.request, self.connection.route
        headers, body = wire_form(request)
        headers.popall("Host", None)
        if "Upgrade" not in headers:
            headers.popall("Connection", None)
        if route.proxy and route.asks_the_proxy:
            target = f"http://{host_and_port(route.address).removesuffix(':80')}{target}"
            headers.update(route.proxy.login_headers)
        if request.stream is None:
            headers.popall("Transfer-Encoding", None)
            if body or "Content-Length" in headers or request.method in ("POST", "PUT", "PATCH"):
                headers["Content-Length"] = str(len(body))
        self.connection.write(request_head(request.method, target, [("Host", host), *headers.items()]) + body)
        if request.stream is not None:
            # A server may answer before it has read the whole request.
            self._upload = asyncio.create_task(self._send_body(request.stream, "Transfer-Encoding" in headers))

    async def _send_body(self, body: AsyncIterable[bytes], is_chunked: bool) -> None:
        # If the server breaks off, reading its answer says so.
        with suppress(OSError):
            async for data in body:
                if is_chunked:
                    data = b"".join(chunk(data))
                await self.connection.send(data)
            if is_chunked:
                await self.connection.send(LAST_CHUNK)

    async def _read_head(self) -> None:
        """llhttp gets the head alone, since it cannot know that no body follows the answer to a HEAD or a CONNECT."""
        data = b""
        while not (end := _END_OF_HEAD.search(data)):
            if len(data) > _MOST_HEAD_BYTES:
                raise ConnectionError("its headers are over 1 MiB")
            if not (more := await self.connection.read()):
                raise ConnectionError("it closed the connection")
            self.has_begun = True
            data += more
        self.connection.put_back = data[end.end() :]
        self._message = _Message()
        self._parser = httptools.HttpResponseParser(self._message)
        self._parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        self._parse(data[: end.end()])
        self.code, self.headers = self._parser.get_status_code(), Headers(self._message.headers)
        self._message.headers.clear()

    async def _read_more(self) -> None:
        if data := await self.connection.read():
            self._parse(data)
        elif "Content-Length" in self.headers or "Transfer-Encoding" in self.headers:
            raise ConnectionError("it closed the connection in the middle of its answer")
        else:
            self._message.is_complete, self._keep = True, None

    def _parse(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass
        except httptools.HttpParserError as error:
            self._keep = None
            if not self.has_arrived:
                raise ConnectionError(f"its answer is not valid HTTP ({error})") from None


class _Message:
    """What the parser has found. It calls the methods whose names begin with `on`."""

    def __init__(self) -> None:
        self.headers: list[tuple[str, str]] = []
        self.chunks: list[bytes] = []
        self.on_body = self.chunks.append
        self.is_complete = False

    def take_body(self) -> bytes:
        body = b"".join(self.chunks)
        self.chunks.clear()
        return body

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise ValueError("a second answer to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.decode("latin-1"), value.decode("latin-1")))

    def on_message_complete(self) -> None:
        self.is_complete = True
