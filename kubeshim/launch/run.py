"""One command, with a proxy that lasts as long as it does."""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from kubeshim.kubeconfig import proxies
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.command import Command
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
                    _remove_discovery_caches(gateway.urls)
    except asyncio.CancelledError:
        return -command.interrupted_by


def _remove_discovery_caches(urls: Iterable[str]) -> None:
    """Clients cache discovery under the server's URL. These would pile up, and mislead a run on the same port."""
    for url in urls:
        # Old releases of kubectl and Helm do not know KUBECACHEDIR.
        name = urlsplit(url).netloc.replace(":", "_")
        shutil.rmtree(Path(os.path.expanduser("~"), ".kube/cache/discovery", name), ignore_errors=True)
        # Python's dynamic client keeps its cache in this file.
        digest = hashlib.md5(url.encode(), usedforsecurity=False).hexdigest()
        with suppress(OSError):
            Path(tempfile.gettempdir(), f"osrcp-{digest}.json").unlink()
