"""The objects of a Helm manifest, moved from one API version to another. Other documents keep their text."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from kubeshim.api import helm
from kubeshim.api.documents import Json, Object, clone, dig
from kubeshim.api.limits import OverLimit
from kubeshim.api.paths import Target
from kubeshim.call import Write
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.lens import Translation
from kubeshim.repairs.removed_versions.table import REMOVED, Removed, in_version
lazy from kubeshim.api.yaml_files import dump

NAME = "helm-records"

_ROWS = {(row.api_version, row.kind): row for row in REMOVED if row.successor}
_LEADING_COMMENTS = re.compile(r"(#.*\n)*")


def rows_named_in(manifest: str) -> list[Removed]:
    """Return the rows that a manifest may use, without reading its YAML."""
    versions = {found[1] for found in re.finditer(r"""apiVersion["']?\s*:\s*["']?([\w./]+)""", manifest)}
    return [row for row in _ROWS.values() if row.api_version in versions and row.kind in manifest]


def objects(manifest: str, kinds: set[str]) -> Iterator[Object]:
    for piece in helm.pieces(manifest):
        with suppress(OverLimit):
            yield from helm.objects_in(helm.read_piece(piece, *kinds))


def moved(manifest: str, kinds: set[str], version_for: Callable[[Object], str | None]) -> str:
    """Move each object of these kinds for which `version_for` names a version. One that cannot be moved stays."""
    result = []
    for piece in helm.pieces(manifest):
        try:
            result.append(_moved_piece(piece, kinds, version_for))
        except Refusal:
            result.append(piece)
    return "".join(result)


def _moved_piece(piece: str, kinds: set[str], version_for: Callable[[Object], str | None]) -> str:
    document = helm.read_piece(piece, *kinds)
    old_versions = set()
    for each in helm.objects_in(document):
        if version := version_for(each):
            old_versions.add(each["apiVersion"])
            _move(each, version)
    if not old_versions:
        return piece
    # Helm's first comment names the template.
    heading = next(_LEADING_COMMENTS.finditer(piece))[0]
    return f"{heading}# kubeshim translated this from {', '.join(sorted(old_versions))}\n{dump(document)}"


def _move(document: Object, version: str) -> None:
    """Go by way of the successor, since there is no conversion between two removed versions."""
    source, destination = (_ROWS.get((each, document["kind"])) for each in (document["apiVersion"], version))
    if source and not destination:
        _to_successor(document, source, version)
    elif source:
        _to_successor(document, source, source.successor)
    if destination:
        current = clone(document)
        _translation(destination, document["apiVersion"]).show(document, lambda note: None)
        returned = clone(document)
        _to_successor(returned, destination, current["apiVersion"])
        if not _holds(returned, current):
            raise Refusal(NAME, f"{version} lacks a field of this object")


def _to_successor(document: Object, row: Removed, successor: str) -> None:
    _translation(row, successor).restore(document, Write("create", clone(document)), None)


def _translation(row: Removed, successor: str) -> Translation:
    old = in_version(Target("create", "", "", row.plural), row.api_version)
    return Translation(old, in_version(old, successor), row.conversion)


def _holds(whole: Json, part: Json) -> bool:
    if isinstance(part, dict):
        return all(_holds(dig(whole, key), value) for key, value in part.items())
    if isinstance(part, list):
        return all(_holds(dig(whole, index), value) for index, value in enumerate(part))
    return part is None or bool(whole == part)
