"""Opening a connection to a server, directly or through a company proxy."""

import asyncio
import ssl
import time
from typing import NamedTuple

from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.http1 import ResponseReader, request_head
from kubeshim.upstream.sockets import HostPort, Inbox, Socket, host_and_port, reason
from kubeshim.upstream.tls import ByteStream, TlsStream, company_proxy_context

CONNECT_SECONDS = 10


class Route(NamedTuple):
    """All that a server can tell a connection by. Connections are shared only between equal routes."""

    address: HostPort
    proxy: CompanyProxy | None = None
    # It holds the client certificate, so each identity has its own.
    tls: ssl.SSLContext | None = None
    tls_name: str = ""
    # Set where connections must not pass from one client to another.
    client_id: str = ""

    @property
    def asks_the_proxy(self) -> bool:
        """Plain HTTP goes to an HTTP proxy as a request. It needs no tunnel, and many proxies would refuse it one."""
        return self.proxy is not None and not self.proxy.is_socks and self.tls is None


class UpstreamError(ConnectionError):
    """A server cannot be reached, or broke off. The message never quotes traffic."""

    def __init__(self, error: Exception, was_sent: bool) -> None:
        super().__init__(_cause_of(error))
        self.was_sent = was_sent


class _ServerSocket(Socket):
    is_idle = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.inbox = Inbox(self.transport)

    def received(self, data: bytes) -> None:
        self.inbox.put(data)

    def eof_received(self) -> bool:
        self.inbox.end()
        return not self.is_idle

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self.inbox.end(error)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    async def read(self) -> bytes:
        return await self.inbox.read()


class Connection:
    def __init__(self, route: Route, socket: _ServerSocket) -> None:
        self.route = route
        self._socket = socket
        self.stream: ByteStream = socket
        # What the server sent right behind the head that turned this connection into a tunnel.
        self.early_data = b""
        self.idle_since = time.monotonic()

    @property
    def is_quiet(self) -> bool:
        """An idle connection on which the server has said anything, such as goodbye, is of no more use."""
        return self._socket.inbox.is_quiet and not self._socket.transport.get_write_buffer_size()

    async def send(self, data: bytes) -> None:
        self.stream.write(data)
        await self._socket.drain()

    async def read(self) -> bytes:
        """Wait for some bytes of a tunnel. At the end there are none."""
        data, self.early_data = self.early_data, b""
        return data or await self.stream.read()

    def set_idle(self, is_idle: bool) -> None:
        self._socket.is_idle = is_idle
        self.idle_since = time.monotonic()

    async def finish_sending(self) -> None:
        # Closing drops what has not been sent, so this waits for the last byte.
        self._socket.transport.set_write_buffer_limits(0)
        await self._socket.drain()
        self._socket.transport.write_eof()

    def close(self) -> None:
        self._socket.transport.abort()


async def connect(route: Route, as_tunnel: bool = False) -> Connection:
    """With `as_tunnel`, the connection leads to the server itself even where it is not for TLS."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            connection = Connection(route, await _open_socket(route))
            try:
                await _prepare(connection, route, as_tunnel)
            except BaseException:
                connection.close()
                raise
    except (OSError, ValueError) as error:
        raise UpstreamError(error, was_sent=False) from None
    return connection


async def _open_socket(route: Route) -> _ServerSocket:
    loop, proxy = asyncio.get_running_loop(), route.proxy
    if proxy and proxy.is_socks:
        _, socket = await loop.create_connection(_ServerSocket, sock=await proxy.socks_to(route.address))
    else:
        _, socket = await loop.create_connection(_ServerSocket, *(proxy or route).address)
    return socket


async def _prepare(connection: Connection, route: Route, as_tunnel: bool) -> None:
    proxy = route.proxy
    if proxy and proxy.scheme == "https":
        await _start_tls(connection, company_proxy_context(), proxy.address[0])
    if proxy and not proxy.is_socks and (route.tls or as_tunnel):
        target = host_and_port(route.address)
        await connection.send(request_head("CONNECT", target, {"Host": target, **proxy.login_headers}.items()))
        response = ResponseReader(connection.stream)
        await response.read_head("CONNECT")
        if not 200 <= response.code < 300:
            raise ConnectionError(f"the proxy answered {response.code}")
        connection.early_data = response.unparsed
    if route.tls:
        await _start_tls(connection, route.tls, route.tls_name)


async def _start_tls(connection: Connection, context: ssl.SSLContext, server_name: str) -> None:
    stream = connection.stream = TlsStream(connection.stream, context, server_name)
    await stream.shake_hands()


def _cause_of(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason}"
    if isinstance(error, TimeoutError) and not error.errno:
        return f"no answer within {CONNECT_SECONDS} seconds"
    return reason(error)
