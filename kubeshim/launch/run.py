"""One command, with a proxy that lasts as long as it does."""

import asyncio
import os
from collections.abc import Sequence

from kubeshim.errors import UserError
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
                if names := [name for name in proxies.VARIABLES if _can_chain_to(config.environ.get(name))]:
                    # No kubeconfig that has a cluster's real address can know this run's CA.
                    await gateway.open_proxy(names, tunnel_real=True)
                exported = await gateway.open()
                await _check_current_cluster(gateway, config)
                search_path = filter(None, (str(private / "hook"), config.environ.get("PYTHONPATH")))
                return await command.run({**config.environ, **exported, "PYTHONPATH": os.pathsep.join(search_path)})
    except asyncio.CancelledError:
        return -command.interrupted_by


def _can_chain_to(proxy: str | None) -> bool:
    return bool(proxy and not proxy.lower().startswith("socks"))


async def _check_current_cluster(gateway: Gateway, config: Kubeconfig) -> None:
    try:
        if cluster := config.current_cluster():
            await gateway.server.probe(cluster)
    except UserError as error:
        raise UserError(f"{error} (context {config.current_context!r}; --context chooses another)") from error
