"""OpenAPI v2 as protobuf, which is how Go clients ask for it. The messages are gnostic's.

Those clients read the definitions, and the PATCH operation of an object to learn whether it takes `dryRun` and
`fieldValidation`. Only those parts are added, since the clients parse the whole document each time that they start.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from kubeshim.api.documents import Object, encode
from kubeshim.repairs.old_discovery.definitions import GROUP_VERSION_KIND, V2_PREFIX, Definitions, group_version_kind
from kubeshim.repairs.old_discovery.paths import missing_paths
from kubeshim.repairs.removed_versions.table import Removed

# The number and type of each field that is read or written here. A type after [] is repeated.
_MESSAGES = {
    "Document": {"paths": (8, "Paths"), "definitions": (9, "NamedSchemas")},
    "Paths": {"path": (2, "[]NamedPath")},
    "NamedPath": {"name": (1, "string"), "value": (2, "PathItem")},
    "PathItem": {"patch": (8, "Operation")},
    "Operation": {"parameters": (8, "[]bytes"), "extensions": (13, "[]Extension")},
    "Extension": {"name": (1, "string"), "value": (2, "Any")},
    "Any": {"yaml": (2, "string")},
    "NamedSchemas": {"entries": (1, "[]NamedSchema")},
    "NamedSchema": {"name": (1, "string"), "value": (2, "Schema")},
    "Schema": {
        "ref": (1, "string"),
        "format": (2, "string"),
        "description": (4, "string"),
        "additional_properties": (21, "OneSchema"),
        "type": (22, "Type"),
        "items": (23, "OneSchema"),
        "properties": (25, "NamedSchemas"),
        "extensions": (31, "[]Extension"),
    },
    "OneSchema": {"schema": (1, "Schema")},
    "Type": {"value": (1, "string")},
}
# Fields of a Schema, by their names in JSON.
_TEXTS = {"$ref": "ref", "format": "format", "description": "description"}
_NESTED = {"items": "items", "additionalProperties": "additional_properties"}


def additions(served: bytes, rows: Iterable[Removed]) -> bytes:
    """Return a Document that holds what the server's lacks."""
    document, added = _document_class()(), _document_class()()
    try:
        document.ParseFromString(served)
    except message.DecodeError:
        return b""
    paths = {path.name: path.value for path in document.paths.path}
    definitions = Definitions(_Schemas(document.definitions), V2_PREFIX)
    for row, old, new in missing_paths(paths, rows):
        if old.subresource or old.watch_path:
            continue
        definitions.add_kind(row, old, new)
        if paths[new.path].HasField("patch"):
            patch = added.paths.path.add(name=old.path).value.patch
            patch.parameters.extend(paths[new.path].patch.parameters)
            _add_extension(patch, GROUP_VERSION_KIND, group_version_kind(old, row.kind))
    for name, schema in definitions.added.items():
        _write(schema, added.definitions.entries.add(name=name).value)
    return bytes(added.SerializeToString())


class _Schemas(Mapping[str, Object]):
    """Definitions in their JSON form, each converted when it is asked for."""

    def __init__(self, definitions: Any) -> None:
        self._messages = {entry.name: entry.value for entry in definitions.entries}

    def __getitem__(self, name: str) -> Object:
        return _read(self._messages[name])

    def __contains__(self, name: object) -> bool:
        return name in self._messages

    def __iter__(self) -> Iterator[str]:
        return iter(self._messages)

    def __len__(self) -> int:
        return len(self._messages)


def _read(source: Any) -> Object:
    """An extension stays YAML text, which for a plain word is that word."""
    schema: Object = {key: getattr(source, field) for key, field in _TEXTS.items()}
    schema |= {key: _read(getattr(source, field).schema) for key, field in _NESTED.items() if source.HasField(field)}
    schema |= {extension.name: extension.value.yaml.strip() for extension in source.extensions}
    if source.properties.entries:
        schema["properties"] = {entry.name: _read(entry.value) for entry in source.properties.entries}
    return schema


def _write(schema: Object, target: Any) -> None:
    # A schema for any value is empty, and still has to be there.
    target.SetInParent()
    for key, value in schema.items():
        if key in _TEXTS:
            setattr(target, _TEXTS[key], value)
        elif key in _NESTED:
            _write(value, getattr(target, _NESTED[key]).schema)
        elif key == "type":
            target.type.value = value
        elif key == "properties":
            for name, field in value.items():
                _write(field, target.properties.entries.add(name=name).value)
        else:
            _add_extension(target, key, value)


def _add_extension(target: Any, name: str, value: object) -> None:
    # JSON is YAML.
    target.extensions.add(name=name).value.yaml = encode(value).decode()


@cache
def _document_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="openapi.proto", syntax="proto3")
    scalars = {"string": descriptor_pb2.FieldDescriptorProto.TYPE_STRING}
    scalars["bytes"] = descriptor_pb2.FieldDescriptorProto.TYPE_BYTES
    for message_name, fields in _MESSAGES.items():
        described = file.message_type.add(name=message_name)
        for name, (number, notation) in fields.items():
            field = described.field.add(name=name, number=number)
            type_name = notation.removeprefix("[]")
            if type_name != notation:
                field.label = field.LABEL_REPEATED
            if type_name in scalars:
                field.type = scalars[type_name]
            else:
                field.type_name = f".{type_name}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Document"))
