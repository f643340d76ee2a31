"""Sending one request, on a connection that an earlier request left open where there is one."""

import asyncio
import time
from collections.abc import Callable

from kubeshim.api.http import Headers, Request
from kubeshim.upstream.answer import Answer
from kubeshim.upstream.connection import Connection, Route, UpstreamError
from kubeshim.upstream.sockets import host_and_port
from kubeshim.upstream.tls import company_proxy_context

CONNECT_SECONDS = 10

# Load balancers commonly drop a connection that has been idle for a minute.
_IDLE_SECONDS = 40
_SWEEP_SECONDS = 10
_MOST_IDLE = 64


class Pool:
    def __init__(self) -> None:
        # Since when each has been idle, the longest first.
        self._idle: dict[Connection, float] = {}
        self._sweeper: asyncio.TimerHandle | None = None
        self._is_closed = False

    async def send(
        self,
        route: Route,
        host: str,
        location: str,
        request: Request,
        is_private: bool = False,
        prepare: Callable[[Request, Connection], Request] = lambda request, _: request,
    ) -> Answer:
        """Send a request, and wait for the head of its answer. Raises an UpstreamError.

        A request that `is_private` may end up talking to something behind the server, so it is never repeated and its
        connection is never used again. `prepare` sees the connection, and returns the request to send on it or raises.
        """
        is_private = is_private or "Upgrade" in request.headers
        keep = None if is_private else self._keep
        # An idle connection can die just as it is used again. A client would then repeat its read, and so does this.
        is_repeatable = request.is_read and not is_private and request.stream is None
        idle = self._take(route)
        while idle and not is_repeatable and idle.is_readable():
            idle.close()
            idle = self._take(route)
        while True:
            answer = Answer(idle or await connect(route), keep)
            try:
                await answer.ask(host, location, prepare(request, answer.connection))
                return answer
            except OSError as error:
                answer.close()
                if not (idle and is_repeatable) or answer.has_begun:
                    raise UpstreamError(error, was_sent=True) from None
                idle = None
            except BaseException:
                answer.close()
                raise

    def close(self) -> None:
        """Close the idle connections, and from now on every other as soon as its answer has ended."""
        self._is_closed = True
        for connection in list(self._idle):
            self._drop(connection)

    def _take(self, route: Route) -> Connection | None:
        for connection in reversed(self._idle):
            if connection.route == route and connection.is_quiet:
                del self._idle[connection]
                return connection
        return None

    def _keep(self, connection: Connection) -> None:
        if self._is_closed or not connection.is_quiet:
            connection.close()
            return
        self._idle[connection] = time.monotonic()
        if len(self._idle) > _MOST_IDLE:
            self._drop(next(iter(self._idle)))
        if not self._sweeper:
            self._sweep()

    def _sweep(self) -> None:
        """One timer serves all, since one for each connection would slow every small request."""
        for connection, idle_since in list(self._idle.items()):
            if time.monotonic() - idle_since >= _IDLE_SECONDS:
                self._drop(connection)
        self._sweeper = None
        if self._idle:
            self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _drop(self, connection: Connection) -> None:
        del self._idle[connection]
        connection.close()


async def connect(route: Route) -> Connection:
    connection = Connection(route)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await _open_socket(connection, route)
            try:
                await _shake_hands(connection, route)
            except BaseException:
                connection.close()
                raise
    except TimeoutError:
        raise UpstreamError(TimeoutError(f"no answer within {CONNECT_SECONDS} seconds"), was_sent=False) from None
    except (OSError, ValueError) as error:
        raise UpstreamError(error, was_sent=False) from None
    return connection


async def _open_socket(connection: Connection, route: Route) -> None:
    loop, proxy = asyncio.get_running_loop(), route.proxy
    if proxy and proxy.is_socks:
        await loop.create_connection(lambda: connection, sock=await proxy.socks_to(route.address))
    else:
        await loop.create_connection(lambda: connection, *(proxy or route).address)


async def _shake_hands(connection: Connection, route: Route) -> None:
    proxy = route.proxy
    if proxy and proxy.scheme == "https":
        await connection.start_tls(company_proxy_context(), proxy.address[0])
    if proxy and not proxy.is_socks and not route.asks_the_proxy:
        target, answer = host_and_port(route.address), Answer(connection)
        await answer.ask(target, target, Request(method="CONNECT", path="", headers=Headers(proxy.login_headers)))
        if not 200 <= answer.code < 300:
            raise ConnectionError(f"the proxy answered {answer.code}")
    if route.tls:
        await connection.start_tls(route.tls, route.tls_name)
