"""What kubeshim needs from a running mitmdump, mitmproxy or mitmweb, beyond hooks and options."""

import re

from cryptography import x509
from mitmproxy import ctx
from mitmproxy.connection import Client
from mitmproxy.proxy import events
from mitmproxy.proxy.layer import NextLayer
from mitmproxy.proxy.layers import ClientTLSLayer, modes
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode, UpstreamMode
from mitmproxy.tls import TlsData

from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.proxy.internals.downstream import HandlerFor
from kubeshim.proxy.internals.host import HOSTS, Host
from kubeshim.proxy.internals.layers import ApiLayer
from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.sockets import HostPort

_HTTP_1 = re.compile(rb"[A-Z]+ ")
_A_CENTURY = 100 * 365 * 24 * 3600


class StockHost(Host):
    """mitmproxy's own handler of one client connection."""

    has_other_addons = True

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._handler = ctx.master.addons.get("proxyserver").connections[client.id]
        self._writer = self._handler.transports[client].writer
        self._idle_seconds = self._handler.timeout_watchdog.timeout
        self.transport = getattr(self._writer, "transport", None)
        if isinstance(mode := client.proxy_mode, UpstreamMode):
            user, _, password = (ctx.options.upstream_auth or "").partition(":")
            self.upstream_proxy = CompanyProxy(mode.scheme, mode.address, user or None, password)

    def tasks_changed(self) -> None:
        self._handler.timeout_watchdog.timeout = self._idle_seconds
        if self.tasks:
            # mitmproxy would close a watch that has been quiet for ten minutes.
            self._handler.timeout_watchdog.timeout = _A_CENTURY

    async def inject(self, event: events.Event) -> None:
        await self._handler.server_event(event)

    async def drain(self) -> None:
        await self._writer.drain()


class StockHosts:
    """An addon that gives each client connection its host."""

    def next_layer(self, data: NextLayer) -> None:
        client = data.context.client
        if client.id not in HOSTS and client.connected and client.transport_protocol == "tcp":
            HOSTS[client.id] = StockHost(client)

    def client_disconnected(self, client: Client) -> None:
        if host := HOSTS.pop(client.id, None):
            host.cancel_tasks()


def take_undecided(data: NextLayer, handler_for: HandlerFor, takes_decrypted: bool) -> None:
    """Take an HTTP/1 connection on which any single request may turn out to be for an apiserver."""
    context = data.context
    if data.layer or not _HTTP_1.match(data.data_client()):
        return
    outer, is_http_1 = context.layers[-1], (context.client.alpn or b"http/1.1").startswith(b"http/1")
    if isinstance(outer, modes.HttpProxy):
        data.layer = ApiLayer(context, True, handler_for)
    elif takes_decrypted and isinstance(outer, ClientTLSLayer) and is_http_1 and context.server.address:
        data.layer = ApiLayer(context, False, handler_for)


def listen_addresses() -> list[HostPort]:
    return [address[:2] for address in ctx.master.addons.get("proxyserver").listen_addrs()]


def reverse_targets() -> list[tuple[str, HostPort]]:
    """Return the scheme and the address of each HTTP server that a reverse mode names."""
    reverse = [mode for mode in map(ProxyMode.parse, ctx.options.mode) if isinstance(mode, ReverseMode)]
    return [(mode.scheme, mode.address) for mode in reverse if mode.scheme in ("http", "https")]


def create_authority() -> None:
    """mitmproxy does so only after it has begun to listen: too late for an early client, and for a kubeconfig."""
    if (tls := ctx.master.addons.get("tlsconfig")).certstore is None:
        tls.running()


def leaf_for(data: TlsData) -> KeyPair:
    """Clients of a stock mitmproxy trust its authority, not kubeshim's."""
    entry = ctx.master.addons.get("tlsconfig").get_cert(data.context)
    chain = dict.fromkeys(link.to_pem() for link in (entry.cert, *entry.chain_certs))
    return KeyPair(tuple(x509.load_pem_x509_certificates(b"".join(chain))), entry.privatekey)
