"""What one cluster says that it serves."""

import re
import time
from collections.abc import Awaitable, Callable

from kubeshim.api.documents import Json, Object, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import api_root

LookUp = Callable[[str], Awaitable[Response]]

_MOST_DOCUMENTS = 512


class Discovery:
    """A cache of discovery documents. Each look-up is made as the caller, and only definite answers are kept."""

    def __init__(self) -> None:
        self._documents: dict[str, tuple[float, Json]] = {}

    async def resources(self, look_up: LookUp, api_version: str, max_age: float = 0) -> dict[str, Object] | None:
        """Return a version's entries by name, such as pods/status: empty if it is not served, None if unknown."""
        document = await self._read(look_up, api_root(api_version), max_age)
        if document is None:
            return None
        return {entry["name"]: entry for entry in document.get("resources") or () if dig(entry, "name")}

    async def server_minor(self, look_up: LookUp, max_age: float = 0) -> int | None:
        version = re.match(r"v1\.(\d+)", str(dig(await self._read(look_up, "/version", max_age), "gitVersion")))
        return int(version[1]) if version else None

    async def _read(self, look_up: LookUp, path: str, max_age: float) -> Json:
        cached = self._documents.get(path)
        if cached and time.monotonic() - cached[0] < max_age:
            return cached[1]
        answer = await look_up(path)
        document = {} if answer.code == 404 else answer.json() if answer.ok else None
        if not isinstance(document, dict):
            return None
        if len(self._documents) >= _MOST_DOCUMENTS:
            self._documents.clear()
        self._documents[path] = (time.monotonic(), document)
        return document
