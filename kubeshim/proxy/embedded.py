"""mitmproxy's protocol layers and the addon, run on the connections of kubeshim's own listeners.

There is no Master, no confdir and no other addon, so nothing of a user's mitmproxy set-up applies.
"""

import asyncio
import logging
import socket
import time
from functools import partial

from mitmproxy.tls import TlsData

from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.kubeconfig.proxies import is_loopback
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.addon import Kubeshim
from kubeshim.proxy.connections import Connections
from kubeshim.proxy.internals.session import Session
from kubeshim.proxy.other_hosts import ProxyListener
from kubeshim.upstream.routes import Routes
from kubeshim.upstream.sockets import host_and_port

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


class Embedded:
    def __init__(self, pipeline: Pipeline, authority: CertificateAuthority, routes: Routes) -> None:
        self._authority = authority
        self._routes = routes
        self._addon = Kubeshim(pipeline, routes, self._leaf_for)
        self._connections = Connections()

    async def serve(self, listener: socket.socket, is_proxy: bool, tunnel_real: bool) -> None:
        as_proxy = None
        if is_proxy:
            as_proxy = ProxyListener(self._addon, is_loopback(listener.getsockname()[0]), tunnel_real).handler_for
        addons = self, self._addon, *self._addon.addons
        await self._connections.accept(listener, partial(Session, addons, self._connections.changed, as_proxy))

    async def drain(self, grace: float) -> None:
        """Give the requests in flight `grace` seconds to finish, and close every connection."""
        deadline = time.time() + grace
        while self._connections.sessions and time.time() < deadline:
            self._connections.close_idle()
            for relay in self._addon.relays:
                relay.end_watch_that_outlasts(deadline)
            await self._let_sessions_leave()
        while self._connections.sessions:
            for session in self._connections.sessions:
                session.transport.abort()
            await self._let_sessions_leave()
        self._addon.pool.close()
        await self._let_sessions_leave()

    def tls_failed_client(self, data: TlsData) -> None:
        """A mitmproxy hook. Tunnelling such a client would switch the repairs off for others at that address."""
        address = data.context.server.address
        if address and not self._routes.is_own(address):
            logger.warning(
                "a client of %s does not trust kubeshim, so it does not use the generated kubeconfig; give it the "
                "KUBECONFIG that kubeshim exports, or put that host in its NO_PROXY",
                host_and_port(address),
            )

    def _leaf_for(self, data: TlsData) -> KeyPair:
        assert data.context.server.address
        return self._authority.leaf(_LOOPBACK | {data.context.server.address[0], data.conn.sni or "localhost"})

    async def _let_sessions_leave(self) -> None:
        # Closing a socket takes a few turns of the loop. A timer would add to the length of every run.
        for _ in range(4):
            await asyncio.sleep(0)
        if self._connections.sessions:
            await asyncio.sleep(_POLL_SECONDS)
