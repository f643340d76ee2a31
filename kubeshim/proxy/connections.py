"""Accepting client connections, and keeping the idle ones from using up memory and file descriptors.

A connection is idle while it has no request in flight. So a quiet watch is not, and an unfinished head is.
"""

import asyncio
import logging
import math
import resource
import socket
import time
from collections.abc import Callable
from itertools import islice

from kubeshim.proxy.internals.session import Session
from kubeshim.upstream.sockets import reason

logger = logging.getLogger(__name__)

# As long as the apiserver keeps an idle connection.
IDLE_SECONDS = 90
MOST_IDLE = 1024

# A client that has just connected, or is in its handshake, is not to be dropped for a newcomer.
_GRACE_SECONDS = 0.5
_LARGE_HEAD_BYTES = 32 << 10
_MOST_LARGE_HEADS = 16
_POLL_SECONDS = 0.02
_SWEEP_SECONDS = 5
_WARNING_SECONDS = 60


class Connections:
    def __init__(self) -> None:
        self.sessions: set[Session] = set()
        # When each idle session's client was last heard. The longest silence comes first.
        self._idle: dict[Session, float] = {}
        self._with_large_heads: dict[Session, None] = {}
        self._sweeper: asyncio.TimerHandle | None = None
        self._warned_at = -math.inf
        # The other half of the descriptors is for requests in flight.
        self._most_idle = min(MOST_IDLE, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)

    async def accept(self, listener: socket.socket, new_session: Callable[[], Session]) -> None:
        """Serve a listener until cancelled. asyncio's own loop would spin and log when descriptors run out."""
        loop = asyncio.get_running_loop()
        while True:
            try:
                accepted, _ = await loop.sock_accept(listener)
                await loop.connect_accepted_socket(new_session, accepted)
            except OSError as error:
                self._warn(f"cannot accept a connection: {reason(error)}")
                await self._make_room()
            while len(self._idle) > self._most_idle:
                await self._make_room()

    def changed(self, session: Session) -> None:
        """The session has opened or ended, has heard from its client, or has begun or finished a request."""
        self._idle.pop(session, None)
        if session.is_open or session.tasks:
            self.sessions.add(session)
        else:
            self.sessions.discard(session)
        if not session.is_open or session.tasks:
            self._with_large_heads.pop(session, None)
            return
        self._idle[session] = time.monotonic()
        if session.unanswered_bytes > _LARGE_HEAD_BYTES:
            self._with_large_heads[session] = None
            if len(self._with_large_heads) > _MOST_LARGE_HEADS:
                self._drop(next(iter(self._with_large_heads)))
        if not self._sweeper:
            self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def close_idle(self) -> None:
        for session in self._idle:
            session.transport.close()

    async def _make_room(self) -> None:
        if self._drop_silent(_GRACE_SECONDS, most=1):
            await asyncio.sleep(0)
        else:
            await asyncio.sleep(_POLL_SECONDS)

    def _sweep(self) -> None:
        self._sweeper = None
        self._drop_silent(IDLE_SECONDS, most=len(self._idle))
        if self._idle:
            self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _drop_silent(self, seconds: float, most: int) -> bool:
        cutoff = time.monotonic() - seconds
        silent = [session for session, heard in islice(self._idle.items(), most) if heard < cutoff]
        for session in silent:
            self._drop(session)
        return bool(silent)

    def _drop(self, session: Session) -> None:
        self._idle.pop(session, None)
        self._with_large_heads.pop(session, None)
        session.transport.abort()

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._warned_at > _WARNING_SECONDS:
            self._warned_at = time.monotonic()
            logger.warning("%s", message)
