"""The notation in which profiles and the server's schema describe objects, and the shapes that are built from it.

    {"fields": {"name": "string", "ports": "[]V1ContainerPort", "labels": "{}string"},
     "required": ["name"], "allowed": {"name": ["a", "b"]}, "unknownFields": "rejected",
     "keys": {"ports": ["containerPort", "protocol"]}, "merges": {"ports": "containerPort"}}

A type is a scalar form, the name of another model, or either of those after `[]` for a list or `{}` for a map.
"""

from collections.abc import Mapping
from typing import get_args

from kubeshim.api.documents import Object
from kubeshim.api.paths import Target
from kubeshim.schema.shapes import ANY, Form, Shape

SCALARS = {form: Shape(form) for form in get_args(Form) if form not in ("object", "map", "list")} | {"any": ANY}


class Models:
    """Builds each model's shape once, on first use."""

    def __init__(self, descriptions: Mapping[str, Object]) -> None:
        self._descriptions = descriptions
        self._shapes = dict(SCALARS)

    def __getitem__(self, name: str) -> Shape:
        if name not in self._shapes:
            description = self._descriptions[name]
            # Registered before its fields are built, since a model may hold itself.
            shape = self._shapes[name] = Shape("object", name, required=frozenset(description.get("required", ())))
            shape.unknown_fields = description.get("unknownFields", "dropped")
            for field, notation in description["fields"].items():
                shape.fields[field] = self._field(description, field, notation)
        return self._shapes[name]

    def _field(self, description: Object, field: str, notation: str) -> Shape:
        if notation.startswith("{}"):
            return Shape("map", items=self._field(description, field, notation[2:]))
        if notation.startswith("[]"):
            merge_key = description.get("merges", {}).get(field)
            keys = description.get("keys", {}).get(field, [])
            if merge_key and not keys:
                keys = [merge_key]
            return Shape(
                "list",
                items=self._field(description, field, notation[2:]),
                keys=tuple(keys),
                merges=merge_key is not None,
                merge_key=merge_key or "",
            )
        if field in description.get("allowed", ()):
            return Shape("string", allowed=frozenset(description["allowed"][field]))
        return self[notation]


def resource_key(target: Target) -> str:
    """Name a resource as the tables do, by its path without namespace or name: /apis/apps/v1/deployments/scale."""
    return Target("", target.group, target.version, target.plural, subresource=target.subresource).path


def target_at(key: str, verb: str) -> Target | None:
    """The reverse of `resource_key`. None for a key that names no resource."""
    match key.split("/")[1:]:
        case ["api", version, plural, *rest]:
            return Target(verb, "", version, plural, subresource="/".join(rest))
        case ["apis", group, version, plural, *rest]:
            return Target(verb, group, version, plural, subresource="/".join(rest))
    return None
