"""A script's traffic to other hosts, on the embedded proxy listener. It is passed on untouched and never decrypted."""

import logging
import math
import time
from dataclasses import dataclass, field

from mitmproxy import http, tcp
from mitmproxy.connection import Client
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import RequestData, RequestEndOfMessage
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy
from mitmproxy.tls import TlsData

from kubeshim.api.status import failure
from kubeshim.catalog import UNREACHABLE
from kubeshim.errors import Refusal
from kubeshim.proxy.chaining import Address, CompanyProxy, host_and_port
from kubeshim.proxy.handshakes import dial_company_proxy
from kubeshim.proxy.layers import ApiLayer, ApiStream
from kubeshim.proxy.messages import FOR_THE_PROXY, whole_response
from kubeshim.proxy.routes import Routes

logger = logging.getLogger(__name__)

_TUNNEL = "kubeshim tunnel"
_DISTRUST_SECONDS = 60


@dataclass
class Admission:
    """What one proxy listener does with each destination."""

    routes: Routes
    serves_other_hosts: bool
    tunnels_real: bool
    # When a client last rejected kubeshim's certificate at a cluster's real address.
    _distrusted: dict[Address, float] = field(default_factory=dict)

    def is_for_the_addon(self, address: Address, is_tunnel: bool) -> bool:
        if not self.routes.apiservers_at(address):
            return False
        if not is_tunnel or self.routes.is_own(address) or not self.routes.apiservers_at(address)[0].cluster.tls:
            return True
        return not self.tunnels_real and time.monotonic() - self._distrusted.get(address, -math.inf) > _DISTRUST_SECONDS

    def distrusted_at(self, address: Address) -> None:
        """That client has a kubeconfig of its own. Unrepaired, its next attempt works as it would directly."""
        if self.routes.apiservers_at(address) and not self.routes.is_own(address):
            self._distrusted[address] = time.monotonic()
            logger.warning(
                "a client of %s does not use the generated kubeconfig, so for a minute such calls pass unrepaired",
                host_and_port(address),
            )

    def proxy_before(self, scheme: str, address: Address) -> CompanyProxy | None:
        """Return the way to a host that the addon leaves alone, or raise a Refusal."""
        if apiservers := self.routes.apiservers_at(address):
            return apiservers[0].proxy
        if self.routes.is_own(address):
            raise Refusal(UNREACHABLE, "this is the proxy listener: use it as HTTPS_PROXY, not as a server", 400)
        if not self.serves_other_hosts:
            raise Refusal(UNREACHABLE, "a listener beyond loopback serves the apiserver alone", 403)
        return self.routes.proxy_before(scheme, address)


class Bystanders:
    """An addon for one client connection. It comes before the main one, and takes what that would leave alone."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._proxy: CompanyProxy | None = None
        self._is_passing = False

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if self._takes(flow, is_tunnel=True):
            flow.metadata[_TUNNEL] = True
            flow.server_conn.via = self._proxy.via if self._proxy else None

    def tls_failed_client(self, data: TlsData) -> None:
        if data.context.server.address:
            self._admission.distrusted_at(data.context.server.address)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._takes(flow, is_tunnel=False):
            flow.request.stream = True
            for name in FOR_THE_PROXY:
                flow.request.headers.pop(name, None)
            if self._proxy:
                self._proxy.carry(flow)

    def proxy_for(self, client: Client) -> CompanyProxy | None:
        return self._proxy

    def tls_start_server(self, data: TlsData) -> None:
        if self._proxy:
            data.ssl_conn = dial_company_proxy(self._proxy.address[0])

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if self._proxy:
            self._proxy.greet(flow.request)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and self._is_passing:
            flow.response.stream = True

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """After an upgrade mitmproxy would keep every message."""
        del flow.messages[:-1]

    def _takes(self, flow: http.HTTPFlow, is_tunnel: bool) -> bool:
        address = flow.request.host, flow.request.port
        self._proxy, self._is_passing = None, False
        if flow.error or self._admission.is_for_the_addon(address, is_tunnel):
            return False
        try:
            self._proxy = self._admission.proxy_before("https" if is_tunnel else "http", address)
            if flow.request.scheme == "https":
                raise Refusal(UNREACHABLE, "https to another host needs a CONNECT tunnel", 400)
            self._is_passing = True
        except Refusal as refusal:
            flow.response = whole_response(failure(refusal.code, str(refusal)), flow.request)
        return self._is_passing


class _ProxyStream(ApiStream):
    def check_body_size(self, request: bool) -> CommandGenerator[bool]:
        if self.flow.response:
            # The request has been turned away, so nobody needs its body.
            self.request_body_buf.clear()
        return (yield from super().check_body_size(request))

    def handle_connect_regular(self) -> CommandGenerator[None]:
        """Open another host's tunnel at once: its server may be the first to speak."""
        if _TUNNEL not in self.flow.metadata:
            yield from super().handle_connect_regular()  # type: ignore[no-untyped-call]
            return
        server = self.context.server
        if server.via:
            self.child_layer = (HttpUpstreamProxy.make(self.context, True) / self._pipe())[0]
        elif error := (yield commands.OpenConnection(server)):
            where = host_and_port((self.flow.request.host, self.flow.request.port))
            self.flow.response = whole_response(failure(502, f"cannot reach {where}: {error}"), self.flow.request)
            self.flow.response.headers["Connection"] = "close"
        else:
            self.child_layer = self._pipe()
        yield from self.handle_connect_finish()  # type: ignore[no-untyped-call]

    def passthrough(self, event: events.Event) -> CommandGenerator[None]:
        """mitmproxy's own would close both directions when one ends."""
        if _TUNNEL not in self.flow.metadata:
            return super().passthrough(event)  # type: ignore[no-any-return]
        assert self.child_layer
        if isinstance(event, RequestData):
            event = events.DataReceived(self.context.client, event.data)
        elif isinstance(event, RequestEndOfMessage):
            event = events.ConnectionClosed(self.context.client)
        return self.child_layer.handle_event(event)

    def _pipe(self) -> layers.TCPLayer:
        return layers.TCPLayer(self.context, ignore=True)


class ProxyLayer(ApiLayer):
    stream_class = _ProxyStream
