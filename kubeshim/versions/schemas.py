"""A CRD's schema, between a beta CRD that pruned nothing and a v1 CRD, which prunes whatever its schema does not keep.

Marking every object with x-kubernetes-preserve-unknown-fields also makes most loose schemas structural, as v1 demands:
a node so marked needs no type.
"""

from collections.abc import Iterator
from copy import deepcopy

from kubeshim.kube.documents import Json, Object
from kubeshim.versions.conversion import entries, fill, part

_KEEP = "x-kubernetes-preserve-unknown-fields"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_BOTH_TYPES = [{"type": "integer"}, {"type": "string"}]
# The server knows these fields of a resource, and is particular about what a schema says of them.
_IMPLICIT = {"apiVersion": "string", "kind": "string", "metadata": "object"}


def keeping_everything(schema: Object) -> Object:
    """Return a schema that validates as this one does and prunes nothing."""
    schema = deepcopy(schema)
    for node in _nodes(schema, resource=True):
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


def as_first_written(schema: Object) -> Object | None:
    """Undo `keeping_everything`. Return None for a schema that it cannot have made."""
    if not schema.get(_KEEP):
        return None
    plain = deepcopy(schema)
    for node in _nodes(plain, resource=True):
        if node.pop(_KEEP, None) and not node.get("type"):
            node.pop("nullable", None)
    return plain if keeping_everything(plain) == schema else None


def _nodes(node: Json, resource: bool = False) -> Iterator[Object]:
    """Walk the nodes that decide what is pruned. Each is read only after the caller has had it."""
    if not isinstance(node, dict):
        return
    yield node
    implicit = _IMPLICIT if resource or node.get("x-kubernetes-embedded-resource") else {}
    named = [child for name, child in part(node, "properties").items() if name not in implicit]
    for child in (*named, node.get("items"), node.get("additionalProperties")):
        yield from _nodes(child)


def _type_implicit_fields(resource: Object) -> None:
    for name, kind in _IMPLICIT.items():
        fill(part(resource, "properties", name), type=kind)
    metadata = part(resource, "properties", "metadata")
    metadata.pop("description", None)
    for name in ("name", "generateName"):
        fill(part(metadata, "properties", name), type="string")


def _mark_int_or_string(node: Object) -> None:
    for junction in ("anyOf", "oneOf"):
        if entries(node, junction) in (_BOTH_TYPES, _BOTH_TYPES[::-1]) and (junction == "anyOf" or "anyOf" not in node):
            del node[junction]
            node.update({"anyOf": deepcopy(_BOTH_TYPES), _INT_OR_STRING: True})
