"""The shapes of the built-in kinds, removed versions included. `make schema` generates the data from real servers."""

from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from kubeshim.api.paths import Target
from kubeshim.schema.archive import Archive
from kubeshim.schema.models import Models, resource_key, target_at
from kubeshim.schema.shapes import ANY, Shape

# Its releases are named like 1.34. Each holds only the resources that no later one serves.
ARCHIVE = Archive(Path(__file__).with_name("data"))

_CACHED_RESOURCES = 1024


def newest_minor() -> int:
    """Return the newest Kubernetes release that the schema covers: 34 for 1.34."""
    return int(next(reversed(ARCHIVE.releases)).partition(".")[2])


def shape_of(target: Target) -> Shape:
    """Return the shape of one object at the target (a Scale for /scale), or ANY for a resource that is not built in.

    A removed version has the shape that it had in the last release that served it.
    """
    return _describe(target.group, target.version, target.plural, target.subresource)[1]


def kind_of(target: Target) -> str:
    """Return the kind of one object at the target (Scale for /scale), or "" for a resource that is not built in."""
    return _describe(target.group, target.version, target.plural, target.subresource)[0]


def targets() -> Iterator[Target]:
    """Yield a get, without namespace or name, for each built-in resource and subresource in each of its versions."""
    return filter(None, (target_at(key, "get") for key in ARCHIVE.keys("resources")))


@lru_cache(_CACHED_RESOURCES)
def _describe(group: str, version: str, plural: str, subresource: str) -> tuple[str, Shape]:
    key = resource_key(Target("", group, version, plural, subresource=subresource))
    for release in reversed(ARCHIVE.releases):
        if model := ARCHIVE.release(release)["resources"].get(key):
            return model.rpartition(".")[2], _models(release)[model]
    return "", ANY


@cache
def _models(release: str) -> Models:
    return Models(ARCHIVE.release(release)["models"])
