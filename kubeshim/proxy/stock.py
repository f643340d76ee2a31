"""Setting the addon up inside mitmdump, mitmproxy and mitmweb."""

import asyncio
import logging
import os
import re
from dataclasses import replace
from pathlib import Path

from cryptography import x509
from mitmproxy import ctx, http
from mitmproxy.addonmanager import Loader
from mitmproxy.exceptions import OptionsError
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import NextLayer
from mitmproxy.proxy.layers import ClientTLSLayer, modes
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

from kubeshim.api.paths import Target
from kubeshim.config.load import load_settings
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import KeyPair, Keyring
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.kubeconfig.proxies import proxy_for
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.addon import Kubeshim
from kubeshim.proxy.chaining import Address, host_and_port
from kubeshim.proxy.layers import ApiLayer
from kubeshim.proxy.routes import Apiserver, Routes
from kubeshim.schema.builtin import kind_of

logger = logging.getLogger(__name__)

_OPTIONS = {
    "kubeshim_kubeconfig": "The kubeconfig that names the apiservers. By default KUBECONFIG, or ~/.kube/config.",
    "kubeshim_config": "kubeshim's config file.",
    "kubeshim_enable": "Repairs to turn on, separated by commas.",
    "kubeshim_disable": "Repairs to turn off, separated by commas.",
}
_OF_THE_CLUSTERS = {"mode", "ssl_insecure", "ssl_verify_upstream_trusted_ca"}

_HTTP_1 = re.compile(rb"[A-Z]+ ")
_CORE_PATH = re.compile(r"/+api/v1/(?:watch/)?([^/?]+)")
_GROUP_PATH = re.compile(r"/+apis/[^/]+/v\d+((alpha|beta)\d+)?/")
_A_CENTURY = 100 * 365 * 24 * 3600


class Stock:
    """Its hooks run before those of the main addon, which it carries."""

    def __init__(self) -> None:
        self._routes = Routes({})
        self._kubeshim = Kubeshim(Pipeline(load_settings()), self._routes, _leaf_for)
        self._kubeshim.relays.keeps_bodies = True
        self._is_guessing = self._is_running = False
        self.addons = [self._kubeshim]

    def load(self, loader: Loader) -> None:
        for name, meaning in _OPTIONS.items():
            loader.add_option(name, str, os.environ.get(name.upper(), ""), meaning)

    def configure(self, updated: set[str]) -> None:
        try:
            _check_options()
            _create_authority()
            if updated & (_OPTIONS.keys() | _OF_THE_CLUSTERS):
                self._read_settings()
                self._read_clusters()
        except UserError as error:
            if self._is_running:
                raise OptionsError(f"kubeshim: {error}") from None
            # At start-up an error in the log ends mitmproxy, without the traceback that an exception would get.
            logger.error("kubeshim: %s", error)

    def running(self) -> None:
        self._is_running = True
        for address in ctx.master.addons.get("proxyserver").listen_addrs():
            self._routes.add_listener(address[:2])

    def next_layer(self, data: NextLayer) -> None:
        """Take the connections on which any single request may turn out to be for an apiserver."""
        if data.layer or not _HTTP_1.match(data.data_client()):
            return
        context, relays = data.context, self._kubeshim.relays
        outer, is_http_1 = context.layers[-1], (context.client.alpn or b"http/1.1").startswith(b"http/1")
        if isinstance(outer, modes.HttpProxy):
            data.layer = ApiLayer(context, HTTPMode.regular, relays)
        elif self._is_guessing and isinstance(outer, ClientTLSLayer) and is_http_1 and context.server.address:
            data.layer = ApiLayer(context, HTTPMode.transparent, relays)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        address = request.host, request.port
        if self._is_guessing and not self._routes.apiservers_at(address) and _is_kubernetes_path(request.path):
            logger.info("kubeshim: there is no kubeconfig; taking %s for an apiserver", host_and_port(address))
            self._add(_cluster_at(request.scheme, address, Keyring()))

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        """mitmproxy would close a watch that has been quiet for ten minutes."""
        handlers = ctx.master.addons.get("proxyserver").connections
        if self._kubeshim.relays.of(flow) and (handler := handlers.get(flow.client_conn.id)):
            handler.timeout_watchdog.timeout = _A_CENTURY

    def done(self) -> asyncio.Task[None]:
        # mitmproxy awaits this as it exits. When it reloads a script it would refuse a coroutine.
        return asyncio.create_task(self._kubeshim.relays.close_pools())

    def _read_settings(self) -> None:
        options = ctx.options
        settings = load_settings(options.kubeshim_config, [options.kubeshim_enable], [options.kubeshim_disable])
        self._kubeshim.relays.pipeline = Pipeline(settings)

    def _read_clusters(self) -> None:
        config = _kubeconfig()
        self._routes.forget_apiservers()
        # The current one is added last, and so wins an address that others share.
        for cluster in reversed(config.clusters().values()) if config else ():
            self._add(cluster)
        for mode in _reverse_targets():
            if not self._routes.apiservers_at(mode.address):
                self._add(_cluster_at(mode.scheme, mode.address, config.keyring if config else Keyring()))
        self._is_guessing = not config

    def _add(self, cluster: Cluster) -> None:
        """mitmproxy's own options on whom to trust apply as well."""
        if cluster.proxy_url.startswith("socks"):
            logger.warning("kubeshim: leaving %s alone: only `run` and `serve` can use its SOCKS proxy", cluster.name)
            return
        if file := ctx.options.ssl_verify_upstream_trusted_ca:
            try:
                cluster = replace(cluster, ca=cluster.ca + b"\n" + Path(file).expanduser().read_bytes())
            except OSError as error:
                raise UserError(f"cannot read {file}: {error.strerror}") from error
        cluster = replace(cluster, insecure=cluster.insecure or ctx.options.ssl_insecure)
        self._routes.add(Apiserver(cluster, self._routes))


