"""One TCP connection, to a client or to a server, with back-pressure in both directions."""

import asyncio
import os
import socket
import ssl
import threading
from contextlib import suppress
from functools import cache
from typing import cast

HostPort = tuple[str, int]

# Probes find a peer that vanished without a word, and keep a quiet watch alive in NAT tables.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}

# Every connection may hold one read, so the more connections there are, the less each one reads.
_BYTES_FOR_ALL = 8 << 20
_LEAST_READ = 4 << 10
# Other requests wait while one read is filtered.
_MOST_READ = 128 << 10
_MOST_UNREAD = 32 << 10


class Socket(asyncio.BufferedProtocol):
    transport: asyncio.Transport
    open_count = 0

    def __init__(self) -> None:
        super().__init__()
        self._buffer = _read_buffer(threading.get_ident())
        # There only while the peer is behind, since an event costs every open watch a kilobyte.
        self._has_room: asyncio.Event | None = None

    def received(self, data: bytes) -> None:
        raise NotImplementedError

    async def drain(self) -> None:
        """Wait until the peer has taken most of what was written."""
        if self._has_room:
            await self._has_room.wait()
        if self.transport.is_closing():
            raise ConnectionResetError("the connection is closed")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        Socket.open_count += 1
        self.transport = cast(asyncio.Transport, transport)
        with suppress(OSError):
            _tune(transport.get_extra_info("socket"))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer[: max(_LEAST_READ, _BYTES_FOR_ALL // Socket.open_count)]

    def buffer_updated(self, nbytes: int) -> None:
        self.received(bytes(self._buffer[:nbytes]))

    def connection_lost(self, error: Exception | None) -> None:
        Socket.open_count -= 1
        self.resume_writing()

    def pause_writing(self) -> None:
        self._has_room = asyncio.Event()

    def resume_writing(self) -> None:
        if self._has_room:
            self._has_room.set()
            self._has_room = None


class Inbox:
    """Bytes that have arrived and have not been read. While it is full, the transport reads no more."""

    def __init__(self, transport: asyncio.ReadTransport | None) -> None:
        self._transport = transport
        self._pieces: list[bytes] = []
        self._size = 0
        self._news: asyncio.Future[None] | None = None
        self._error: Exception | None = None
        self.has_ended = False

    @property
    def is_quiet(self) -> bool:
        return not self._pieces and not self.has_ended

    def put(self, data: bytes) -> None:
        self._pieces.append(data)
        self._size += len(data)
        self._wake_reader()
        if self._size > _MOST_UNREAD and self._transport:
            self._transport.pause_reading()

    def end(self, error: Exception | None = None) -> None:
        if not self.has_ended:
            self.has_ended, self._error = True, error
            self._wake_reader()

    def take(self) -> bytes:
        data = b"".join(self._pieces)
        if self._size > _MOST_UNREAD and self._transport:
            self._transport.resume_reading()
        self._pieces, self._size = [], 0
        return data

    async def read(self) -> bytes:
        """Wait for some bytes. At the end there are none."""
        if self.is_quiet:
            self._news = asyncio.get_running_loop().create_future()
            await self._news
        if self._error and not self._pieces:
            raise self._error
        return self.take()

    def _wake_reader(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)


def host_and_port(address: HostPort) -> str:
    host, port = address
    if ":" in host:
        return f"[{host}]:{port}"
    return f"{host}:{port}"


def reason(error: Exception) -> str:
    """Say why a socket call failed, without the address that asyncio adds."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason}"
    if not isinstance(error, OSError) or not error.errno:
        return str(error)
    if isinstance(error, socket.gaierror):
        return str(error.strerror)
    return os.strerror(error.errno)


@cache
def _read_buffer(thread: int) -> memoryview:
    """Each read is copied out at once, so all the sockets of an event loop can share a buffer."""
    return memoryview(bytearray(_MOST_READ))


def _tune(sock: socket.socket) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
