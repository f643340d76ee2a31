"""The folder that keeps what the lab has downloaded."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubeshim"


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder of that name, built first if need be, by one process at a time.

    Environments record their own path, so they cannot be built aside and renamed. A marker, written last, tells a
    finished folder from an interrupted one.
    """
    folder = cache_folder() / name
    marker = folder / ".complete"
    if not marker.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                marker.touch()
    return folder