def _check_options() -> None:
    for name in ("client_certs", "stickyauth", "stickycookie", *(["upstream_auth"] if _reverse_targets() else [])):
        if getattr(ctx.options, name):
            raise UserError(f"{name} would lend one identity to every caller; leave it unset")
    if ctx.options.connection_strategy != "lazy":
        # Which certificate to show upstream is known only once the client has shown its own.
        ctx.options.connection_strategy = "lazy"


def _create_authority() -> None:
    """mitmproxy 11 does so only after it has begun to listen: too late for an early client, and for a kubeconfig."""
    if (tls := ctx.master.addons.get("tlsconfig")).certstore is None:
        tls.running()


def _kubeconfig() -> Kubeconfig | None:
    """One that merely lies about, such as that of a deleted cluster, must not keep mitmproxy from starting."""
    if paths := ctx.options.kubeshim_kubeconfig:
        return Kubeconfig.load(paths, os.environ)
    try:
        return Kubeconfig.load(None, os.environ)
    except UserError as error:
        logger.warning("kubeshim: going on without a kubeconfig: %s", error)
        return None


def _is_kubernetes_path(path: str) -> bool:
    """Many other APIs have an /api/v1, so there the resource has to be known."""
    if core := _CORE_PATH.match(path):
        return bool(kind_of(Target("get", "", "v1", core[1])))
    return bool(_GROUP_PATH.match(path))


def _reverse_targets() -> list[ReverseMode]:
    specs = map(ProxyMode.parse, ctx.options.mode)
    return [mode for mode in specs if isinstance(mode, ReverseMode) and mode.scheme in ("http", "https")]


def _cluster_at(scheme: str, address: Address, keyring: Keyring) -> Cluster:
    where = host_and_port(address)
    return Cluster(where, f"{scheme}://{where}", proxy_url=proxy_for(scheme, *address, os.environ), keyring=keyring)


def _leaf_for(context: Context) -> KeyPair:
    """Clients of a stock mitmproxy trust its authority, not kubeshim's."""
    entry = ctx.master.addons.get("tlsconfig").get_cert(context)
    chain = dict.fromkeys(link.to_pem() for link in (entry.cert, *entry.chain_certs))
    return KeyPair(x509.load_pem_x509_certificates(b"".join(chain)), entry.privatekey)
