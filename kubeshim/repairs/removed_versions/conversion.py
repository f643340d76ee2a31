"""How one object of a removed version differs from its successor.

Conversions get whatever a client sent, a part of an object or nonsense included. They leave alone what they do not
recognise, so that the server has the last word on it.
"""

from collections.abc import Mapping
from copy import deepcopy

from kubeshim.api.documents import FieldPath, Json, Object, dig, spell
from kubeshim.call import Write
from kubeshim.errors import Refusal

REPAIR = "removed-versions"


class Conversion:
    """The base class suits two versions with one shape and meaning. Methods change the object in place."""

    # Old paths that can be converted only as part of a whole object.
    entangled: tuple[tuple[str, ...], ...] = ()
    # Old paths that differ or had other defaults, where a part can be converted by itself if need be.
    differs: tuple[tuple[str, ...], ...] = ()
    # Names of the successor's fields that the old version has in another form.
    converts: frozenset[str] = frozenset()
    # For the server's messages: a pattern for a field's new path, and its old one.
    old_paths: Mapping[str, str] = {}
    # Where the successor is stricter: a pattern for the server's complaint, and what to tell the client about it.
    stricter: Mapping[str, str] = {}

    @property
    def has_defaults(self) -> bool:
        return type(self).default is not Conversion.default

    def to_old(self, live: Object) -> None:
        """Turn the successor's object into the old version's."""

    def default(self, body: Object, live: Object | None) -> None:
        """Give a whole object of the old version the defaults that the successor lacks or has changed."""

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        """Turn the old version's object into the successor's. Never refuse a value that `live` already has."""


def part(document: Json, *path: str) -> Object:
    """Return the object at a path. Where there is none, return an empty one that belongs to nothing."""
    found = dig(document, *path)
    if isinstance(found, dict):
        return found
    return {}


def entries(document: Json, *path: str) -> list[Object]:
    """Return the objects in the list at a path."""
    found = dig(document, *path)
    if not isinstance(found, list):
        return []
    return [entry for entry in found if isinstance(entry, dict)]


def fill(holder: Object, **defaults: Json) -> None:
    """Default as the server does, to which null, an empty string and an absent key are all the same."""
    for key, value in defaults.items():
        if holder.get(key) in (None, ""):
            holder[key] = deepcopy(value)


def move(holder: Object, source: str, destination: str) -> None:
    """Move a value, if there is one, between two dotted paths. A parent that this empties goes too."""
    *parents, key = source.split(".")
    origin = part(holder, *parents)
    if key not in origin:
        return
    value = origin.pop(key)
    if parents and not origin:
        del part(holder, *parents[:-1])[parents[-1]]
    *parents, key = destination.split(".")
    for parent in parents:
        fill(holder, **{parent: {}})
        holder = part(holder, parent)
    holder[key] = value


def annotate(body: Object, name: str, value: str) -> None:
    fill(body, metadata={})
    fill(part(body, "metadata"), annotations={})
    part(body, "metadata", "annotations")[name] = value


def inexpressible(field: FieldPath, why: str) -> Refusal:
    return Refusal(REPAIR, f"{spell(field)}: {why}")
