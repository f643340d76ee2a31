"""One command, with a proxy that lasts as long as it does."""

import asyncio
import os
from collections.abc import Sequence

from kubeshim.kubeconfig import proxies
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.command import Command
from kubeshim.launch.discovery_caches import remove_caches
from kubeshim.launch.gateway import Gateway
from kubeshim.pipeline import Pipeline


async def run(pipeline: Pipeline, config: Kubeconfig, words: Sequence[str], with_hook: bool) -> int:
    """Return the command's exit status, or minus the signal that ended it."""
    command = Command(words)
    try:
        with folder.temporary() as private:
            async with Gateway(pipeline, CertificateAuthority.new(), config, private) as gateway:
                if with_hook and (entry := await gateway.open_hook()):
                    if inherited := config.environ.get("PYTHONPATH"):
                        entry += os.pathsep + inherited
                    gateway.export("PYTHONPATH", entry)
                if names := [name for name in proxies.VARIABLES if config.environ.get(name)]:
                    # This run's CA is new, so a client that asks for a cluster's real address cannot trust it.
                    await gateway.open_proxy(names, tunnel_real=True)
                exported = await gateway.open()
                # This runs once the command has started, so that the two start side by side.
                asyncio.get_running_loop().call_soon(gateway.load)
                try:
                    return await command.run({**config.environ, **exported})
                finally:
                    remove_caches(gateway.urls)
    except asyncio.CancelledError:
        return -command.interrupted_by
