"""A proxy that lasts until it is told to stop."""

import asyncio
import logging
import shlex
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kubeshim import files
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.command import allow_many_connections
from kubeshim.launch.gateway import Gateway
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.launch.memory import keep_trimmed
from kubeshim.launch.plugin_wrapper import undo_exports
from kubeshim.launch.sources import proxy_variables
from kubeshim.pipeline import Pipeline
from kubeshim.sidecar.completion import wait_for_containers
from kubeshim.sidecar.pod import PodConfig
from kubeshim.sidecar.shared_folder import sharing
lazy from kubeshim.observe import admin

# A dataclass reads its annotations, and so would load a lazy import.
if TYPE_CHECKING:
    from kubeshim.observe.metrics import Metrics

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    pipeline: Pipeline
    config: Kubeconfig
    # As the user gave it, and empty where the kubeconfig decides.
    context: str
    state_dir: Path
    listen: ListenAddress
    proxy_listen: ListenAddress
    admin: tuple[ListenAddress, Metrics] | None
    env_file: Path | None
    drain_seconds: float
    share_dir: Path | None
    with_hook: bool
    # For a plain sidecar in a Job: how many other containers the pod has, and whether a failed one is restarted.
    exit_after: int | None
    restart_on_failure: bool

    async def run(self) -> None:
        stop = asyncio.Event()
        numbers = [signal.SIGTERM, signal.SIGINT]
        # Under nohup, SIGHUP stays ignored.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
        for number in numbers:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        stopper = asyncio.create_task(self._stop_with_pod(stop))
        allow_many_connections()
        async with self._listening() as gateway:
            trimming = asyncio.create_task(keep_trimmed())
            await stop.wait()
            trimming.cancel()
            stopper.cancel()
            logger.info("stopping; requests in flight have %g s to finish", self.drain_seconds)
            await gateway.server.stop(self.drain_seconds)

    async def _stop_with_pod(self, stop: asyncio.Event) -> None:
        if self.exit_after:
            await wait_for_containers(self.exit_after, self.restart_on_failure)
            stop.set()

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[Gateway]:
        async with AsyncExitStack() as stack:
            private = stack.enter_context(folder.kept(self.state_dir, self._folder_key()))
            # A shell may still have the proxy variables of this folder's last `serve`, without its KUBECONFIG.
            last = folder.State.read(private)
            config = replace(self.config, environ=undo_exports(self.config.environ, last.exported, last.replaced))
            authority = self._authority()
            sources = config.name
            # A pod has no kubeconfig file to which a later command could go back.
            if isinstance(config, PodConfig):
                sources = ""
            gateway = await stack.enter_async_context(Gateway(self.pipeline, authority, config, private, sources))
            await gateway.open_proxy(proxy_variables(config.environ), self.proxy_listen)
            hook_entry = ""
            # The other containers of a pod cannot reach a sidecar's folder.
            if self.with_hook and not self.share_dir:
                hook_entry = await gateway.open_hook()
            exported = await gateway.open(self.listen)
            if self.share_dir:
                await stack.enter_async_context(sharing(self.share_dir, authority.pem))
            if self.admin:
                address, metrics = self.admin
                listening = admin.listening(*address, metrics, lambda: gateway.server.accepting)
                port = await stack.enter_async_context(listening)
                logger.info("health and metrics at %s", ListenAddress(address.host, port).url("http"))
            gateway.load()
            self._announce(exported, hook_entry)
            yield gateway

    def _folder_key(self) -> str:
        """The same choices find the same folder again, in whatever order several are restarted."""
        return f"{self.config.name} {self.context} {self.listen} {self.proxy_listen}"

    def _authority(self) -> CertificateAuthority:
        """A fixed port may lead to another cluster after a restart. That gets another CA, so that old clients fail."""
        server = ""
        if self.listen.port and (cluster := self.config.current_cluster()):
            server = cluster.server
        name = folder.name_for(f"{self.config.name} {server}")
        with folder.locked(self.state_dir / f"authority-{name}") as private:
            return CertificateAuthority.kept_in(private)

    def _announce(self, exported: Mapping[str, str], hook_entry: str) -> None:
        lines = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in exported.items())
        if hook_entry:
            # The shell's own path stays. If it has none, a dummy follows: an empty entry would mean the current folder.
            lines += f'export PYTHONPATH={shlex.quote(hook_entry)}:"${{PYTHONPATH:-/dev/null}}"\n'
        if self.env_file:
            files.write(self.env_file, lines.encode(errors="surrogateescape"))
        print(lines, end="", flush=True)
        logger.info("ready")
