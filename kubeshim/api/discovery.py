"""What one cluster says that it serves."""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache

from kubeshim.api.documents import Object, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import api_root
from kubeshim.api.status import LookUpFailed
from kubeshim.errors import Refusal

LookUp = Callable[[str], Awaitable[Response]]

_MOST_DOCUMENTS = 512
# A server's release changes only with an upgrade.
_RELEASE_MAX_AGE = 60


@dataclass
class _Cached:
    document: Object | None = None
    read_at: float = 0


class Discovery:
    """A cache of discovery documents. Each look-up is made as the caller, and only definite answers are kept."""

    def __init__(self) -> None:
        self._cached = lru_cache(_MOST_DOCUMENTS)(lambda path: _Cached())

    async def resources(self, look_up: LookUp, api_version: str, max_age: float = 0) -> dict[str, Object]:
        """Return a version's entries by name, such as pods/status, or none if it is not served.

        Raise a Refusal if the server does not say.
        """
        document = await self._read(look_up, api_root(api_version), max_age)
        return {entry["name"]: entry for entry in document.get("resources") or () if dig(entry, "name")}

    async def versions(self, look_up: LookUp, group: str, max_age: float = 0) -> list[str]:
        """Return a group's versions, such as apps/v1, with the preferred one first."""
        document = await self._read(look_up, f"/apis/{group}", max_age)
        return [entry["groupVersion"] for entry in document.get("versions") or () if dig(entry, "groupVersion")]

    async def is_at_least(self, look_up: LookUp, minor: int, max_age: float = _RELEASE_MAX_AGE) -> bool:
        """Whether the server is release 1.`minor` or later, or names no such release. Raise a Refusal if it fails."""
        served = _minor_in(await self._read(look_up, "/version", max_age))
        return served is None or served >= minor

    async def server_minor(self, look_up: LookUp, max_age: float = _RELEASE_MAX_AGE) -> int | None:
        """Return None if the server does not say."""
        try:
            return _minor_in(await self._read(look_up, "/version", max_age))
        except LookUpFailed:
            return None

    async def _read(self, look_up: LookUp, path: str, max_age: float) -> Object:
        cached = self._cached(path)
        if cached.document is not None and time.monotonic() - cached.read_at < max_age:
            return cached.document
        try:
            document = await _fetch(look_up, path)
        except Refusal:
            # While a busy server sheds look-ups, its last answer serves all but those who insist on a new one.
            if cached.document is not None and max_age:
                return cached.document
            raise
        cached.document, cached.read_at = document, time.monotonic()
        return document


def _minor_in(document: Object) -> int | None:
    if version := re.match(r"v1\.(\d+)", str(document.get("gitVersion"))):
        return int(version[1])
    return None


async def _fetch(look_up: LookUp, path: str) -> Object:
    answer = await look_up(path)
    if answer.code == 404:
        return {}
    document = answer.json()
    if not answer.ok or not isinstance(document, dict):
        raise LookUpFailed(path, answer)
    return document
