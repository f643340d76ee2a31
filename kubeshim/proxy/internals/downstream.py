"""The client's side of one request, as a coroutine sees it: a body to read, and an answer to write."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, Protocol

from mitmproxy.flow import Error
from mitmproxy.http import HTTPFlow, Request, Response
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layers import http

from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.sockets import Inbox

logger = logging.getLogger(__name__)

_MOST_SHOWN_BYTES = 1 << 20

Handler = Callable[["Downstream"], Awaitable[None]]
HandlerFor = Callable[[HTTPFlow], Handler | None]


class Host(Protocol):
    """What runs the layers of one client connection."""

    # Whether there are other addons, and a user interface, to show flows to.
    shows_flows: bool
    # The proxy that mitmproxy's upstream mode names.
    upstream_proxy: CompanyProxy | None

    @property
    def client_transport(self) -> asyncio.Transport | None: ...

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run the work of one request, and cancel it if the connection is lost."""

    async def inject(self, event: events.Event) -> None: ...

    async def drain(self) -> None: ...

    async def run_hook(self, hook: commands.StartHook, flow: HTTPFlow) -> None: ...


# Each host puts itself here, under its client's id, for as long as the connection lasts.
HOSTS: dict[str, Host] = {}


class Output(events.MessageInjected[list[commands.Command]]):
    """Commands from a handler. mitmproxy routes an injected message through any tunnel and TLS to its flow."""


class Downstream:
    """The client's side of one request. Writes are collected, and go out together at the next flush."""

    def __init__(self, flow: HTTPFlow, stream_id: int, host: Host, handler: Handler, has_body: bool) -> None:
        self.flow = flow
        self.host = host
        self.has_body = has_body
        self.has_answered = False
        self.inbox = Inbox(host.client_transport)
        self.before_last_byte: Callable[[], None] | None = None
        self._stream_id = stream_id
        self._unsent: list[commands.Command] = []
        self._shown = bytearray() if host.shows_flows else None
        self._is_complete = self._was_request_shown = False
        self._task = host.start(self._run(handler))

    def cancel(self) -> None:
        self._task.cancel()

    async def body(self) -> AsyncIterator[bytes]:
        while data := await self.inbox.read():
            yield data

    async def show_request(self, body: bytes) -> Request | None:
        """Where there are other addons, return the request as they left it."""
        if not self.host.shows_flows:
            return None
        self._was_request_shown = True
        self.flow.request.data.content, self.flow.request.timestamp_end = body, time.time()
        await self._show(http.HttpRequestHook)
        return self.flow.request

    async def send_response(self, response: Response) -> None:
        await self._show_head(response)
        await self._show(http.HttpResponseHook)
        assert self.flow.response
        self._send_head(self.flow.response)
        self.write(self.flow.response.raw_content or b"")
        if not self.host.shows_flows:
            # mitmproxy's layers refer to each other, so a flow lasts until the next collection.
            self.flow.response.data.content = None
        await self._end()

    async def start_response(self, head: Response) -> None:
        await self._show_head(head)
        self._send_head(head)

    async def end_response(self) -> None:
        assert self.flow.response
        if self._shown is not None and len(self._shown) <= _MOST_SHOWN_BYTES:
            self.flow.response.data.content = bytes(self._shown)
        self.flow.response.timestamp_end = time.time()
        await self._show(http.HttpResponseHook)
        await self._end()

    async def start_tunnel(self, head: Response) -> None:
        """From here on `body` and `write` carry the connection's own bytes."""
        await self._show_head(head)
        await self._show(http.HttpResponseHook)
        self.inbox, self._shown, self.flow.live = Inbox(self.host.client_transport), None, False
        self._send(http.ResponseHeaders(self._stream_id, head))
        self._send(http.ResponseEndOfMessage(self._stream_id))
        await self.flush()

    def write(self, data: bytes) -> None:
        # An empty chunk would end the body.
        if data:
            self._send(http.ResponseData(self._stream_id, data))
        if self._shown is not None and len(self._shown) <= _MOST_SHOWN_BYTES:
            self._shown += data[: _MOST_SHOWN_BYTES + 1]

    async def flush(self) -> None:
        await self._inject()
        try:
            await self.host.drain()
        except OSError:
            raise asyncio.CancelledError from None

    async def finish_sending(self) -> None:
        self._unsent.append(commands.CloseTcpConnection(self.flow.client_conn, half_close=True))
        await self._inject()

    async def _run(self, handler: Handler) -> None:
        try:
            await handler(self)
        except Exception as error:
            log_bug(error)
        finally:
            if not self._is_complete:
                await self._abort()

    async def _abort(self) -> None:
        """Close the connection, so that an answer which was cut short never looks complete."""
        self._unsent += [http.DropStream(self._stream_id), commands.CloseConnection(self.flow.client_conn)]
        await self._inject()
        self.inbox.take()
        if self.flow.live:
            self.flow.live, self.flow.error = False, self.flow.error or Error("The answer was cut short.")
            await self.host.run_hook(http.HttpErrorHook(self.flow), self.flow)

    async def _show_head(self, response: Response) -> None:
        if not self._was_request_shown:
            await self._show(http.HttpRequestHook)
        self.flow.response = response
        response.timestamp_end = response.timestamp_start
        await self._show(http.HttpResponseHeadersHook)

    async def _show(self, hook: Callable[[HTTPFlow], commands.StartHook]) -> None:
        if self.host.shows_flows:
            await self.host.run_hook(hook(self.flow), self.flow)
            if self.flow.error:
                # The user, or another addon, has killed the flow.
                raise asyncio.CancelledError

    def _send_head(self, head: Response) -> None:
        if not self.inbox.has_ended or self.flow.request.is_http10:
            head.headers["Connection"] = "close"
        self.has_answered = True
        self._send(http.ResponseHeaders(self._stream_id, head))

    async def _end(self) -> None:
        """What the client has yet to send is read and dropped, so that it gets to see the answer."""
        self._is_complete, self.flow.live = True, False
        self._unsent.append(http.DropStream(self._stream_id))
        self._send(http.ResponseEndOfMessage(self._stream_id))
        if self.before_last_byte:
            self.before_last_byte()
        await self._inject()
        self.inbox.take()
        try:
            await self.host.drain()
        except OSError:
            pass
        except asyncio.CancelledError:
            if transport := self.host.client_transport:
                transport.abort()
            raise

    def _send(self, event: http.HttpEvent) -> None:
        self._unsent.append(http.SendHttp(event, self.flow.client_conn))

    async def _inject(self) -> None:
        unsent, self._unsent = self._unsent, []
        await self.host.inject(Output(self.flow, unsent))


def log_bug(error: Exception) -> None:
    logger.error("a bug (%s) closed a connection", type(error).__name__)
    logger.debug("the connection's failure", exc_info=error)
