"""The ports of the proxy and of each cluster, which stay the same through a reload and a restart."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.document import NamedEntry
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.proxy.server import Server

ANY_PORT = ListenAddress()


class Endpoints:
    def __init__(self, server: Server, ports: dict[str, int]) -> None:
        """`ports` has each listener's port from before a restart, by key. It is kept up to date."""
        self._server = server
        self._ports = ports
        self._opened: dict[str, tuple[Cluster, str]] = {}

    def clusters_by_url(self) -> dict[str, Cluster]:
        return {url: cluster for cluster, url in self._opened.values()}

    async def open_proxy(self, wanted: ListenAddress, tunnel_real: bool) -> str:
        address = await self._bind("proxy", partial(self._server.listen_as_proxy, tunnel_real=tunnel_real), wanted)
        return address.url("http")

    async def open(self, clusters: Mapping[NamedEntry, Cluster], first: ListenAddress) -> dict[NamedEntry, str]:
        """Return the URL of each cluster's endpoint, which is opened if need be."""
        urls = {}
        repeats: Counter[str] = Counter()
        wanted = first
        for entry, cluster in clusters.items():
            # With this key an endpoint outlasts a change of CA, but never leads to another server.
            key = f"{cluster.name} {cluster.server}"
            repeats[key] += 1
            if repeats[key] > 1:
                key += f" {repeats[key]}"
            urls[entry] = await self._url_of(key, cluster, wanted)
            wanted = ANY_PORT
        return urls

    async def _url_of(self, key: str, cluster: Cluster, wanted: ListenAddress) -> str:
        if key in self._opened:
            known, url = self._opened[key]
            if known != cluster:
                self._server.routes.update(known, cluster)
        else:
            address = await self._bind(key, partial(self._server.listen, cluster), wanted)
            # kubectl sends its credentials, or asks for some, only where the scheme is https.
            url = address.url(cluster.scheme)
        self._opened[key] = cluster, url
        return url

    async def _bind(
        self, key: str, listen: Callable[[str, int], Awaitable[int]], wanted: ListenAddress
    ) -> ListenAddress:
        """Where any port will do, try the one from before a restart: running clients still point at it."""
        if not wanted.port and key in self._ports:
            with suppress(UserError):
                return ListenAddress(wanted.host, await listen(wanted.host, self._ports[key]))
        self._ports[key] = await listen(*wanted)
        return ListenAddress(wanted.host, self._ports[key])
