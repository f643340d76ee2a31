"""Setting the addon up inside mitmdump, mitmproxy and mitmweb."""

import logging
import os
import re
from dataclasses import replace
from pathlib import Path

from mitmproxy import ctx, http
from mitmproxy.addonmanager import Loader
from mitmproxy.exceptions import OptionsError

from kubeshim.api.paths import Target
from kubeshim.configure import load_settings
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import Keyring
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.kubeconfig.proxies import proxy_for_cluster
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.addon import Kubeshim
from kubeshim.proxy.internals import stock_host
from kubeshim.proxy.internals.layers import NextLayer
from kubeshim.schema.builtin import kind_of
from kubeshim.upstream.routes import Apiserver, Routes
from kubeshim.upstream.sockets import HostPort, host_and_port

logger = logging.getLogger(__name__)

_OPTIONS = {
    "kubeshim_kubeconfig": "The kubeconfig that names the apiservers. By default KUBECONFIG, or ~/.kube/config.",
    "kubeshim_config": "kubeshim's config file.",
    "kubeshim_enable": "Repairs to turn on, separated by commas.",
    "kubeshim_disable": "Repairs to turn off, separated by commas.",
}
_OF_THE_CLUSTERS = {"mode", "ssl_insecure", "ssl_verify_upstream_trusted_ca"}

_CORE_PATH = re.compile(r"/+api/v1/(?:watch/)?([^/?]+)")
_GROUP_PATH = re.compile(r"/+apis/[^/]+/v\d+((alpha|beta)\d+)?/")


class Stock:
    """Its hooks run before those of the main addon, which it carries."""

    def __init__(self) -> None:
        self._routes = Routes({})
        self._kubeshim = Kubeshim(Pipeline(load_settings()), self._routes, stock_host.leaf_for)
        self._is_guessing = self._is_running = False
        self.addons = [stock_host.StockHosts(), self._kubeshim]

    def load(self, loader: Loader) -> None:
        for name, meaning in _OPTIONS.items():
            loader.add_option(name, str, os.environ.get(name.upper(), ""), meaning)

    def configure(self, updated: set[str]) -> None:
        try:
            _check_options()
            stock_host.create_authority()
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
        for address in stock_host.listen_addresses():
            self._routes.add_listener(address)

    def next_layer(self, data: NextLayer) -> None:
        stock_host.take_undecided(data, self._kubeshim.handler_for, takes_decrypted=self._is_guessing)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        address = request.host, request.port
        if self._is_guessing and not self._routes.apiservers_at(address) and _is_kubernetes_path(request.path):
            logger.info("kubeshim: there is no kubeconfig; taking %s for an apiserver", host_and_port(address))
            self._add(_cluster_at(request.scheme, address, Keyring()))

    def done(self) -> None:
        self._kubeshim.pool.close()

    def _read_settings(self) -> None:
        options = ctx.options
        settings = load_settings(options.kubeshim_config, [options.kubeshim_enable], [options.kubeshim_disable])
        self._kubeshim.pipeline = Pipeline(settings)

    def _read_clusters(self) -> None:
        config = _kubeconfig()
        self._routes.forget_apiservers()
        keyring = Keyring()
        if config:
            keyring = config.keyring
            # The current one is added last, and so wins an address that others share.
            for cluster in reversed(config.clusters().values()):
                self._add(cluster)
        for scheme, address in stock_host.reverse_targets():
            if not self._routes.apiservers_at(address):
                self._add(_cluster_at(scheme, address, keyring))
        self._is_guessing = not config

    def _add(self, cluster: Cluster) -> None:
        """mitmproxy's own options on whom to trust apply as well."""
        if file := ctx.options.ssl_verify_upstream_trusted_ca:
            try:
                cluster = replace(cluster, ca=cluster.ca + b"\n" + Path(file).expanduser().read_bytes())
            except OSError as error:
                raise UserError(f"cannot read {file}: {error.strerror}") from error
        cluster = replace(cluster, insecure=cluster.insecure or ctx.options.ssl_insecure)
        self._routes.add(Apiserver(cluster, self._routes))


def _check_options() -> None:
    lending = ["client_certs", "stickyauth", "stickycookie"]
    if stock_host.reverse_targets():
        lending.append("upstream_auth")
    for name in lending:
        if getattr(ctx.options, name):
            raise UserError(f"{name} would lend one identity to every caller; leave it unset")
    if ctx.options.connection_strategy != "lazy":
        # Which certificate to show upstream is known only once the client has shown its own.
        ctx.options.connection_strategy = "lazy"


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


def _cluster_at(scheme: str, address: HostPort, keyring: Keyring) -> Cluster:
    where, proxy_url = host_and_port(address), proxy_for_cluster(scheme, *address, os.environ)
    return Cluster(where, f"{scheme}://{where}", proxy_url=proxy_url, keyring=keyring)
