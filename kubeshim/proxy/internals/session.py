"""One client connection of the embedded server: it feeds mitmproxy's layers, and carries out their commands.

Unlike mitmproxy's own handler it starts no task for a hook, which would cost more than a small request's repairs.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, cast

from mitmproxy.connection import Client, ConnectionState
from mitmproxy.http import MessageData
from mitmproxy.options import Options
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import Layer
from mitmproxy.proxy.layers import modes
from mitmproxy.proxy.server_hooks import ClientDisconnectedHook

from kubeshim.proxy.internals.downstream import HandlerFor, log_bug
from kubeshim.proxy.internals.host import HOSTS, Host
from kubeshim.proxy.internals.layers import ApiLayer
from kubeshim.upstream.sockets import Socket

logger = logging.getLogger(__name__)

# What the layers read beyond mitmproxy's core options, and where those must differ from their defaults.
_OPTIONS = {
    "body_size_limit": None,
    "connection_strategy": "lazy",
    "keep_host_header": False,
    "proxy_debug": False,
    "stream_large_bodies": None,
    "validate_inbound_headers": True,
}


class Session(Socket, Host):
    """With `as_proxy` it speaks as an HTTP proxy. Without, it stands for the address that the client dialled."""

    transport: asyncio.Transport

    def __init__(
        self, addons: Sequence[object], changed: Callable[[Session], None], as_proxy: HandlerFor | None
    ) -> None:
        super().__init__()
        self._addons = addons
        self._changed = changed
        self._as_proxy = as_proxy
        self._events: list[events.Event] = []
        self._has_ended = False
        self.is_open = True
        # How much the client has sent towards a request that has not begun.
        self.unanswered_bytes = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        peer, own = (transport.get_extra_info(name) or ("", 0) for name in ("peername", "sockname"))
        self._client = Client(peername=peer, sockname=own, state=ConnectionState.OPEN, timestamp_start=time.time())
        context = Context(self._client, _options())
        self._layer: Layer
        if self._as_proxy:
            self._layer = ApiLayer(context, True, self._as_proxy)
        else:
            context.server.address = own[0].removeprefix("::ffff:"), own[1]
            self._layer = modes.TransparentProxy(context)
        HOSTS[self._client.id] = self
        self._feed(events.Start())
        self._changed(self)

    def received(self, data: bytes) -> None:
        self.unanswered_bytes += len(data)
        self._feed(events.DataReceived(self._client, data))
        if not self.tasks:
            self._changed(self)

    def eof_received(self) -> bool:
        self._client.state &= ~ConnectionState.CAN_READ
        self._end()
        if self._client.state is ConnectionState.CLOSED:
            self.transport.close()
        return True

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._client.state, self.is_open = ConnectionState.CLOSED, False
        self._end()
        self.cancel_tasks()
        self._call_addons(ClientDisconnectedHook(self._client))
        del HOSTS[self._client.id]
        self._changed(self)

    async def inject(self, event: events.Event) -> None:
        if self.is_open:
            self._feed(event)

    def tasks_changed(self) -> None:
        self.unanswered_bytes = 0
        self._changed(self)

    def _end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._feed(events.ConnectionClosed(self._client))

    def _feed(self, event: events.Event) -> None:
        self._events.append(event)
        try:
            while self._events:
                for command in self._layer.handle_event(self._events.pop(0)):
                    self._obey(command)
        except Exception as error:
            log_bug(error)
            self._events.clear()
            self.transport.abort()

    def _obey(self, command: commands.Command) -> None:
        if isinstance(command, commands.SendData):
            # After a half-close, asyncio takes even an empty write for a fatal error, and drops what it still holds.
            if self._client.state & ConnectionState.CAN_WRITE and not self.transport.is_closing():
                self.transport.write(command.data)
        elif isinstance(command, commands.StartHook):
            self._call_addons(command)
            self._events.append(events.HookCompleted(command))
        elif isinstance(command, commands.CloseConnection):
            self._close(half=isinstance(command, commands.CloseTcpConnection) and command.half_close)
        elif isinstance(command, commands.OpenConnection):
            self._events.append(events.OpenConnectionCompleted(command, "kubeshim has no route to this server"))
        elif isinstance(command, commands.Log) and command.level >= logging.WARNING:
            logger.debug(command.message)

    def _call_addons(self, hook: commands.StartHook) -> None:
        for addon in self._addons:
            if handler := getattr(addon, hook.name, None):
                handler(*hook.args())

    def _close(self, half: bool) -> None:
        if half and self._client.state & ConnectionState.CAN_READ:
            self._client.state &= ~ConnectionState.CAN_WRITE
            with suppress(OSError):
                self.transport.write_eof()
        else:
            self._client.state = ConnectionState.CLOSED
            self.transport.close()


@cache
def _options() -> Options:
    """The layers read options many times for each request, and plain attributes are far quicker."""
    # mitmproxy checks the type of every field of a request, at a twentieth of the cost of a small one. Only the
    # embedded server comes here, and it is alone in its process.
    MessageData.__post_init__ = lambda self: None  # type: ignore[method-assign]
    defaults: dict[str, Any] = {name: option.current() for name, option in Options().items()}
    return cast(Options, SimpleNamespace(**defaults | _OPTIONS))
