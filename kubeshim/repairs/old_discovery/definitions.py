"""OpenAPI definitions of a removed version's kinds.

Fields and types are those of the version's last release, from the built-in schema. Descriptions come from the server's
own definition of the successor. A type that both versions use, such as a pod's, is the server's.
"""

from collections.abc import Mapping

from kubeshim.api.documents import Object, dig
from kubeshim.api.paths import Target
from kubeshim.repairs.removed_versions.table import Removed
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import Shape

GROUP_VERSION_KIND = "x-kubernetes-group-version-kind"
V2_PREFIX = "#/definitions/"
V3_PREFIX = "#/components/schemas/"

_PATCH_STRATEGY = "x-kubernetes-patch-strategy"
_FORMATS = {"bytes": "byte", "time": "date-time", "microtime": "date-time"}


class Definitions:
    """Gathers in `added` what the server's definitions lack. `prefix` is how references to them start."""

    def __init__(self, served: Mapping[str, Object], prefix: str) -> None:
        self._served = served
        self.prefix = prefix
        self.added: Object = {}

    def add_kind(self, row: Removed, old: Target, new: Target) -> dict[str, str]:
        """Define what `old` addresses, and its list. Return the old names by those of the successor."""
        shape, successor = shape_of(old), shape_of(new).name
        if not shape.name:
            return {}
        self._define(row, shape, successor)
        names = {successor: shape.name}
        if not old.subresource and f"{successor}List" in self._served:
            fields = {name: Shape("string") for name in ("apiVersion", "kind")}
            fields["metadata"] = Shape("object", "io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta")
            fields["items"] = Shape("list", items=shape)
            self._define(row, Shape("object", f"{shape.name}List", fields), f"{successor}List")
            names[f"{successor}List"] = f"{shape.name}List"
        for name in self.added.keys() & names.values():
            self.added[name][GROUP_VERSION_KIND] = [group_version_kind(old, name.rpartition(".")[2])]
        if not old.subresource and shape.name in self.added:
            description = dig(self._served.get(successor), "description") or ""
            notice = f"DEPRECATED: kubeshim translates {row.api_version} {row.kind} to {new.api_version}."
            self.added[shape.name]["description"] = f"{notice} {description}".strip()
        return names

    def _define(self, row: Removed, shape: Shape, successor: str) -> None:
        if shape.name in self.added or shape.name in self._served:
            return
        model = self._served.get(successor, {})
        properties: Object = {}
        # Registered before its fields are, since a definition may refer to itself.
        self.added[shape.name] = {**_remarks(row, model), "type": "object", "properties": properties}
        for name, field in shape.fields.items():
            counterpart = dig(model, "properties", name) or {"description": f"Converted for {row.successor}."}
            properties[name] = self._schema(row, field, counterpart)

    def _schema(self, row: Removed, shape: Shape, model: Object) -> Object:
        """`model` is the successor's schema for the same place, or empty."""
        schema = _remarks(row, model)
        referred = (model.get("$ref") or dig(model, "allOf", 0, "$ref") or "").removeprefix(self.prefix)
        if shape.form == "object":
            self._define(row, shape, referred)
            schema |= self._reference(shape.name)
        elif shape.form == "list":
            schema |= {"type": "array", "items": self._schema(row, shape.entry, model.get("items", {}))}
            if shape.merges:
                schema[_PATCH_STRATEGY] = "merge"
            if shape.merge_key:
                schema["x-kubernetes-patch-merge-key"] = shape.merge_key
        elif shape.form == "map":
            values = self._schema(row, shape.entry, model.get("additionalProperties", {}))
            schema |= {"type": "object", "additionalProperties": values}
        elif shape.form in _FORMATS:
            schema |= {"type": "string", "format": _FORMATS[shape.form]}
        elif shape.form != "any":
            schema["type"] = shape.form
        elif referred in self._served and "properties" not in self._served[referred]:
            # Such as a quantity, or an integer or string.
            schema |= self._reference(referred)
        return schema

    def _reference(self, name: str) -> Object:
        reference = {"$ref": self.prefix + name}
        if self.prefix == V3_PREFIX:
            # Version 3 ignores whatever stands beside a reference.
            return {"allOf": [reference]}
        return reference


def group_version_kind(target: Target, kind: str) -> Object:
    return {"group": target.group, "kind": kind, "version": target.version}


def _remarks(row: Removed, model: Object) -> Object:
    """Return what holds for the old version too."""
    remarks = {}
    if description := model.get("description"):
        remarks["description"] = description
        if row.conversion.has_defaults and "default" in description.lower():
            remarks["description"] += (
                f"\n\nThat describes {row.successor}. The default in {row.api_version} may differ."
            )
    # With this, `kubectl apply` clears a Deployment's rollingUpdate when its strategy changes.
    if model.get(_PATCH_STRATEGY) == "retainKeys":
        remarks[_PATCH_STRATEGY] = "retainKeys"
    return remarks
