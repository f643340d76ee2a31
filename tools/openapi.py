"""Reads an apiserver's OpenAPI v2 document into the notation of kubeshim.schema.models."""

from collections.abc import Container

from kubeshim.api.documents import Object, dig
from kubeshim.api.http import Headers, Request
from kubeshim.api.paths import target_of
from kubeshim.schema.models import resource_key

_BY_NAME = {"MicroTime": "microtime", "Quantity": "any", "IntOrString": "any"}
_BY_FORMAT = {"byte": "bytes", "date-time": "time"}


def read_release(document: Object, known: Container[str]) -> Object:
    """Return the resources that are not yet known, and the models that they reach."""
    reader = _Reader(document["definitions"])
    resources = {key: reader.notation(schema) for key, schema in _object_schemas(document).items() if key not in known}
    return {"resources": resources, "models": reader.models}


def _object_schemas(document: Object) -> dict[str, Object]:
    schemas = {}
    for path, operations in document["paths"].items():
        target = target_of(Request(method="GET", path=path, headers=Headers()))
        if target is None or target.watch_path:
            continue
        # What is created need not be what is answered: an Eviction or a rollback draws a Status.
        bodies = (each.get("schema") for verb in ("post", "put") for each in dig(operations, verb, "parameters") or ())
        read = dig(operations, "get", "responses", "200", "schema") if target.name else None
        if schema := next((each for each in (read, *bodies) if dig(each, "$ref")), None):
            schemas[resource_key(target)] = schema
    return schemas


class _Reader:
    def __init__(self, definitions: Object) -> None:
        self._definitions = definitions
        self.models: Object = {}

    def notation(self, schema: Object) -> str:
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if "properties" in self._definitions[name]:
                return self._model(name)
            return _BY_NAME.get(name.rpartition(".")[2]) or self.notation(self._definitions[name])
        if "items" in schema:
            return f"[]{self.notation(schema['items'])}"
        if isinstance(schema.get("additionalProperties"), dict):
            return f"{{}}{self.notation(schema['additionalProperties'])}"
        form: str = _BY_FORMAT.get(schema.get("format", "")) or schema.get("type", "object")
        return "any" if form == "object" else form

    def _model(self, name: str) -> str:
        if name not in self.models:
            model = self.models[name] = {"fields": {}}
            for field, schema in self._definitions[name]["properties"].items():
                model["fields"][field] = self.notation(schema)
                if keys := schema.get("x-kubernetes-list-map-keys"):
                    model.setdefault("keys", {})[field] = keys
                if "items" in schema and "merge" in schema.get("x-kubernetes-patch-strategy", ""):
                    model.setdefault("merges", {})[field] = schema.get("x-kubernetes-patch-merge-key", "")
        return name
