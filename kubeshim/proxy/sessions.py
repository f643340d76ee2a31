"""The I/O of the embedded server: one client, its upstream connections, and mitmproxy's layers between them.

mitmproxy's layers do no I/O. They turn events into commands, and this module carries those out. Unlike mitmproxy's own
handler it starts no task for a hook that does not wait, never times out a quiet connection, and holds back each
direction on its own, so that an exec which reads and writes at once cannot deadlock.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import Layer
from mitmproxy.proxy.server_hooks import ClientDisconnectedHook

from kubeshim.proxy.chaining import CONNECT_SECONDS, CompanyProxy
from kubeshim.proxy.coroutines import carry_on
from kubeshim.proxy.layers import KubeshimTurnHook
from kubeshim.proxy.sockets import Link, reason

logger = logging.getLogger(__name__)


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
        self._tasks: set[asyncio.Task[events.Event | None]] = set()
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

    async def _complete(self, hook: commands.StartHook, rest: Awaitable[object]) -> events.Event:
        await rest
        return events.HookCompleted(hook)

    async def _dial(self, command: commands.OpenConnection) -> events.Event | None:
        server = command.connection
        assert server.address
        connect = partial(asyncio.get_running_loop().create_connection, lambda: Link(self, server))
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if (proxy := self._proxy_in_use()) and proxy.is_socks:
                    await connect(sock=await proxy.socks_to(server.address))
                else:
                    await connect(*server.address)
        except (OSError, UnicodeError) as error:
            if self._dialling.pop(id(server), None):
                server.error = reason(error)
                return events.OpenConnectionCompleted(command, server.error)
        return None

    def _proxy_in_use(self) -> CompanyProxy | None:
        known = (addon.proxy_for(self.client) for addon in self._addons if hasattr(addon, "proxy_for"))
        return next(filter(None, known), None)

    def _crash(self, error: BaseException) -> None:
        logger.error("a bug (%s) closed a connection", type(error).__name__)
        logger.debug("the connection's failure", exc_info=error)
        self._events.clear()
        self.abort()

    def _leave_if_done(self) -> None:
        if not self._links and not self._tasks:
            self._sessions.discard(self)
