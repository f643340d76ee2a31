"""A CRD's schema, between a beta CRD that pruned nothing and a v1 CRD, which prunes whatever its schema does not keep.

Marking every object with x-kubernetes-preserve-unknown-fields also makes most loose schemas structural, as v1 demands:
a node so marked needs no type.
"""

from collections.abc import Container, Iterator
from copy import deepcopy
from hashlib import sha256

from kubeshim.api.documents import Json, Object
from kubeshim.repairs.removed_versions.conversion import entries, fill, part

_KEEP = "x-kubernetes-preserve-unknown-fields"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_BOTH_TYPES = [{"type": "integer"}, {"type": "string"}]
# The server knows these fields of a resource, and is particular about what a schema says of them.
_IMPLICIT = {"apiVersion": "string", "kind": "string", "metadata": "object"}
_NAMES = ("name", "generateName")
# With these alone, a schema for a field of metadata asks nothing that the server does not ask anyway.
_DESCRIBING = {"type", "description", "format", "properties", "additionalProperties", "items", "required"}
# A node's path holds those of the nodes above it, so one huge key would be repeated for all below it.
_LONGEST_PATH = 700


def keeping_everything(schema: Object) -> Object:
    """Return a schema that validates as this one does and prunes nothing."""
    schema = deepcopy(schema)
    for _, node in _nodes(schema):
        if node is schema or node.get("x-kubernetes-embedded-resource"):
            _type_implicit_fields(node)
        _mark_int_or_string(node)
        if node.get("type") == "array":
            fill(node, items={})
        if node.get("additionalProperties") is True:
            # It allows what is allowed anyway, and v1 would prune below it.
            del node["additionalProperties"]
        if node.get("type") in (None, "", "object") and not node.get(_INT_OR_STRING):
            node[_KEEP] = True
            if node is not schema and not node.get("type"):
                node["nullable"] = True
    return schema


def own_marks(schema: Object) -> list[str]:
    """Name the marks that a schema has already, which could not be told afterwards from those that it gains."""
    return [name for name, _, _ in _marks(schema)]


def as_first_written(schema: Object, own: Container[str]) -> Object | None:
    """Undo `keeping_everything`. Return None for a schema that it cannot have made."""
    plain = deepcopy(schema)
    for name, node, mark in _marks(plain):
        if name not in own:
            del node[mark]
    if keeping_everything(plain) != schema:
        return None
    return plain


def _marks(schema: Object) -> Iterator[tuple[str, Object, str]]:
    for path, node in _nodes(schema):
        if node.get(_KEEP):
            yield f"{path}/{_KEEP}", node, _KEEP
        if node.get("nullable") and not node.get("type"):
            yield f"{path}/nullable", node, "nullable"


def _nodes(node: Json, path: str = "") -> Iterator[tuple[str, Object]]:
    """Walk the nodes that decide what is pruned. Each is read only after the caller has had it."""
    if not isinstance(node, dict):
        return
    if len(path) > _LONGEST_PATH:
        path = sha256(path.encode()).hexdigest()
    yield path, node
    is_resource = not path or node.get("x-kubernetes-embedded-resource")
    for name, child in part(node, "properties").items():
        if not (is_resource and name in _IMPLICIT):
            yield from _nodes(child, f"{path}.{name}")
    yield from _nodes(node.get("items"), f"{path}[]")
    yield from _nodes(node.get("additionalProperties"), f"{path}{{}}")


def _type_implicit_fields(resource: Object) -> None:
    for name, kind in _IMPLICIT.items():
        fill(part(resource, "properties", name), type=kind)
    metadata = part(resource, "properties", "metadata")
    metadata.pop("description", None)
    fields = part(metadata, "properties")
    for name in list(fields):
        if name in _NAMES:
            fill(part(fields, name), type="string")
        elif _only_describes(fields[name], is_map=name in ("labels", "annotations")):
            # Generators spelt out all of ObjectMeta, where v1 lets a schema speak only of the names.
            del fields[name]


def _only_describes(field: Json, is_map: bool) -> bool:
    describing = _DESCRIBING
    if is_map:
        describing = _DESCRIBING - {"required", "properties", "format"}
    return all(
        node.keys() <= describing and node.get("additionalProperties") is not False
        for _, node in _nodes(field, "field")
    )


def _mark_int_or_string(node: Object) -> None:
    for junction in ("anyOf", "oneOf"):
        if entries(node, junction) in (_BOTH_TYPES, _BOTH_TYPES[::-1]) and (junction == "anyOf" or "anyOf" not in node):
            del node[junction]
            node.update({"anyOf": deepcopy(_BOTH_TYPES), _INT_OR_STRING: True})
