"""One socket of the embedded server, as mitmproxy's layers expect to hear of it."""

import asyncio
import os
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Protocol, cast

from mitmproxy.connection import Connection, ConnectionState
from mitmproxy.proxy import events

from kubeshim.proxy.chaining import CONNECT_SECONDS

# Probes find a peer that vanished without a word, and keep a quiet watch alive in NAT tables.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}

# A connection's TLS buffers keep the size of its largest read. So the more connections there are, the less each reads.
_BYTES_FOR_ALL = 16 << 20
_LEAST_READ = 8 << 10
# Other requests wait while one read is filtered.
_MOST_READ = 128 << 10


class Owner(Protocol):
    def connected(self, link: "Link") -> None: ...

    def received(self, link: "Link", data: bytes) -> None: ...

    def feed(self, event: events.Event) -> None: ...

    def throttle(self) -> None: ...

    def lost(self, link: "Link") -> None: ...


class Link(asyncio.BufferedProtocol):
    transport: asyncio.Transport
    _open = 0

    def __init__(self, session: Owner, connection: Connection) -> None:
        self._session = session
        self._has_ended = False
        self._inbox = _inbox_of(threading.get_ident())
        self.connection = connection
        self.unsent: list[bytes] = []
        self.is_full = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        Link._open += 1
        self.transport = cast(asyncio.Transport, transport)
        with suppress(OSError):
            _tune(transport.get_extra_info("socket"))
        self.connection.peername = transport.get_extra_info("peername") or ("", 0)
        self.connection.sockname = transport.get_extra_info("sockname") or ("", 0)
        self.connection.timestamp_start = time.time()
        self.connection.state = ConnectionState.OPEN
        self._session.connected(self)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._inbox[: max(_LEAST_READ, _BYTES_FOR_ALL // Link._open)]

    def buffer_updated(self, nbytes: int) -> None:
        self._session.received(self, bytes(self._inbox[:nbytes]))
        if nbytes == _MOST_READ:
            # A bulk transfer sits out one turn of the loop, so that whatever has arrived meanwhile goes first.
            self.transport.pause_reading()
            asyncio.get_running_loop().call_soon(self._session.throttle)

    def eof_received(self) -> bool:
        self.connection.state &= ~ConnectionState.CAN_READ
        self._end()
        if self.connection.state is ConnectionState.CLOSED:
            self.close()
        return True

    def connection_lost(self, error: Exception | None) -> None:
        Link._open -= 1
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
        # After a half-close, asyncio takes even an empty write for a fatal error, and drops what it still holds.
        if self.connection.state & ConnectionState.CAN_WRITE and not self.transport.is_closing():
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


@cache
def _inbox_of(thread: int) -> memoryview:
    """Each read is copied out at once, so all the sockets of an event loop can share a buffer."""
    return memoryview(bytearray(_MOST_READ))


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
