"""The embedded server: mitmproxy's protocol layers and the addon, behind listeners of kubeshim's own.

There is no Master, no confdir and no other addon, so nothing of a user's mitmproxy set-up applies.
"""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Mapping
from functools import partial

from mitmproxy.tls import TlsData

from kubeshim.errors import UserError
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.kubeconfig.proxies import is_loopback
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.addon import Kubeshim
from kubeshim.proxy.connections import Connections
from kubeshim.proxy.internals.layers import HandlerFor
from kubeshim.proxy.internals.session import Session
from kubeshim.proxy.other_hosts import ProxyListener
from kubeshim.upstream.routes import Apiserver, Routes
from kubeshim.upstream.sockets import host_and_port, reason

logger = logging.getLogger(__name__)

_BACKLOG = 4096
_POLL_SECONDS = 0.02
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


class Server:
    def __init__(
        self, pipeline: Pipeline, authority: CertificateAuthority, environ: Mapping[str, str] = os.environ
    ) -> None:
        """The proxy variables in `environ` apply to other hosts' traffic. A cluster brings its own proxy."""
        self._authority = authority
        self._routes = Routes(environ)
        self._addon = Kubeshim(pipeline, self._routes, self._leaf_for)
        self._connections = Connections()
        self._listeners: dict[socket.socket, asyncio.Task[None]] = {}

    @property
    def accepting(self) -> bool:
        return bool(self._listeners)

    async def listen(self, cluster: Cluster, host: str = "127.0.0.1", port: int = 0) -> int:
        """Open the TLS endpoint of one cluster, and return its port."""
        apiserver = Apiserver(cluster, self._routes)
        port = self._listen(host, port, apiserver=apiserver)
        if self._routes.is_own(cluster.address):
            raise UserError(f"the server of cluster {cluster.name!r}, {apiserver.authority}, is kubeshim itself")
        # A script's own route must not become the way to that address for others.
        if not cluster.secret_prefix:
            self._routes.add(apiserver)
        return port

    def update(self, old: Cluster, new: Cluster) -> None:
        """Let an endpoint keep its port when its cluster gets a new authority, say."""
        self._routes.update(old, new)

    def prefer(self, cluster: Cluster) -> None:
        self._routes.prefer(cluster)

    async def listen_as_proxy(self, host: str = "127.0.0.1", port: int = 0, tunnel_real: bool = False) -> int:
        """Open an HTTP proxy for all the clusters, and return its port.

        `tunnel_real` is for when no client can trust kubeshim's authority at a cluster's real address.
        """
        listener = ProxyListener(self._addon, serves_other_hosts=is_loopback(host), tunnels_real=tunnel_real)
        return self._listen(host, port, as_proxy=listener.handler_for)

    async def stop(self, grace: float = 0.0) -> None:
        """Stop accepting, and give the requests in flight `grace` seconds to finish."""
        while self._listeners:
            listener, accepting = self._listeners.popitem()
            accepting.cancel()
            await asyncio.wait([accepting])
            listener.close()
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
        self._addon.pool.close_idle()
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

    def _listen(
        self, host: str, port: int, apiserver: Apiserver | None = None, as_proxy: HandlerFor | None = None
    ) -> int:
        try:
            # One socket, also for a name with several addresses: each would get a free port of its own.
            family, *_, place = min(socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM))
            listener = socket.create_server(place, family=family, backlog=_BACKLOG, dualstack_ipv6=place[0] == "::")
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot listen on {host_and_port((host, port))}: {reason(error)}") from error
        listener.setblocking(False)
        address = listener.getsockname()[:2]
        self._routes.add_listener(address, apiserver)
        new_session = partial(Session, (self, self._addon, *self._addon.addons), self._connections, as_proxy)
        self._listeners[listener] = asyncio.create_task(self._connections.accept(listener, new_session))
        return int(address[1])

    def _leaf_for(self, data: TlsData) -> KeyPair:
        assert data.context.server.address
        return self._authority.leaf(_LOOPBACK | {data.context.server.address[0], data.conn.sni or "localhost"})

    async def _let_sessions_leave(self) -> None:
        # Closing a socket takes a few turns of the loop. A timer would add to the length of every run.
        for _ in range(4):
            await asyncio.sleep(0)
        if self._connections.sessions:
            await asyncio.sleep(_POLL_SECONDS)
