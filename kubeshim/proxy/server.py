"""kubeshim's listeners. They open without mitmproxy, so that a command can start while that is being imported."""

import asyncio
import os
import socket
from collections.abc import Mapping

from kubeshim.errors import UserError
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.pipeline import Pipeline
from kubeshim.upstream.routes import Apiserver, Routes
from kubeshim.upstream.sockets import HostPort, host_and_port, reason
lazy from kubeshim.proxy.embedded import Embedded

_BACKLOG = 4096


class Server:
    def __init__(
        self, pipeline: Pipeline, authority: CertificateAuthority, environ: Mapping[str, str] = os.environ
    ) -> None:
        """The proxy variables in `environ` apply to other hosts' traffic. A cluster brings its own proxy."""
        self._pipeline = pipeline
        self._authority = authority
        self.routes = Routes(environ)
        self._embedded: Embedded | None = None
        self._listeners: dict[socket.socket, asyncio.Task[None]] = {}

    def load(self) -> Embedded:
        """Import mitmproxy. A listener does so too, as soon as the event loop gets its turn."""
        if self._embedded is None:
            self._embedded = Embedded(self._pipeline, self._authority, self.routes)
        return self._embedded

    @property
    def accepting(self) -> bool:
        return bool(self._listeners)

    async def listen(self, cluster: Cluster, host: str = "127.0.0.1", port: int = 0) -> int:
        """Open the TLS endpoint of one cluster, and return its port."""
        apiserver = Apiserver(cluster, self.routes)
        listener, address = _bind(host, port)
        self.routes.add_listener(address, apiserver)
        # This comes after binding, since the server may be the new listener itself.
        if self.routes.is_own(cluster.address):
            self.routes.remove_listener(address)
            listener.close()
            raise UserError(f"the server of cluster {cluster.name!r}, {apiserver.authority}, is kubeshim itself")
        # A script's own route must not become the way to that address for others.
        if not cluster.secret_prefix:
            self.routes.add(apiserver)
        self._listeners[listener] = asyncio.create_task(self._serve(listener))
        return address[1]

    async def listen_as_proxy(self, host: str = "127.0.0.1", port: int = 0, tunnel_real: bool = False) -> int:
        """Open an HTTP proxy for all the clusters, and return its port.

        `tunnel_real` is for when no client can trust kubeshim's authority at a cluster's real address.
        """
        listener, address = _bind(host, port)
        self.routes.add_listener(address)
        self._listeners[listener] = asyncio.create_task(self._serve(listener, True, tunnel_real))
        return address[1]

    async def stop(self, grace: float = 0.0) -> None:
        """Stop accepting, and give the requests in flight `grace` seconds to finish."""
        while self._listeners:
            listener, accepting = self._listeners.popitem()
            accepting.cancel()
            await asyncio.wait([accepting])
            listener.close()
        if self._embedded:
            await self._embedded.drain(grace)

    async def _serve(self, listener: socket.socket, is_proxy: bool = False, tunnel_real: bool = False) -> None:
        await self.load().serve(listener, is_proxy, tunnel_real)


def _bind(host: str, port: int) -> tuple[socket.socket, HostPort]:
    try:
        # One socket, also for a name with several addresses: each would get a free port of its own.
        family, *_, place = min(socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM))
        listener = socket.create_server(place, family=family, backlog=_BACKLOG, dualstack_ipv6=place[0] == "::")
    except (OSError, UnicodeError) as error:
        raise UserError(f"cannot listen on {host_and_port((host, port))}: {reason(error)}") from error
    listener.setblocking(False)
    return listener, listener.getsockname()[:2]
