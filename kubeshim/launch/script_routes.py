"""Endpoints for scripts that name their own server, CA or proxy. The import hook asks for them.

Such an endpoint has a secret in its URL, which only the script is told. So nobody else can use its route, its proxy's
login, or its trust in a server. Like every endpoint it lends no identity.
"""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from msgspec import Struct

from kubeshim.call import Note
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster, NameCheck
from kubeshim.kubeconfig.keyring import Keyring
from kubeshim.kubeconfig.loader import server_url
from kubeshim.kubeconfig.proxies import is_exempt, proxy_for_cluster
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.server import Server
from kubeshim.repairs.own_server import NAME

MOST_ROUTES = 1024


class Tls(Struct):
    verify: bool
    # PEM. If empty, the system's authorities are trusted.
    ca: str
    server_name: str
    name_check: NameCheck
    # PEM. kubeshim shows this certificate only for a caller who proves it.
    certificate: str
    key: str


class Proxy(Struct):
    url: str
    headers: tuple[tuple[str, str], ...]
    no_proxy: str
    # Whether the client has found the server in `no_proxy`. None if it has not looked.
    is_bypassed: bool | None


class RouteQuestion(Struct, tag="route"):
    """How a script would connect."""

    server: str
    # The server that a kubeconfig gave the script, before it perhaps named another.
    loaded_server: str
    tls: Tls
    proxy: Proxy


class ScriptRoutes:
    def __init__(
        self,
        server: Server,
        pipeline: Pipeline,
        ca: bytes,
        keyring: Keyring,
        environ: Mapping[str, str],
        exported: Mapping[str, str],
    ) -> None:
        """`environ` has the user's own variables, and `exported` those that lead to kubeshim."""
        self._server = server
        self._pipeline = pipeline
        self._ca = ca.decode().strip()
        self._keyring = keyring
        self._environ = environ
        self._exported = exported
        self._urls: dict[Cluster, str] = {}
        # The endpoints that the generated kubeconfig names, by URL.
        self.generated: dict[str, Cluster] = {}

    async def url_for(self, question: RouteQuestion) -> str:
        if question.tls.certificate:
            self._keyring.add(question.tls.certificate.encode(), question.tls.key.encode())
        cluster = self._cluster_of(question)
        cluster = self._with_trust(cluster, question.tls)
        cluster = self._with_proxy(cluster, question)
        if cluster == self.generated.get(question.server):
            return question.server
        if cluster not in self._urls:
            if len(self._urls) >= MOST_ROUTES:
                raise UserError(f"scripts have named more than {MOST_ROUTES} servers")
            secret = f"/{secrets.token_hex(16)}"
            port = await self._server.listen(replace(cluster, secret_prefix=secret))
            self._urls[cluster] = ListenAddress(port=port).url(cluster.scheme) + secret
        host, port = cluster.address
        self._pipeline.hooked(Note(NAME, f"{host}:{port} is reached with the script's own settings"))
        return self._urls[cluster]

    def _cluster_of(self, question: RouteQuestion) -> Cluster:
        if question.server in self.generated:
            return self.generated[question.server]
        try:
            server = server_url(question.server)
        except ValueError:
            raise UserError("the client's host is not a URL") from None
        if "@" in urlsplit(server).netloc:
            raise UserError("the client's host holds a login")
        if question.tls.ca.strip() != self._ca:
            return Cluster("", server, name_check=question.tls.name_check, keyring=self._keyring)
        # Directly, the script would have kept the rest of what its kubeconfig said.
        if question.loaded_server not in self.generated:
            raise UserError("the client has another host, but the CA of the generated kubeconfig")
        return replace(self.generated[question.loaded_server], server=server)

    def _with_trust(self, cluster: Cluster, tls: Tls) -> Cluster:
        if not cluster.tls:
            return cluster
        if not tls.verify:
            cluster = replace(cluster, insecure=True, ca=b"")
        elif tls.ca.strip() != self._ca:
            cluster = replace(cluster, insecure=False, ca=tls.ca.encode())
        if tls.name_check == "none":
            cluster = replace(cluster, name_check="none")
        return replace(cluster, tls_server_name=tls.server_name or cluster.tls_server_name)

    def _with_proxy(self, cluster: Cluster, question: RouteQuestion) -> Cluster:
        proxy = question.proxy
        is_bypassed = proxy.is_bypassed
        # For a generated cluster, the client has looked for kubeshim's address in place of the real one.
        if is_bypassed is None or question.server in self.generated:
            is_bypassed = is_exempt(*cluster.address, proxy.no_proxy)
        if not proxy.url or is_bypassed:
            return cluster
        if proxy.url.rstrip("/") in self._exported.values():
            return replace(cluster, proxy_url=cluster.proxy_url or self._replaced_proxy(cluster))
        if not all(name.isprintable() and value.isprintable() for name, value in proxy.headers):
            raise UserError("a header for the client's proxy holds a control character")
        return replace(cluster, proxy_url=proxy.url, proxy_headers=proxy.headers)

    def _replaced_proxy(self, cluster: Cluster) -> str:
        """The script has taken kubeshim's proxy from a variable. Return what that variable held before."""
        scheme = cluster.scheme
        if not any(name.lower() == f"{scheme}_proxy" for name in self._exported):
            # Then it has taken the variable of the other scheme.
            scheme = {"http": "https", "https": "http"}[scheme]
        return proxy_for_cluster(scheme, *cluster.address, self._environ)
