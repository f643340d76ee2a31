"""Which apiserver a client means, and which way leads there."""

import math
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from urllib.parse import urlsplit

from kubeshim.api.discovery import Discovery
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.proxies import proxy_for
from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.sockets import HostPort

_EVERY_INTERFACE = ("0.0.0.0", "::")
_DISTANT_SECONDS = 0.015


class Apiserver:
    """A cluster, and what all of its callers share."""

    def __init__(self, cluster: Cluster, routes: Routes) -> None:
        self._routes = routes
        self._quickest_round_trip = math.inf
        self.cluster = cluster
        self.discovery = Discovery()
        self.address = cluster.address
        self.prefix = cluster.prefix
        self.tls_name = cluster.tls_server_name or self.address[0]
        self.authority = urlsplit(cluster.server).netloc.rpartition("@")[2]

    @property
    def is_distant(self) -> bool:
        """Load slows some round trips to a near server. Distance slows even the quickest."""
        return not self.cluster.disable_compression and _DISTANT_SECONDS < self._quickest_round_trip < math.inf

    def saw_round_trip(self, seconds: float) -> None:
        self._quickest_round_trip = min(self._quickest_round_trip, seconds)

    @cached_property
    def proxy(self) -> CompanyProxy | None:
        if proxy := self._routes.proxy_at(self.cluster.proxy_url):
            return proxy._replace(headers=self.cluster.proxy_headers)
        return None

    @cached_property
    def root(self) -> Apiserver:
        """The rest of a server that has this cluster below a prefix, such as Rancher's own API."""
        return Apiserver(replace(self.cluster, server=f"{self.cluster.scheme}://{self.authority}"), self._routes)

    def holds(self, path: str) -> bool:
        return path.startswith(self.prefix + "/")


class Routes:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = dict(environ)
        self._real: dict[HostPort, list[Apiserver]] = {}
        # kubeshim's own listeners, by port and then host. A proxy listener has no apiserver.
        self._own: dict[int, dict[str, Apiserver | None]] = {}

    def add(self, apiserver: Apiserver) -> None:
        # The newest comes first: a kubeconfig that was read again may have brought a new authority.
        self._real.setdefault(apiserver.address, []).insert(0, apiserver)

    def prefer(self, cluster: Cluster) -> None:
        """Let this be the one that its address means, where other clusters have the same."""
        self._real.get(cluster.address, []).sort(key=lambda each: each.cluster != cluster)

    def update(self, old: Cluster, new: Cluster) -> None:
        """Let an endpoint keep its port when its cluster gets a new authority, say."""
        successor = Apiserver(new, self)
        self._real[old.address] = [each for each in self._real[old.address] if each.cluster != old]
        self.add(successor)
        for hosts in self._own.values():
            hosts.update({host: successor for host, each in hosts.items() if each and each.cluster == old})

    def forget_apiservers(self) -> None:
        self._real.clear()

    def add_listener(self, address: HostPort, apiserver: Apiserver | None = None) -> None:
        self._own.setdefault(address[1], {})[address[0]] = apiserver

    def remove_listener(self, address: HostPort) -> None:
        del self._own[address[1]][address[0]]

    def apiservers_at(self, address: HostPort) -> list[Apiserver]:
        """An address may be a cluster's own, which several can share, or that of kubeshim's endpoint for one."""
        if endpoints := [apiserver for apiserver in self._listeners_at(address) if apiserver]:
            return endpoints
        return self._real.get((address[0].lower(), address[1]), [])

    def is_own(self, address: HostPort) -> bool:
        return bool(self._listeners_at(address))

    def proxy_before(self, scheme: str, address: HostPort) -> CompanyProxy | None:
        return self.proxy_at(proxy_for(scheme, *address, self._environ))

    def proxy_at(self, url: str) -> CompanyProxy | None:
        if not url:
            return None
        proxy = CompanyProxy.at(url)
        # A shell that has read `serve`'s variables hands them to the next `serve`.
        if self.is_own(proxy.address):
            return None
        return proxy

    def _listeners_at(self, address: HostPort) -> list[Apiserver | None]:
        host, port = address
        return [apiserver for bound, apiserver in self._own.get(port, {}).items() if _reaches(host, bound)]


@lru_cache(maxsize=256)
def _reaches(host: str, bound: str) -> bool:
    """Whether dialling a host reaches a listener that is bound to an IP address."""
    with suppress(OSError, UnicodeError):
        found = [(family, str(place[0])) for family, *_, place in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]
        if bound in _EVERY_INTERFACE:
            return _any_is_local(found)
        return any(ip == bound or ip in _EVERY_INTERFACE for _, ip in found)
    return False


def _any_is_local(addresses: Iterable[tuple[socket.AddressFamily, str]]) -> bool:
    for family, ip in addresses:
        with suppress(OSError), socket.socket(family) as probe:
            probe.bind((ip, 0))
            return True
    return False
