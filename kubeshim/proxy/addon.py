"""The mitmproxy addon. It takes the requests that are for an apiserver, and leaves all others alone."""

from collections.abc import Callable
from functools import partial
from hmac import compare_digest

from mitmproxy import http
from mitmproxy.tls import TlsData

from kubeshim.errors import IDENTITY, Refusal
from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.budget import Budget
from kubeshim.proxy.handshakes import Handshakes
from kubeshim.proxy.internals.downstream import Downstream, Handler
from kubeshim.proxy.internals.layers import NextLayer, api_layers
from kubeshim.proxy.local_users import as_lent_to
from kubeshim.proxy.relay import Relay
from kubeshim.upstream.client import ApiserverClient
from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.identity import Identity
from kubeshim.upstream.pool import Pool
from kubeshim.upstream.routes import Apiserver, Routes

_TLS_HANDSHAKE = b"\x16"


class Kubeshim:
    def __init__(self, pipeline: Pipeline, routes: Routes, leaf_for: Callable[[TlsData], KeyPair]) -> None:
        self.pipeline = pipeline
        self.routes = routes
        self.pool = Pool()
        self.relays: set[Relay] = set()
        self._budget = Budget()
        self._handshakes = Handshakes(routes, leaf_for)
        self.addons = [self._handshakes]

    def next_layer(self, data: NextLayer) -> None:
        """A connection or a tunnel has begun. Take it if it leads to an apiserver."""
        address = data.context.server.address
        if data.layer or not address or data.context.client.transport_protocol != "tcp":
            return
        if apiservers := self.routes.apiservers_at(address):
            is_tls_only = self.routes.is_own(address) and apiservers[0].cluster.tls
            tls = is_tls_only or data.data_client().startswith(_TLS_HANDSHAKE)
            data.layer = api_layers(data.context, tls, self.handler_for)

    def handler_for(self, flow: http.HTTPFlow) -> Handler | None:
        """A request's head has arrived. Return what answers it, or None to leave it to mitmproxy."""
        request = flow.request
        address = request.host, request.port
        apiservers = self.routes.apiservers_at(address)
        if not apiservers or request.method == "CONNECT":
            return None
        if not self.routes.is_own(address):
            # Several clusters can share one address. The path decides, and then the name in the handshake.
            apiservers = [each if each.holds(request.path) else each.root for each in apiservers]
            tls_name = flow.client_conn.sni or request.host
            apiservers.sort(key=lambda each: (-len(each.prefix), each.tls_name != tls_name))
        # A flow that is replayed, or copied as a command, must not take its token to an http:// address.
        request.data.scheme = apiservers[0].cluster.scheme.encode()
        return partial(self._relay, apiservers[0])

    async def _relay(self, apiserver: Apiserver, client: Downstream) -> None:
        flow = client.flow
        identity = Identity.of(apiserver, self._handshakes.proved_by(flow.client_conn))
        upstream = ApiserverClient(self.pool, identity, self._proxy_for(apiserver, client))
        relay = Relay(client, self.pipeline, upstream, self._prefix_in(flow.request, apiserver), self._budget)
        self.relays.add(relay)
        try:
            await relay.run()
        finally:
            self.relays.remove(relay)

    def _proxy_for(self, apiserver: Apiserver, client: Downstream) -> CompanyProxy | None:
        """Return the proxy before the apiserver, or raise a Refusal if this caller may not take that route."""
        secret = apiserver.cluster.secret_prefix
        if not secret:
            return client.host.upstream_proxy or as_lent_to(client.flow.client_conn, apiserver.proxy)
        if not compare_digest(client.flow.request.data.path[: len(secret) + 1], f"{secret}/".encode()):
            raise Refusal(IDENTITY, "this port is for one script, which the import hook has sent here", 403)
        return apiserver.proxy

    def _prefix_in(self, request: http.Request, apiserver: Apiserver) -> str:
        """kubeshim's endpoint has the API at its root, but `kubectl get --raw` may still spell the prefix out."""
        if apiserver.cluster.secret_prefix:
            return apiserver.cluster.secret_prefix
        if not apiserver.prefix or not apiserver.holds(request.path):
            return ""
        if request.path.startswith(("/api/v1", "/apis/")) and self.routes.is_own((request.host, request.port)):
            return ""
        return apiserver.prefix
