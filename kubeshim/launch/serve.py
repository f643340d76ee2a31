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
from kubeshim.errors import UserError
from kubeshim.kubeconfig import proxies
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.command import allow_many_connections
from kubeshim.launch.gateway import Gateway
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.launch.sources import undo_exports
from kubeshim.pipeline import Pipeline
from kubeshim.sidecar import pod

if TYPE_CHECKING:
    from kubeshim.observe.metrics import Metrics

logger = logging.getLogger(__name__)

_SHARE_SECONDS = 0.25


@dataclass(frozen=True)
class Service:
    pipeline: Pipeline
    config: Kubeconfig
    # As the user gave it, and empty where the kubeconfig decides.
    context: str
    state_dir: Path
    listen: ListenAddress
    proxy_listen: ListenAddress
    admin: "tuple[ListenAddress, Metrics] | None"
    env_file: Path | None
    drain_seconds: float
    share_dir: Path | None
    with_hook: bool

    async def run(self) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        allow_many_connections()
        async with self._listening() as gateway:
            await stop.wait()
            logger.info("stopping; requests in flight have %g s to finish", self.drain_seconds)
            await gateway.server.stop(self.drain_seconds)

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[Gateway]:
        async with AsyncExitStack() as stack:
            private = stack.enter_context(folder.kept(self.state_dir, self._purpose()))
            config = replace(self.config, environ=undo_exports(folder.State.read(private), self.config.environ))
            authority = self._authority()
            sources = config.name
            if isinstance(config, pod.PodConfig):
                sources = ""
            gateway = await stack.enter_async_context(Gateway(self.pipeline, authority, config, private, sources))
            # Where a lower-case variable is set, most programs would prefer it to ours.
            names = [name for name in proxies.VARIABLES if name.isupper() or config.environ.get(name)]
            await gateway.open_proxy(names, self.proxy_listen)
            hook_entry = ""
            # The other containers of a pod cannot reach a sidecar's folder.
            if self.with_hook and not self.share_dir:
                hook_entry = await gateway.open_hook()
            exported = await gateway.open(self.listen)
            if self.share_dir:
                await stack.enter_async_context(_sharing(self.share_dir, authority.pem))
            if self.admin:
                from kubeshim.observe import admin

                address, metrics = self.admin
                listening = admin.listening(*address, metrics, lambda: gateway.server.accepting)
                port = await stack.enter_async_context(listening)
                logger.info("health and metrics at %s", ListenAddress(address.host, port).url("http"))
            gateway.load()
            self._announce(exported, hook_entry)
            yield gateway

    def _purpose(self) -> str:
        """The same choices find the same folder again, in whatever order several are restarted."""
        return f"{self.config.name} {self.context} {self.listen} {self.proxy_listen}"

    def _authority(self) -> CertificateAuthority:
        """A fixed port may lead to another cluster after a restart. Clients of the first must then fail to trust it."""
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


@asynccontextmanager
async def _sharing(share_dir: Path, ca: bytes) -> AsyncIterator[None]:
    """Keep the pod's other containers supplied with their service account's files, through every rotation."""
    shared: dict[str, bytes] = {}

    def share() -> None:
        for name, content in pod.shared_files(ca).items():
            if shared.get(name) != content:
                shared[name] = content
                files.write(share_dir / name, content, 0o644)

    async def follow() -> None:
        while True:
            await asyncio.sleep(_SHARE_SECONDS)
            try:
                share()
            except UserError as error:
                logger.error("%s", error)
                shared.clear()
                await asyncio.sleep(10)

    share()
    follower = asyncio.create_task(follow())
    try:
        yield
    finally:
        follower.cancel()
