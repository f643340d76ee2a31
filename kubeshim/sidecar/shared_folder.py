"""The service account folder that the sidecar keeps for the pod's other containers.

In-cluster clients read their token and their CA from one fixed folder. Mounting kubeshim's CA over the one file would
last only until the next token rotation, when the kubelet swaps the whole folder. So the other containers mount a copy
of the sidecar's own folder, with kubeshim's CA added.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from kubeshim import files
from kubeshim.errors import UserError
from kubeshim.sidecar.pod import SERVICE_ACCOUNT

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 10


@asynccontextmanager
async def sharing(folder: Path, ca: bytes) -> AsyncIterator[None]:
    """Fill the folder, and keep it up to date through every rotation."""
    written: dict[str, bytes] = {}

    def update() -> None:
        for name, content in _contents(ca).items():
            if written.get(name) != content:
                written[name] = content
                files.write(folder / name, content, 0o644)

    async def follow() -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                update()
            except UserError as error:
                logger.error("%s", error)
                written.clear()
                await asyncio.sleep(_RETRY_SECONDS)

    update()
    follower = asyncio.create_task(follow())
    try:
        yield
    finally:
        follower.cancel()


def _contents(ca: bytes) -> dict[str, bytes]:
    """Return what the other containers should find. The real CA stays, for programs that dial the cluster by name."""
    found = {}
    for file in SERVICE_ACCOUNT.glob("[!.]*"):
        with suppress(OSError):
            found[file.name] = file.read_bytes()
    if "ca.crt" in found:
        found["ca.crt"] = ca + found["ca.crt"]
    return found
