"""Sending one request, on a connection that an earlier request left open where there is one."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import suppress

from kubeshim.api.http import Request
from kubeshim.upstream.bodies import inflated, take_compression, wire_form
from kubeshim.upstream.connection import Connection, Route, UpstreamError, connect
from kubeshim.upstream.http1 import LAST_CHUNK, ResponseReader, chunk, has_body, request_head
from kubeshim.upstream.sockets import host_and_port

# Load balancers commonly drop a connection that has been idle for a minute.
_IDLE_SECONDS = 40
_SWEEP_SECONDS = 10
_MOST_IDLE = 64


class Answer(ResponseReader):
    """A server's answer whose head has arrived. Iterating gives the body, decompressed. It must be closed."""

    def __init__(self, connection: Connection, request: Request, keep: Callable[[Connection], None] | None) -> None:
        super().__init__(connection.stream)
        self.connection = connection
        # As it was sent.
        self.request = request
        self.compression = ""
        self.is_closed = False
        self._keep = keep
        self._upload: asyncio.Task[None] | None = None

    async def ask(self, host: str, location: str) -> None:
        method = self.request.method
        head_and_body, upload = _encode(self.connection.route, host, location, self.request)
        self.connection.stream.write(head_and_body)
        if upload:
            # A server may answer before it has read the whole request.
            self._upload = asyncio.create_task(self._send_all(upload))
        await self.read_head(method)
        if self.code == 101:
            self.connection.early_data = self.unparsed
        if has_body(method, self.code):
            self.compression = take_compression(self.headers)

    async def raw(self) -> AsyncIterator[bytes]:
        """Yield the body as the server sent it."""
        try:
            while data := await self.read():
                yield data
                # A quiet watch would hold its last read for as long as it waits for the next.
                del data
        except OSError as error:
            raise UpstreamError(error, was_sent=True) from None
        finally:
            self.close()

    def __aiter__(self) -> AsyncIterator[bytes]:
        if self.compression:
            return inflated(self.raw())
        return self.raw()

    def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        was_uploading = self._upload is not None and self._upload.cancel()
        if self._keep and self.leaves_connection_usable and not was_uploading:
            self._keep(self.connection)
        else:
            self.connection.close()

    async def _send_all(self, upload: AsyncIterable[bytes]) -> None:
        # If the server breaks off, reading its answer says so.
        with suppress(OSError):
            async for data in upload:
                await self.connection.send(data)


class Pool:
    def __init__(self) -> None:
        # The one that has been idle longest comes first.
        self._idle: list[Connection] = []
        self._is_closed = False
        self._sweeper: asyncio.TimerHandle | None = None

    async def send(
        self,
        route: Route,
        host: str,
        location: str,
        request: Request,
        is_private: bool = False,
        prepare: Callable[[Request, Connection], Request] | None = None,
    ) -> Answer:
        """Send a request, and wait for the head of its answer. Raises an UpstreamError.

        A request that `is_private` may end up talking to something behind the server, so it is never repeated and its
        connection is never used again. `prepare` sees the connection, and returns the request to send on it or raises.
        """
        is_private = is_private or "Upgrade" in request.headers
        keep = None if is_private else self._keep
        # An idle connection can die just as it is used again. A client would then repeat its read, and so does this.
        is_repeatable = request.is_read and not is_private and request.stream is None
        idle = self._take(route)
        while True:
            answer = Answer(idle or await connect(route), request, keep)
            try:
                if prepare:
                    answer.request = prepare(request, answer.connection)
                await answer.ask(host, location)
                return answer
            except OSError as error:
                answer.close()
                if not (idle and is_repeatable) or answer.has_begun:
                    raise UpstreamError(error, was_sent=True) from None
                idle = None
            except BaseException:
                answer.close()
                raise

    def close(self) -> None:
        """Close the idle connections, and from now on every other as soon as its answer has ended."""
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()

    def _take(self, route: Route) -> Connection | None:
        for connection in reversed(self._idle):
            if connection.route == route and connection.is_quiet:
                self._idle.remove(connection)
                connection.set_idle(False)
                return connection
        return None

    def _keep(self, connection: Connection) -> None:
        if self._is_closed or not connection.is_quiet:
            connection.close()
            return
        connection.set_idle(True)
        self._idle.append(connection)
        if len(self._idle) > _MOST_IDLE:
            self._idle.pop(0).close()
        if not self._sweeper:
            self._sweep()

    def _sweep(self) -> None:
        while self._idle and time.monotonic() - self._idle[0].idle_since >= _IDLE_SECONDS:
            self._idle.pop(0).close()
        self._sweeper = None
        if self._idle:
            self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)


def _encode(route: Route, host: str, location: str, request: Request) -> tuple[bytes, AsyncIterable[bytes] | None]:
    """Return the bytes to send at once, and those that follow as the client sends them."""
    headers, body = wire_form(request)
    headers.popall("Host", None)
    if "Upgrade" not in headers:
        headers.popall("Connection", None)
    if route.proxy and route.asks_the_proxy:
        location = f"http://{host_and_port(route.address).removesuffix(':80')}{location}"
        headers.update(route.proxy.login_headers)
    upload = request.stream
    if upload is None:
        headers.popall("Transfer-Encoding", None)
        if body or "Content-Length" in headers or request.method in ("POST", "PUT", "PATCH"):
            headers["Content-Length"] = str(len(body))
    elif "Transfer-Encoding" in headers:
        upload = _in_chunks(upload)
    return request_head(request.method, location, [("Host", host), *headers.items()]) + body, upload


async def _in_chunks(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    async for data in body:
        yield b"".join(chunk(data))
    yield LAST_CHUNK
