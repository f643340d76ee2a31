"""`python -m kubeshim.lab.conda FOLDER SPEC` installs one conda-forge package, with what it needs."""

import asyncio
import os
import sys

import rattler

from kubeshim.lab.cache import cache_folder

# kubernetes-server pulls in the kubelet and kube-proxy, which would nearly double the download.
UNUSED = "kubernetes-node"


async def install(folder: str, spec: str) -> None:
    cache = cache_folder() / "conda"
    gateway = rattler.Gateway(cache_dir=cache / "index")
    records = await rattler.solve(["conda-forge"], [spec], gateway, virtual_packages=rattler.VirtualPackage.detect())
    needed = [record for record in records if record.name.normalized != UNUSED]
    await rattler.install(needed, folder, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    # py-rattler's threads can abort the interpreter while it shuts down.
    os._exit(0)
