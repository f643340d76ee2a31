"""The proxy's listeners for a kubeconfig, and the files and variables that lead clients to them."""

import asyncio
import gc
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from kubeshim import files
from kubeshim.errors import UserError
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import hook
from kubeshim.launch.discovery_caches import CacheCleaner
from kubeshim.launch.endpoints import ANY_PORT, Endpoints
from kubeshim.launch.folder import State
from kubeshim.launch.generated import GeneratedKubeconfig, cluster_info
from kubeshim.launch.impersonation import IgnoredImpersonation
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.launch.script_routes import ScriptRoutes
from kubeshim.pipeline import Pipeline
from kubeshim.proxy.server import Server

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1

_Stamp = tuple[int, int, int] | None


class Gateway:
    def __init__(
        self, pipeline: Pipeline, authority: CertificateAuthority, config: Kubeconfig, folder: Path, sources: str = ""
    ) -> None:
        """`sources` names the user's files, for a later command in a shell that has read a `serve`'s exports."""
        self._ca = authority.pem
        self._config = config
        self._is_usable = False
        self._folder = folder
        self._state = State(sources=sources, ports=State.read(folder).ports)
        self._keyring = config.keyring
        self._keyring.folder = folder / "keys"

        self._impersonation = IgnoredImpersonation(config, pipeline.settings)
        self._cache_cleaner = CacheCleaner(pipeline.settings, self._servers)
        self._pipeline = Pipeline(pipeline.settings, [*pipeline.observers, self._impersonation, self._cache_cleaner])
        self.server = Server(self._pipeline, authority, environ=config.environ)
        self._endpoints = Endpoints(self.server, self._state.ports)
        self._script_routes = ScriptRoutes(
            self.server, self._pipeline, self._ca, self._keyring, config.environ, self._state.exported
        )
        self._follower: asyncio.Task[None] | None = None
        self._hook_socket: asyncio.Server | None = None

        self._generated = GeneratedKubeconfig(config.files, folder, self._ca)
        # Without a kubeconfig the variable stays unset, since some scripts tell by it whether they run in a pod.
        if config.documents or sources:
            self.export("KUBECONFIG", os.pathsep.join(str(file.path) for file in self._generated.files))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._follower:
            self._follower.cancel()
        if self._hook_socket:
            self._hook_socket.close()
        self._save_refreshed_tokens()
        await self.server.stop()
        self._cache_cleaner.clean()

    @property
    def urls(self) -> list[str]:
        return list(self._endpoints.clusters_by_url())

    def _servers(self) -> set[str]:
        return {cluster.server for cluster in self._endpoints.clusters_by_url().values()}

    async def open_proxy(
        self, variables: Iterable[str], wanted: ListenAddress = ANY_PORT, tunnel_real: bool = False
    ) -> None:
        """Call this before `open`, with the names of the variables that are to point at the HTTP proxy."""
        url = await self._endpoints.open_proxy(wanted, tunnel_real)
        for name in variables:
            self.export(name, url)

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
        """Import mitmproxy, which is the slow half of starting. Clients that connect before then wait."""
        self.server.load()
        # These objects live until the exit. Collections that walked them would stall the traffic, and slow the exit.
        gc.freeze()

    async def _follow(self) -> None:
        """Keep the generated kubeconfig in step with the user's files, which a login or a rotation rewrites."""
        known_sources = self._source_stamps()
        known_copies = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            copies = [_stamp(file.path) for file in self._generated.files]
            if copies != known_copies:
                known_copies = copies
                self._save_refreshed_tokens()
            sources = self._source_stamps()
            if sources != known_sources:
                known_sources = sources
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
        """Open the clusters' endpoints, and write the files that name them."""
        clusters = config.clusters()
        urls = await self._endpoints.open(clusters, first)
        with suppress(UserError):
            if current := config.current_cluster():
                self.server.routes.prefer(current)
        self._script_routes.generated = self._endpoints.clusters_by_url()
        self._state.routes = {urls[entry]: cluster_info(entry, cluster) for entry, cluster in clusters.items()}
        self._state.write(self._folder)
        self._config = config
        self._is_usable = not config.problem()
        self._impersonation.follow(config)
        self._generated.write(config, urls)


def _stamp(file: Path) -> _Stamp:
    """Return what changes when a file does. A pipe can be read only once, and so never changes."""
    with suppress(OSError):
        if file.is_file():
            status = file.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
    return None
