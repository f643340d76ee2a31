"""One connection to a server, and the route that it takes."""

import asyncio
import select
import ssl
from typing import NamedTuple

from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.sockets import HostPort, Inbox, Socket, reason
from kubeshim.upstream.tls import Read, TlsStream, Write


class Route(NamedTuple):
    """All that a server can tell a connection by. Connections are shared only between equal routes."""

    address: HostPort
    proxy: CompanyProxy | None = None
    # It holds the client certificate, so each identity has its own.
    tls: ssl.SSLContext | None = None
    tls_name: str = ""
    # Set where connections must not pass from one client to another.
    client_id: str = ""
    # Whether a client's CONNECT asked for the connection.
    is_tunnel: bool = False

    @property
    def asks_the_proxy(self) -> bool:
        """Plain HTTP goes to an HTTP proxy as a request. It needs no tunnel, and many proxies would refuse it one."""
        return self.proxy is not None and not (self.proxy.is_socks or self.tls or self.is_tunnel)


class UpstreamError(ConnectionError):
    """A server cannot be reached, or broke off. The message never quotes traffic."""

    def __init__(self, error: Exception, was_sent: bool) -> None:
        super().__init__(reason(error))
        self.was_sent = was_sent


class Connection(Socket):
    # These are the socket's own, until TLS takes their place.
    _read: Read
    write: Write

    def __init__(self, route: Route) -> None:
        super().__init__()
        self.route = route
        self.tls: TlsStream | None = None
        # What the server sent right behind a head. The next read gets it.
        self.put_back = b""

    @property
    def is_quiet(self) -> bool:
        """An idle connection on which the server has said anything, such as goodbye, is of no more use."""
        if self.put_back or (self.tls and self.tls.has_ended):
            return False
        return self._inbox.is_quiet and not self.transport.get_write_buffer_size()

    def is_readable(self) -> bool:
        """Ask the kernel, which knows of a goodbye before a busy event loop does."""
        poll = select.poll()
        poll.register(self.transport.get_extra_info("socket"), select.POLLIN)
        return bool(poll.poll(0))

    async def start_tls(self, context: ssl.SSLContext, server_name: str) -> None:
        # What came before the handshake is a proxy's, and must never pass for something that the server said.
        self.put_back = b""
        self.tls = TlsStream(self._read, self.write, context, server_name)
        self._read, self.write = self.tls.read, self.tls.write
        await self.tls.shake_hands()

    async def read(self) -> bytes:
        """Wait for some bytes. At the end there are none."""
        data, self.put_back = self.put_back, b""
        return data or await self._read()

    async def send(self, data: bytes) -> None:
        self.write(data)
        await self.drain()

    async def finish_sending(self) -> None:
        # Closing drops what has not been sent, so this waits for the last byte.
        self.transport.set_write_buffer_limits(0)
        await self.drain()
        self.transport.write_eof()

    def close(self) -> None:
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._inbox = Inbox(self.transport)
        self._read, self.write = self._inbox.read, self.transport.write

    def received(self, data: bytes) -> None:
        self._inbox.put(data)

    def eof_received(self) -> bool:
        """Only a tunnel stays open for sending."""
        self._inbox.end()
        if not self.route.is_tunnel:
            self.close()
        return True

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._inbox.end(error)
