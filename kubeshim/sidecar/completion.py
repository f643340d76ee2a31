"""How a plain sidecar learns that the pod's work is done, so that a Job can finish.

The pod shares one process namespace. The runtime starts each container's main process from outside it, so there such a
process has the parent 0. Exit statuses cannot be seen.
"""

import asyncio
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

logger = logging.getLogger(__name__)

# No container is missed: the runtime takes longer than this to start one, and its process is visible meanwhile.
_POLL_SECONDS = 0.02
_POLL_SECONDS_ONCE_STARTED = 0.5
# A container that has not been seen may still be waiting for its image.
_UNSEEN_SECONDS = 600
# The kubelet restarts a failed container after a delay that doubles from 10 s to 300 s.
_FIRST_DELAY, _LONGEST_DELAY = 10, 300
# What the restart itself may take.
_RESTART_SECONDS = 30


async def wait_for_containers(count: int, restart_on_failure: bool) -> None:
    """Return when this many other containers have run, and none will run again."""
    seen: set[int] = set()
    last_seen = time.monotonic()
    while True:
        if running := _main_processes():
            seen |= running
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen >= seconds_to_wait(len(seen) - count, restart_on_failure):
            logger.info("the pod's other containers have ended")
            return
        if len(seen) < count or not running:
            await asyncio.sleep(_POLL_SECONDS)
        else:
            await asyncio.sleep(_POLL_SECONDS_ONCE_STARTED)


def seconds_to_wait(restarts: int, restart_on_failure: bool) -> int:
    """Say how long no container must run before the work counts as done. `restarts` is negative until all have run."""
    if restarts < 0:
        return _UNSEEN_SECONDS
    if not restart_on_failure:
        return 1
    return min(_FIRST_DELAY << restarts, _LONGEST_DELAY) + _RESTART_SECONDS


def _main_processes() -> set[int]:
    found = set()
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    for pid in pids:
        # Process 1 is the pod's pause container.
        if pid == 1:
            continue
        with suppress(OSError):
            state, parent, *_ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            if parent == b"0" and state != b"Z" and not _is_in_this_container(pid):
                found.add(pid)
    return found


def _is_in_this_container(pid: int) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt") == os.readlink("/proc/self/ns/mnt")
    except PermissionError:
        return False
