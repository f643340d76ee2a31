"""OpenAPI paths of a removed version, made from its successor's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubeshim.api.documents import Object, decode, encode
from kubeshim.api.http import Headers, Request
from kubeshim.api.paths import Target, target_of
from kubeshim.repairs.old_discovery.definitions import GROUP_VERSION_KIND, Definitions, group_version_kind
from kubeshim.repairs.removed_versions.table import Removed, in_version


class MissingPath(NamedTuple):
    row: Removed
    old: Target
    new: Target


def missing_paths(served: Iterable[str], rows: Iterable[Removed]) -> Iterator[MissingPath]:
    """Yield the paths of each row that the server lacks, and whose successor it has."""
    targets = defaultdict(list)
    for path in served:
        if target := target_of(Request(method="GET", path=path, headers=Headers())):
            targets[target.api_version, target.plural].append(target)
    for row in rows:
        if (row.api_version, row.plural) in targets:
            continue
        successors = (targets.get((successor, row.plural)) for successor in row.successors)
        for new in next(filter(None, successors), ()):
            yield MissingPath(row, in_version(new, row.api_version), new)


def old_paths(served: Object, rows: Iterable[Removed], definitions: Definitions) -> Object:
    """Return the path items to add, and gather the definitions that they need."""
    added = {}
    for row, old, new in missing_paths(served, rows):
        names = definitions.add_kind(row, old, new)
        text = encode(served[new.path])
        for new_name, old_name in names.items():
            text = text.replace(encode(definitions.prefix + new_name), encode(definitions.prefix + old_name))
        item = added[old.path] = decode(text)
        for operation in item.values():
            if isinstance(operation, dict):
                _restate(operation, old, new)
    return added


def _restate(operation: Object, old: Target, new: Target) -> None:
    operation["deprecated"] = True
    operation["operationId"] = operation.get("operationId", "").replace(_title(new), _title(old), 1)
    group = _camel_case(old.group)
    operation["tags"] = [f"{group[0].lower()}{group[1:]}_{old.version}"]
    if kind := operation.get(GROUP_VERSION_KIND):
        operation[GROUP_VERSION_KIND] = group_version_kind(old, kind["kind"])


def _title(target: Target) -> str:
    """Spell a version as the server does in an operation's name: RbacAuthorizationV1beta1."""
    return _camel_case(target.group) + target.version.capitalize()


def _camel_case(group: str) -> str:
    return "".join(word.capitalize() for word in group.removesuffix(".k8s.io").split("."))
