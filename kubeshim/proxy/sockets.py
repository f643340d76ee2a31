"""The I/O of the embedded server: one client, its upstream connections, and mitmproxy's layers between them.

mitmproxy's layers do no I/O. They turn events into commands, and this module carries those out. Unlike mitmproxy's own
handler it starts no task for a hook that does not wait, never times out a quiet connection, and holds back each
direction on its own, so that an exec which reads and writes at once cannot deadlock.
"""

import asyncio
import logging
import os
import socket
import time
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, cast

from mitmproxy.connection import Connection, ConnectionState
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import Layer
from mitmproxy.proxy.server_hooks import ClientDisconnectedHook

from kubeshim.proxy.coroutines import carry_on
from kubeshim.proxy.layers import KubeshimTurnHook

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10

# Probes find a peer that vanished without a word, and keep a quiet watch alive in NAT tables.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}


class Link(asyncio.Protocol):
    """One socket."""

    transport: asyncio.Transport

    def __init__(self, session: "Session", connection: Connection) -> None:
        self._session = session
        self._has_ended = False
        self.connection = connection
        self.unsent: list[bytes] = []
        self.is_full = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        with suppress(OSError):
            _tune(transport.get_extra_info("socket"))
        self.connection.peername = transport.get_extra_info("peername") or ("", 0)
        self.connection.sockname = transport.get_extra_info("sockname") or ("", 0)
        self.connection.timestamp_start = time.time()
        self.connection.state = ConnectionState.OPEN
        self._session.connected(self)

    def data_received(self, data: bytes) -> None:
        self._session.received(self, data)

    def eof_received(self) -> bool:
        self.connection.state &= ~ConnectionState.CAN_READ
        self._end()
        if self.connection.state is ConnectionState.CLOSED:
            self.close()
        return True

    def connection_lost(self, error: Exception | None) -> None:
        self.connection.state = ConnectionState.CLOSED
        self._end()
        self.connection.timestamp_end = time.time()
        self._session.lost(self)

    def pause_writing(self) -> None:
        self.is_full = True
        self._session.throttle()

    def resume_writing(self) -> None:
        self.is_full = False
        self._session.throttle()

    def flush(self) -> None:
        data = b"".join(self.unsent)
        self.unsent.clear()
        if not self.transport.is_closing():
            self.transport.write(data)

    def close(self, half: bool = False) -> None:
        self.flush()
        if half and self.connection.state & ConnectionState.CAN_READ:
            self.connection.state &= ~ConnectionState.CAN_WRITE
            with suppress(OSError):
                self.transport.write_eof()
        else:
            self.connection.state = ConnectionState.CLOSED
            self.transport.close()

    def _end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._session.feed(events.ConnectionClosed(self.connection))


