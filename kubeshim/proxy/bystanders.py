"""A script's traffic to other hosts, on the embedded proxy listener. It is passed on untouched and never decrypted."""

from mitmproxy import http, tcp
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import RequestData, RequestEndOfMessage
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy
from mitmproxy.tls import TlsData

from kubeshim.catalog import UNREACHABLE
from kubeshim.errors import Refusal
from kubeshim.kube.status import failure
from kubeshim.proxy.chaining import CompanyProxy, host_and_port
from kubeshim.proxy.handshakes import dial_company_proxy
from kubeshim.proxy.layers import ApiLayer, ApiStream
from kubeshim.proxy.messages import FOR_THE_PROXY, whole_response
from kubeshim.proxy.routes import Routes

_TUNNEL = "kubeshim tunnel"


class Bystanders:
    """An addon for one client connection. It comes before the main one, and takes what that would leave alone."""

    def __init__(self, routes: Routes, are_welcome: bool) -> None:
        self._routes = routes
        self._are_welcome = are_welcome
        self._proxy: CompanyProxy | None = None
        self._is_for_apiserver = False

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if self._admits(flow, "https"):
            flow.metadata[_TUNNEL] = True
            flow.server_conn.via = (self._proxy.scheme, self._proxy.address) if self._proxy else None

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._admits(flow, flow.request.scheme):
            flow.request.stream = True
            for name in FOR_THE_PROXY:
                flow.request.headers.pop(name, None)
            if self._proxy:
                self._proxy.carry(flow)

    def tls_start_server(self, data: TlsData) -> None:
        if self._proxy:
            data.ssl_conn = dial_company_proxy(self._proxy.address[0])

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if self._proxy:
            self._proxy.greet(flow.request)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and flow.request.stream and not self._is_for_apiserver:
            flow.response.stream = True

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """After an upgrade mitmproxy would keep every message."""
        del flow.messages[:-1]

    def _admits(self, flow: http.HTTPFlow, scheme: str) -> bool:
        address = flow.request.host, flow.request.port
        self._proxy = None
        self._is_for_apiserver = bool(self._routes.apiservers_at(address))
        if flow.error or self._is_for_apiserver:
            return False
        try:
            if self._routes.is_own(address):
                raise Refusal(UNREACHABLE, "this is the proxy listener: use it as HTTPS_PROXY, not as a server", 400)
            if not self._are_welcome:
                raise Refusal(UNREACHABLE, "a listener beyond loopback serves the apiserver alone", 403)
            if flow.request.scheme == "https":
                raise Refusal(UNREACHABLE, "https to another host needs a CONNECT tunnel", 400)
            self._proxy = self._routes.proxy_before(scheme, address)
        except Refusal as refusal:
            flow.response = whole_response(failure(refusal.code, str(refusal)), flow.request)
        return not flow.response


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
