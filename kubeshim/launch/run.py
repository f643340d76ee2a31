"""One command, with a proxy that lasts as long as it does."""

import asyncio
import os
from collections.abc import Sequence

from kubeshim.kube import proxies
from kubeshim.kube.kubeconfig import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.command import Command
from kubeshim.launch.gateway import Gateway
from kubeshim.proxy.authority import Authority
from kubeshim.shim import Shim


async def run(shim: Shim, config: Kubeconfig, words: Sequence[str]) -> int:
    """Return the command's exit status, or minus the signal that ended it."""
    command = Command(words)
    try:
        with folder.temporary() as private:
            async with Gateway(shim, Authority.new(), config, private) as gateway:
                exported = await gateway.open(name for name in proxies.VARIABLES if config.environ.get(name))
                if cluster := config.current_cluster():
                    await gateway.server.probe(cluster)
                search_path = filter(None, (str(private / "hook"), config.environ.get("PYTHONPATH")))
                return await command.run({**config.environ, **exported, "PYTHONPATH": os.pathsep.join(search_path)})
    except asyncio.CancelledError:
        return -command.interrupted_by
