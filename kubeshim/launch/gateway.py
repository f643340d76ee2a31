"""The proxy's listeners for a kubeconfig, and the files and variables that lead clients to them."""

import asyncio
import gc
import logging
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from kubeshim import files
from kubeshim.errors import UserError
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import hook
from kubeshim.launch.folder import State
from kubeshim.launch.generated import GeneratedKubeconfig, cluster_info
from kubeshim.launch.impersonation import IgnoredImpersonation
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.launch.script_routes import ScriptRoutes
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.server import Server

logger = logging.getLogger(__name__)

ANY_PORT = ListenAddress()
_POLL_SECONDS = 1

_Stamp = tuple[int, int, int] | None


class Gateway:
    def __init__(
        self, pipeline: Pipeline, authority: CertificateAuthority, config: Kubeconfig, folder: Path, sources: str = ""
    ) -> None:
        self._impersonation = IgnoredImpersonation(config, pipeline.settings)
        pipeline = Pipeline(pipeline.settings, [*pipeline.observers, self._impersonation])
        self.server = Server(pipeline, authority, environ=config.environ)
        self._ca = authority.pem
        self._config = config
        self._is_usable = False
        self._folder = folder
        self._generated = GeneratedKubeconfig(config.files, folder, authority.pem)
        self._state = State(sources=sources, ports=State.read(folder).ports)
        # Some scripts tell by this variable whether they run in a pod.
        if config.documents or sources:
            self.export("KUBECONFIG", os.pathsep.join(str(file.path) for file in self._generated.files))
        self._keyring = config.keyring
        self._keyring.folder = folder / "keys"
        self._endpoints: dict[str, tuple[Cluster, str]] = {}
        self._follower: asyncio.Task[None] | None = None
        self._pipeline = pipeline
        self._script_routes = ScriptRoutes(self.server, pipeline, authority.pem, self._keyring, config.environ)
        self._script_routes.exported = self._state.exported
        self._hook_socket: asyncio.Server | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._follower:
            self._follower.cancel()
        if self._hook_socket:
            self._hook_socket.close()
        self._save_refreshed_tokens()
        await self.server.stop()

    @property
    def urls(self) -> list[str]:
        return [url for _, url in self._endpoints.values()]

    async def open_proxy(
        self, variables: Iterable[str], wanted: ListenAddress = ANY_PORT, tunnel_real: bool = False
    ) -> None:
        """Call this before `open`, with the names of the variables that are to point at the HTTP proxy."""
        address = await self._bind("proxy", partial(self.server.listen_as_proxy, tunnel_real=tunnel_real), wanted)
        self._state.exported |= dict.fromkeys(variables, address.url("http"))

    async def open_hook(self) -> str:
        """Call this before `open`. Return the entry for PYTHONPATH, or "" if there can be no hook."""
        try:
            self._hook_socket = await hook.listen(self._folder, self._pipeline, self._script_routes)
        except OSError as error:
            logger.warning("there is no import hook, since %s takes no socket: %s", self._folder, error)
            return ""
        return str(hook.install(self._folder, self._pipeline.settings))

    def export(self, name: str, value: str) -> None:
        """Call this before `open`, to give clients a variable that their credential plugins must not see."""
        self._state.exported[name] = value

    async def open(self, listen: ListenAddress = ANY_PORT) -> dict[str, str]:
        """Open an endpoint for each cluster, the current one's at `listen`. Return the variables for a client."""
        if "KUBECACHEDIR" not in self._config.environ:
            # Through the HTTP proxy, kubectl would cache removed versions under the cluster's own address.
            self.export("KUBECACHEDIR", str(self._folder / "cache"))
        exported = self._state.exported
        self._state.replaced = {name: value for name, value in self._config.environ.items() if name in exported}
        files.write(self._folder / "trust.crt", self._ca)
        await self._publish(self._config, listen)
        self._follower = asyncio.create_task(self._follow())
        return dict(exported)

    def load(self) -> None:
        """Do the slow half of starting. Clients that connect before then wait."""
        self.server.load()
        # What exists by now lasts. A full collection that walked it all would stall the traffic, and slow the exit.
        gc.freeze()

    async def _follow(self) -> None:
        """Keep the generated kubeconfig in step with the user's files, which a login or a rotation rewrites."""
        sources, copies = self._source_stamps(), None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (stamps := [_stamp(file.path) for file in self._generated.files]) != copies:
                copies = stamps
                self._save_refreshed_tokens()
            if (stamps := self._source_stamps()) != sources:
                sources = stamps
                await self._reload()

    def _source_stamps(self) -> list[_Stamp]:
        authorities = [entry.fields.get("certificate-authority") for entry in self._config.every("cluster")]
        return [_stamp(file) for file in (*self._config.files, *map(Path, filter(None, authorities)))]

    def _save_refreshed_tokens(self) -> None:
        for file in self._generated.files:
            try:
                file.save_refreshed_tokens()
            except UserError as error:
                logger.error("a refreshed token was not saved: %s", error)

    async def _reload(self) -> None:
        try:
            config = self._config.read_again()
            # A file that is being written may be empty or incomplete.
            if self._is_usable:
                config.check()
            self._keyring.sources = config.keyring.sources
            config.keyring = self._keyring
            await self._publish(config)
            logger.info("read %s again, since it changed", config.name)
        except UserError as error:
            logger.warning("keeping the kubeconfig as it was: %s", error)

    async def _publish(self, config: Kubeconfig, first: ListenAddress = ANY_PORT) -> None:
        urls, routes = {}, {}
        repeats: Counter[str] = Counter()
        wanted = first
        for entry, cluster in config.clusters().items():
            purpose = f"{cluster.name} {cluster.server}"
            repeats[purpose] += 1
            if repeats[purpose] > 1:
                purpose += f" {repeats[purpose]}"
            urls[entry] = await self._url_of(purpose, cluster, wanted)
            routes[urls[entry]] = cluster_info(entry, cluster)
            wanted = ANY_PORT
        with suppress(UserError):
            if current := config.current_cluster():
                self.server.prefer(current)
        self._script_routes.generated = {url: cluster for cluster, url in self._endpoints.values()}
        self._state.routes = routes
        self._state.write(self._folder)
        self._config, self._is_usable = config, not config.problem()
        self._impersonation.follow(config)
        self._generated.write(config, urls)

    async def _url_of(self, purpose: str, cluster: Cluster, wanted: ListenAddress) -> str:
        """An endpoint outlasts a change of CA, but never moves to another server under a running client."""
        if purpose in self._endpoints:
            known, url = self._endpoints[purpose]
            if known != cluster:
                self.server.update(known, cluster)
        else:
            address = await self._bind(purpose, partial(self.server.listen, cluster), wanted)
            # kubectl sends its credentials, or asks for some, only where the scheme is https.
            url = address.url(cluster.scheme)
        self._endpoints[purpose] = cluster, url
        return url

    async def _bind(
        self, purpose: str, listen: Callable[[str, int], Awaitable[int]], wanted: ListenAddress
    ) -> ListenAddress:
        """Where any port will do, try the one from before a restart: running clients still point at it."""
        port = 0
        if not wanted.port and purpose in self._state.ports:
            with suppress(UserError):
                port = await listen(wanted.host, self._state.ports[purpose])
        self._state.ports[purpose] = port or await listen(*wanted)
        return ListenAddress(wanted.host, self._state.ports[purpose])


def _stamp(file: Path) -> _Stamp:
    """Return what changes when a file does. A pipe can be read only once, and so never changes."""
    with suppress(OSError):
        if file.is_file():
            status = file.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
    return None
