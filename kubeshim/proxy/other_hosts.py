"""The embedded HTTP proxy. A script's traffic to other hosts is passed on untouched, and never decrypted."""

from contextlib import closing
from dataclasses import dataclass

from mitmproxy import http
from msgspec.structs import replace

from kubeshim.api.http import Headers, Response
from kubeshim.errors import UNREACHABLE, Refusal
from kubeshim.proxy import delivery, messages
from kubeshim.proxy.addon import Kubeshim
from kubeshim.proxy.internals.downstream import Downstream, Handler
from kubeshim.proxy.local_users import as_lent_to
from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.connection import Route, UpstreamError
from kubeshim.upstream.pool import connect
from kubeshim.upstream.sockets import HostPort, host_and_port


@dataclass(frozen=True)
class ProxyListener:
    """What one listener does with each destination."""

    addon: Kubeshim
    serves_other_hosts: bool
    # Whether TLS to a cluster's real address is tunnelled, because no client can trust kubeshim's authority there.
    tunnels_real: bool

    def handler_for(self, flow: http.HTTPFlow) -> Handler | None:
        routes, address = self.addon.routes, (flow.request.host, flow.request.port)
        apiservers = routes.apiservers_at(address)
        if not apiservers:
            return self._pass_on
        is_real_tls = flow.request.method == "CONNECT" and not routes.is_own(address) and apiservers[0].cluster.tls
        if is_real_tls and self.tunnels_real:
            return self._pass_on
        return self.addon.handler_for(flow)

    async def _pass_on(self, client: Downstream) -> None:
        request, connection = client.flow.request, client.flow.client_conn
        address = request.host, request.port
        route = Route(address, as_lent_to(connection, self._proxy_before(request, address)))
        try:
            if request.method == "CONNECT":
                with closing(await connect(route._replace(is_tunnel=True))) as server:
                    await delivery.tunnel(client, 200, Headers(), server)
            else:
                # Some logins, such as NTLM, belong to the connection.
                await self._forward(client, route._replace(client_id=connection.id))
        except UpstreamError as error:
            raise Refusal(UNREACHABLE, f"cannot reach {host_and_port(address)}: {error}", 502) from None

    async def _forward(self, client: Downstream, route: Route) -> None:
        request = messages.request_of(client.flow.request)
        if client.has_body:
            request = replace(request, stream=client.body())
        host = request.headers.get("Host") or host_and_port(route.address)
        with closing(await self.addon.pool.send(route, host, request.location, request)) as answer:
            if answer.code == 101:
                await delivery.tunnel(client, 101, answer.headers, answer.connection)
            else:
                await delivery.Stream(client, Response(code=answer.code, headers=answer.headers, stream=answer)).send()

    def _proxy_before(self, request: http.Request, address: HostPort) -> CompanyProxy | None:
        routes = self.addon.routes
        if apiservers := routes.apiservers_at(address):
            return apiservers[0].proxy
        if routes.is_own(address):
            raise Refusal(UNREACHABLE, "this is the proxy listener: use it as HTTPS_PROXY, not as a server", 400)
        if not self.serves_other_hosts:
            raise Refusal(UNREACHABLE, "a listener beyond loopback serves the apiserver alone", 403)
        if request.scheme == "https":
            raise Refusal(UNREACHABLE, "https to another host needs a CONNECT tunnel", 400)
        return routes.proxy_before("https" if request.method == "CONNECT" else "http", address)
