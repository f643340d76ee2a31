"""Regenerates the profiles of client-go from the Go types of each Kubernetes release. `make profiles` runs it."""

import re

from kubeshim.api.documents import Object
from kubeshim.clients.shipped import archive_of
from kubeshim.clients.traits import Trait
from kubeshim.schema.builtin import kind_of, targets
from kubeshim.schema.models import resource_key
from tools.go_types import RELEASES, Types, read_release

LIBRARY = "client-go"

_SCALARS = {
    "string": "string",
    "bytes": "bytes",
    "bool": "boolean",
    "int32": "integer",
    "int64": "integer",
    "double": "number",
    "Time": "time",
    "MicroTime": "microtime",
    "ExtraValue": "[]string",
}
# These write their own JSON, which has no fixed fields.
_UNTYPED = re.compile(r"Quantity|IntOrString|RawExtension|FieldsV1|JSON|JSONSchemaPropsOrStringArray")


def profile(minor: int) -> Object:
    types = read_release(minor)
    models: Object = {}
    resources = {}
    for target in targets():
        kind = f"{target.api_version}.{kind_of(target)}"
        is_stored = f"{kind}List" in types.kinds
        if is_stored and target.subresource in ("", "status", "approval", "finalize"):
            resources[resource_key(target)] = dict.fromkeys(("get", "update"), _notation(kind, types, models))
    return {
        "library": LIBRARY,
        "package": LIBRARY,
        "version": f"1.{minor}",
        # A Go program sends its own name.
        "userAgent": "",
        "kubernetesMinor": minor,
        "traits": [Trait.WRITES_GO_STRUCTS],
        "resources": resources,
        "models": models,
    }


def _notation(its_type: str, types: Types, models: Object) -> str:
    """Return how a profile writes a type, and add the models that it reaches."""
    name = its_type.rpartition(".")[2]
    if name in _SCALARS:
        return _SCALARS[name]
    if _UNTYPED.fullmatch(name):
        return "any"
    if name in ("JSONSchemaPropsOrArray", "JSONSchemaPropsOrBool"):
        # Only a schema has fields to lose, and a model leaves any other value alone.
        its_type = its_type.rpartition("Or")[0]
    if its_type not in models:
        # Entered before its fields are read, since a schema holds itself.
        models[its_type] = {}
        models[its_type] = {"fields": dict(sorted(_fields(its_type, types, models).items()))}
    return its_type


def _fields(message: str, types: Types, models: Object) -> dict[str, str]:
    fields = {}
    if message in types.kinds:
        fields = {"apiVersion": "string", "kind": "string"}
    for field in types.messages[message]:
        if field.name:
            fields[field.name] = field.container + _notation(field.type, types, models)
        else:
            fields |= _fields(field.type, types, models)
    return fields


def main() -> None:
    archive_of(LIBRARY).write({f"{LIBRARY}-1.{minor}": profile(minor) for minor in RELEASES})


if __name__ == "__main__":
    main()
