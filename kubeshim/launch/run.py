"""One command, with a proxy that lasts as long as it does."""

import asyncio
import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from kubeshim.errors import UserError
from kubeshim.kubeconfig import proxies
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.command import Command
from kubeshim.launch.gateway import Gateway
from kubeshim.pipeline import Pipeline


async def run(pipeline: Pipeline, config: Kubeconfig, words: Sequence[str]) -> int:
    """Return the command's exit status, or minus the signal that ended it."""
    command = Command(words)
    try:
        with folder.temporary() as private:
            async with Gateway(pipeline, CertificateAuthority.new(), config, private) as gateway:
                if names := [name for name in proxies.VARIABLES if config.environ.get(name)]:
                    # No kubeconfig that has a cluster's real address can know this run's CA.
                    await gateway.open_proxy(names, tunnel_real=True)
                gateway.export("PYTHONPATH", _with_hook(config.environ.get("PYTHONPATH", ""), private))
                if "KUBECACHEDIR" not in config.environ:
                    gateway.export("KUBECACHEDIR", str(private / "cache"))
                exported = await gateway.open()
                await _check_current_cluster(gateway, config)
                try:
                    return await command.run({**config.environ, **exported})
                finally:
                    _remove_dynamic_client_caches(gateway.urls)
    except asyncio.CancelledError:
        return -command.interrupted_by


def _with_hook(search_path: str, private: Path) -> str:
    return os.pathsep.join(filter(None, (str(private / "hook"), search_path)))


def _remove_dynamic_client_caches(urls: Iterable[str]) -> None:
    """Like kubectl's, they go by the server's URL. They would pile up, and mislead a later run on the same port."""
    for url in urls:
        digest = hashlib.md5(url.encode(), usedforsecurity=False).hexdigest()
        with suppress(OSError):
            Path(tempfile.gettempdir(), f"osrcp-{digest}.json").unlink()


async def _check_current_cluster(gateway: Gateway, config: Kubeconfig) -> None:
    try:
        if not config.problem() and (cluster := config.current_cluster()):
            await gateway.server.probe(cluster)
    except UserError as error:
        raise UserError(f"{error} (context {config.current_context!r}; --context chooses another)") from error
