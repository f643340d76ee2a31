"""Clients cache discovery on disk under the server's URL, and so keep the removed versions that kubeshim has listed.

KUBECACHEDIR sends that cache elsewhere, but old releases of kubectl and Helm do not know the variable.
"""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from kubeshim.catalog import enabled_repairs
from kubeshim.config.settings import Settings
from kubeshim.pipeline import Exchange, Observer
from kubeshim.repairs import old_discovery
from kubeshim.repairs.old_discovery.audience import TRANSLATED

_EXTENDED_FILES = {"servergroups.json", *(f"{row.api_version}/serverresources.json" for row in TRANSLATED)}
# A tool writes its cache after it has had the answer.
_WRITE_SECONDS = 1


def remove_caches(urls: Iterable[str]) -> None:
    """Those of a run's endpoints would pile up, and mislead a run on the same port."""
    for url in urls:
        shutil.rmtree(_go_cache(url), ignore_errors=True)
        # Python's dynamic client keeps its cache in this file.
        digest = hashlib.md5(url.encode(), usedforsecurity=False).hexdigest()
        with suppress(OSError):
            Path(tempfile.gettempdir(), f"osrcp-{digest}.json").unlink()


class CacheCleaner(Observer):
    """A tool that asks the HTTP proxy for a cluster's own URL shares its cache with direct runs.

    The files that may list removed versions are deleted once it has read discovery: at the next request for an
    object, which comes before the tool ends, and after a pause, since it may make none.
    """

    def __init__(self, settings: Settings, servers: Callable[[], Iterable[str]]) -> None:
        self._settings = settings
        self._servers = servers
        self._unclean: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def opened(self, exchange: Exchange) -> None:
        if self._unclean and exchange.target:
            self.clean()

    def closed(self, exchange: Exchange) -> None:
        if exchange.target or not exchange.request.path.startswith("/apis"):
            return
        if old_discovery.NAME not in enabled_repairs(self._settings, exchange.client, None):
            return
        for server in self._servers():
            if urlsplit(server).netloc == exchange.request.headers.get("Host"):
                self._unclean.add(server)
                if server in self._timers:
                    self._timers[server].cancel()
                self._timers[server] = asyncio.get_running_loop().call_later(_WRITE_SECONDS, _remove_extended, server)

    def clean(self) -> None:
        while self._unclean:
            _remove_extended(self._unclean.pop())


def _remove_extended(server: str) -> None:
    cache = _go_cache(server)
    for name in _EXTENDED_FILES:
        with suppress(OSError):
            (cache / name).unlink()


def _go_cache(url: str) -> Path:
    name = re.sub(r"[^\w/.]", "_", url.partition("://")[2], flags=re.ASCII)
    return Path(os.path.expanduser("~"), ".kube/cache/discovery", name)
