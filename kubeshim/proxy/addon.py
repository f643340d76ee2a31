"""The path of one request, top to bottom. Flows to any host but an apiserver are left alone."""

import re
from collections.abc import Callable

from mitmproxy import http
from mitmproxy.connection import Client
from mitmproxy.net.http.http1 import expected_http_body_size
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import NextLayer

from kubeshim.api.documents import MAX_OBJECT_BYTES, MAX_REQUEST_BYTES, object_too_large
from kubeshim.api.http import Response
from kubeshim.catalog import LIMIT
from kubeshim.errors import Refusal
from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.bodies import whole_body
from kubeshim.proxy.chaining import CompanyProxy
from kubeshim.proxy.handshakes import Handshakes
from kubeshim.proxy.identity import Identity
from kubeshim.proxy.layers import ON_API_LAYER, api_layers
from kubeshim.proxy.messages import headers_of
from kubeshim.proxy.refusals import request_too_large, unreachable
from kubeshim.proxy.relay import Relays, Stage
from kubeshim.proxy.routes import Apiserver, Routes

_TLS_HANDSHAKE = b"\x16"


class Kubeshim:
    def __init__(self, pipeline: Pipeline, routes: Routes, leaf_for: Callable[[Context], KeyPair]) -> None:
        self.routes = routes
        self.relays = Relays(pipeline)
        self.handshakes = Handshakes(routes, self.relays, leaf_for)
        self.addons = [self.handshakes]

    def next_layer(self, data: NextLayer) -> None:
        """A connection or a tunnel has begun. Take it if it leads to an apiserver."""
        address = data.context.server.address if data.context.client.transport_protocol == "tcp" else None
        if not data.layer and address and (apiservers := self.routes.apiservers_at(address)):
            is_tls_only = self.routes.is_own(address) and apiservers[0].cluster.tls
            tls = is_tls_only or data.data_client().startswith(_TLS_HANDSHAKE)
            data.layer = api_layers(data.context, tls, self.relays)

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        """Find the cluster and the caller. Unless the repairs need the body, run them now and let it stream."""
        if not flow.metadata.pop(ON_API_LAYER, False) or flow.response or not (identity := self._identify(flow)):
            return
        relay = self.relays.open(flow, identity, self._prefix_in(flow.request, identity.apiserver))
        if not relay.reads_body:
            await relay.start()
        elif (expected_http_body_size(flow.request) or 0) > MAX_REQUEST_BYTES:
            relay.refuse(request_too_large())
        flow.request.stream = relay.stage is Stage.FORWARDED

    async def request(self, flow: http.HTTPFlow) -> None:
        """The body is here: run the repairs."""
        relay = self.relays.of(flow)
        if not relay or relay.stage is not Stage.NEW:
            return
        try:
            body = _body_of(flow.request, MAX_REQUEST_BYTES, request_too_large)
        except Refusal as refusal:
            if refusal.repair == LIMIT:
                relay.refuse(refusal)
                return
            # It is not what its header says, and that is for the server to judge.
            body = flow.request.raw_content or b""
        await relay.start(body)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        """On the way to the apiserver lies a company proxy."""
        if proxy := self.proxy_for(flow.client_conn):
            proxy.greet(flow.request)

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        """A success streams, unless a repair needs all of it at once."""
        relay = self.relays.of(flow)
        if not relay or not flow.response or relay.stage is not Stage.FORWARDED:
            return
        code = flow.response.status_code
        if code == 101 or (200 <= code < 300 and not relay.wants_whole):
            await relay.resume(Response(code=code, headers=headers_of(flow.response.headers.fields), streaming=True))
        elif (expected_http_body_size(flow.request, flow.response) or 0) > MAX_OBJECT_BYTES:
            await relay.resume(object_too_large())

    async def response(self, flow: http.HTTPFlow) -> None:
        """All of the answer has arrived. If it did not stream, the repairs get it now."""
        relay = self.relays.of(flow)
        if not relay or not flow.response:
            return
        if relay.stage is Stage.FORWARDED:
            await relay.resume(_outcome_of(flow.response))
        if flow.response.status_code == 101:
            # From here on the bytes are a container's, and the exchange lasts as long as the connection.
            flow.websocket = None
        elif relay.stage is Stage.ANSWERED:
            self.relays.close(flow.client_conn)

    async def error(self, flow: http.HTTPFlow) -> None:
        """Give the client a Status if it has had no answer yet. An answer that has begun stays cut short."""
        relay = self.relays.of(flow)
        if not relay or not flow.error:
            return
        cause = _cause_of(flow.error.msg)
        if not flow.client_conn.connected:
            self.relays.close(flow.client_conn, "the client disconnected")
        elif relay.stage is Stage.NEW and relay.failure:
            relay.refuse(relay.failure)
        elif relay.stage is Stage.FORWARDED and flow.killable:
            was_sent = flow.server_conn.timestamp_start is not None
            await relay.resume(relay.failure or unreachable(relay.identity.apiserver, cause, was_sent))
        elif not (relay.stage is Stage.HANGING_UP and relay.body and relay.body.is_between_events):
            self.relays.close(flow.client_conn, f"the answer was cut short: {cause}")

    def client_disconnected(self, client: Client) -> None:
        relay = self.relays.of_client(client)
        if relay and relay.stage is not Stage.REPAIRING:
            is_upgraded = relay.flow.response is not None and relay.flow.response.status_code == 101
            self.relays.close(client, "" if is_upgraded else "the client disconnected")

    def proxy_for(self, client: Client) -> CompanyProxy | None:
        relay = self.relays.of_client(client)
        return relay.identity.apiserver.proxy if relay else None

    def _identify(self, flow: http.HTTPFlow) -> Identity | None:
        request, client = flow.request, flow.client_conn
        address = request.host, request.port
        apiservers = self.routes.apiservers_at(address)
        if not self.routes.is_own(address):
            # Several clusters can share one address. The path decides, and then the name in the handshake.
            apiservers = [each if each.holds(request.path) else each.root for each in apiservers]
            apiservers.sort(key=lambda each: (-len(each.prefix), each.tls_name != (client.sni or request.host)))
        return Identity.of(apiservers[0], self.handshakes.proved_by(client)) if apiservers else None

    def _prefix_in(self, request: http.Request, apiserver: Apiserver) -> str:
        """kubeshim's endpoint has the API at its root, but `kubectl get --raw` may still spell the prefix out."""
        is_bare = request.path.startswith(("/api/v1", "/apis/")) and self.routes.is_own((request.host, request.port))
        return apiserver.prefix if apiserver.holds(request.path) and not is_bare else ""


def _body_of(message: http.Message, limit: int, too_large: Callable[[], Refusal]) -> bytes:
    return whole_body(message.raw_content or b"", message.headers.get("Content-Encoding", ""), limit, too_large)


def _outcome_of(message: http.Response) -> Response | Refusal:
    try:
        body = _body_of(message, MAX_OBJECT_BYTES, object_too_large)
    except Refusal as refusal:
        return refusal
    return Response(code=message.status_code, headers=headers_of(message.headers.fields), body=body)


def _cause_of(message: str) -> str:
    """mitmproxy quotes the bytes that it could not parse, and those may be secret."""
    return re.split(r"b['\"]", message, maxsplit=1)[0].removesuffix("bytearray(").rstrip(": ")