class Session:
    def __init__(
        self, context: Context, top: Callable[[Context], Layer], addons: Sequence[object], sessions: set["Session"]
    ) -> None:
        self._top = top
        self._addons = addons
        self._sessions = sessions
        self._events: deque[events.Event] = deque()
        self._links: dict[int, Link] = {}
        self._dialling: dict[int, commands.OpenConnection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._turn: KubeshimTurnHook | None = None
        self._is_throttled = False
        self.context = context
        self.client = context.client
        self.link = Link(self, self.client)

    def connected(self, link: Link) -> None:
        self._links[id(link.connection)] = link
        if link is self.link:
            self._layer = self._top(self.context)
            self._sessions.add(self)
            self.feed(events.Start())
        elif command := self._dialling.pop(id(link.connection), None):
            self.feed(events.OpenConnectionCompleted(command, None))
        if self.client.timestamp_end:
            link.close()

    def received(self, link: Link, data: bytes) -> None:
        # Layers queue what arrives while they wait, without a limit.
        if self._tasks or self._turn or (link is self.link and self._is_shaking_hands()):
            self._is_throttled = True
        self.feed(events.DataReceived(link.connection, data))

    def lost(self, link: Link) -> None:
        del self._links[id(link.connection)]
        if link is self.link:
            for other in list(self._links.values()):
                other.close()
            self._run_hook(ClientDisconnectedHook(self.client))
        self.throttle()
        self._leave_if_done()

    def hang_up_on_servers(self) -> None:
        for link in list(self._links.values()):
            if link is not self.link:
                link.close()

    def abort(self) -> None:
        for link in list(self._links.values()):
            link.transport.abort()
        for task in self._tasks:
            task.cancel()

    def feed(self, event: events.Event) -> None:
        self._events.append(event)
        try:
            while self._events:
                for command in self._layer.handle_event(self._events.popleft()):
                    self._obey(command)
        except Exception as error:
            self._crash(error)
        for link in self._links.values():
            if link.unsent:
                link.flush()
        if self._is_throttled:
            self.throttle()

    def throttle(self) -> None:
        """Read from a socket only while there is room for what it brings."""
        self._is_throttled = False
        is_waiting = bool(self._tasks or self._turn)
        for link in self._links.values():
            is_early = link is self.link and self._is_shaking_hands()
            if is_waiting or is_early or any(other.is_full for other in self._links.values() if other is not link):
                self._is_throttled = True
                link.transport.pause_reading()
            elif link.connection.state & ConnectionState.CAN_READ:
                link.transport.resume_reading()
        if self._turn and not (self.link.is_full and self.client.connected):
            turn, self._turn = self._turn, None
            self._start(self._complete(turn, asyncio.sleep(0)))

    def _is_shaking_hands(self) -> bool:
        servers = (link.connection for link in self._links.values() if link is not self.link)
        return any(server.tls and not server.tls_established for server in servers)

    def _obey(self, command: commands.Command) -> None:
        if isinstance(command, commands.SendData):
            if link := self._links.get(id(command.connection)):
                link.unsent.append(command.data)
        elif isinstance(command, KubeshimTurnHook):
            self._turn, self._is_throttled = command, True
        elif isinstance(command, commands.StartHook):
            self._run_hook(command)
        elif isinstance(command, commands.OpenConnection):
            self._dialling[id(command.connection)] = command
            self._start(self._dial(command))
        elif isinstance(command, commands.CloseConnection) and (link := self._links.get(id(command.connection))):
            link.close(half=isinstance(command, commands.CloseTcpConnection) and command.half_close)
        elif isinstance(command, commands.Log) and command.level >= logging.WARNING:
            logger.debug(command.message)

    def _run_hook(self, hook: commands.StartHook) -> None:
        """Only the last handler of a hook may be a coroutine."""
        for addon in self._addons:
            handler = getattr(addon, hook.name, None)
            if handler is None or (coroutine := handler(*hook.args())) is None:
                continue
            try:
                awaited = coroutine.send(None)
            except StopIteration:
                continue
            self._start(self._complete(hook, carry_on(coroutine, awaited)))
            return
        if not isinstance(hook, ClientDisconnectedHook):
            self._events.append(events.HookCompleted(hook))

    def _start(self, work: Coroutine[Any, Any, events.Event | None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[events.Event | None]) -> None:
        self._tasks.remove(task)
        if task.cancelled():
            pass
        elif error := task.exception():
            self._crash(error)
        elif event := task.result():
            self.feed(event)
        self.throttle()
        self._leave_if_done()

    async def _complete(self, hook: commands.StartHook, rest: Any) -> events.Event:
        await rest
        return events.HookCompleted(hook)

    async def _dial(self, command: commands.OpenConnection) -> events.Event | None:
        server = command.connection
        assert server.address
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await asyncio.get_running_loop().create_connection(lambda: Link(self, server), *server.address)
        except (OSError, UnicodeError) as error:
            if self._dialling.pop(id(server), None):
                server.error = reason(error)
                return events.OpenConnectionCompleted(command, server.error)
        return None

    def _crash(self, error: BaseException) -> None:
        logger.error("a bug (%s) closed a connection", type(error).__name__)
        logger.debug("the connection's failure", exc_info=error)
        self._events.clear()
        self.abort()

    def _leave_if_done(self) -> None:
        if not self._links and not self._tasks:
            self._sessions.discard(self)


def _tune(sock: socket.socket) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer within {CONNECT_SECONDS} seconds"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return str(error)
