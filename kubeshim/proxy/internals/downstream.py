"""The client's side of one request, as a coroutine sees it: a body to read, and an answer to write."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from mitmproxy.http import HTTPFlow

from kubeshim.api.http import Headers, Response
from kubeshim.api.status import failure
from kubeshim.errors import Refusal
from kubeshim.proxy.internals.host import Host, Output, Then
from kubeshim.upstream.bodies import wire_form
from kubeshim.upstream.http1 import LAST_CHUNK, asks_to_close, chunk, has_body, response_head
from kubeshim.upstream.sockets import Inbox

logger = logging.getLogger(__name__)

Handler = Callable[["Downstream"], Awaitable[None]]
HandlerFor = Callable[[HTTPFlow], Handler | None]


class Downstream:
    """Writes are collected, and go out together at the next flush, in as few TLS records as they can."""

    def __init__(self, flow: HTTPFlow, host: Host, handler: Handler, has_body: bool) -> None:
        self.flow = flow
        self.host = host
        self.has_body = has_body
        self._has_answered = False
        self.inbox = Inbox(host.transport)
        self.before_last_byte: Callable[[], None] | None = None
        self._unsent: list[bytes] = []
        self._is_chunked = self._is_complete = False
        self._after_answer = Then.NEXT_REQUEST
        self._task = host.start(self._run(handler))

    def cancel(self) -> None:
        self._task.cancel()

    async def body(self) -> AsyncIterator[bytes]:
        while data := await self.inbox.read():
            yield data

    async def show_request(self, body: bytes) -> bytes | None:
        """Other addons, where there are any, may now change the flow's request. Return the body that they leave."""
        return None

    def mark(self, counts: Mapping[tuple[str, str], int]) -> None:
        """Tell mitmproxy's user interface, where there is one, what the repairs did."""

    async def send_whole(self, response: Response) -> None:
        headers, body = self._framed(response)
        self._write_head(response.code, headers)
        self._unsent.append(body)
        await self.end_response()

    async def start_response(self, code: int, headers: Headers) -> None:
        headers.popall("Transfer-Encoding", None)
        request = self.flow.request
        # HTTP/1.0 has no chunks: there the end of the connection ends the body.
        if "Content-Length" not in headers and has_body(request.method, code) and not request.is_http10:
            self._is_chunked, headers["Transfer-Encoding"] = True, "chunked"
        self._write_head(code, headers)

    async def start_tunnel(self, code: int, headers: Headers) -> None:
        """From here on `body` and `write` carry the connection's own bytes."""
        self.inbox = Inbox(self.host.transport)
        self._unsent.append(response_head(code, headers))
        await self.flush(Then.TUNNEL)

    def write(self, data: bytes) -> None:
        # An empty chunk would end the body.
        if data and self._is_chunked:
            self._unsent += chunk(data)
        else:
            self._unsent.append(data)

    async def send(self, data: bytes) -> None:
        self.write(data)
        await self.flush()

    async def flush(self, then: Then = Then.GO_ON) -> None:
        await self._inject(then)
        try:
            await self.host.drain()
        except OSError:
            raise asyncio.CancelledError from None

    async def end_response(self) -> None:
        if self._is_chunked:
            self._unsent.append(LAST_CHUNK)
        if self.before_last_byte:
            self.before_last_byte()
        self._is_complete = True
        await self._inject(self._after_answer)
        # What the client has yet to send is read and dropped, so that it gets to see the answer.
        self.inbox.take()
        try:
            await self.host.drain()
        except OSError:
            pass
        except asyncio.CancelledError:
            # asyncio fails to abort a transport that has closed behind its last byte.
            if self.host.transport and self.host.transport.get_write_buffer_size():
                self.host.transport.abort()
            raise

    async def _run(self, handler: Handler) -> None:
        try:
            await self._answer(handler)
        except asyncio.CancelledError:
            # A cancelled task keeps its traceback, and so the request's body, in a reference cycle with this object.
            pass
        except Exception as error:
            log_bug(error)
        finally:
            if not self._is_complete:
                await self._abort()

    async def _answer(self, handler: Handler) -> None:
        try:
            await handler(self)
        except Refusal as refusal:
            if not self._has_answered:
                await self.send_whole(failure(refusal.code, str(refusal)))

    async def _abort(self) -> None:
        """Close the connection, so that an answer which was cut short never looks complete."""
        await self._inject(Then.CLOSE)
        self.inbox.take()

    def _framed(self, response: Response) -> tuple[Headers, bytes]:
        headers, body = wire_form(response)
        if not has_body(self.flow.request.method, response.code):
            return headers, b""
        headers.popall("Transfer-Encoding", None)
        headers["Content-Length"] = str(len(body))
        return headers, body

    def _write_head(self, code: int, headers: Headers) -> None:
        if not self.inbox.has_ended or self.flow.request.is_http10:
            headers["Connection"] = "close"
        if asks_to_close(headers):
            self._after_answer = Then.CLOSE_AFTER_REQUEST
        self._has_answered = True
        self._unsent.append(response_head(code, headers))

    async def _inject(self, then: Then) -> None:
        data = b"".join(self._unsent)
        self._unsent.clear()
        await self.host.inject(Output(self.flow, data, then))


def log_bug(error: Exception) -> None:
    logger.error("a bug (%s) closed a connection", type(error).__name__)
    logger.debug("the connection's failure", exc_info=error)
