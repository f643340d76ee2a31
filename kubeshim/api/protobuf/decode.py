"""A protobuf body turned into the JSON that Go would write for the same object."""

from collections.abc import Callable
from datetime import datetime, timedelta

from google.protobuf.message import DecodeError
from msgspec import Raw
from msgspec.json import Decoder

from kubeshim.api.documents import Json, Object, encode
from kubeshim.api.limits import MAX_DEPTH, MAX_VALUES, too_deep, too_many_values
from kubeshim.api.protobuf.messages import MAP_ENTRY, Field, parser_of

_MAGIC = b"k8s\0"
_EPOCH = datetime(1970, 1, 1)
# Each level of nesting holds a copy of its own bytes while the levels below it are read.
_MOST_BYTES_HELD = 48 << 20

_checked_json = Decoder(Raw).decode


def as_json(body: bytes) -> bytes | None:
    """Return None for a body that is damaged, or that has a kind or a field that kubeshim does not know."""
    if not body.startswith(_MAGIC):
        return None
    reader = _Reader()
    try:
        envelope = reader.message(body.removeprefix(_MAGIC), "runtime.Unknown")
        api_version, kind = envelope.get("apiVersion", ""), envelope.get("kind", "")
        message = f"{api_version}.{kind}"
        if kind in ("DeleteOptions", "Status"):
            # These serve every API version, and are labelled with any of them.
            message = f"meta.k8s.io/v1.{kind}"
        return encode({"kind": kind, "apiVersion": api_version, **reader.fields(envelope.get("raw", b""), message)})
    except DecodeError, ValueError, OverflowError:
        # The last two are for text that is not UTF-8, embedded JSON that is broken, and a time out of range.
        return None


class _Reader:
    """Reads one body, within the limits on any body."""

    def __init__(self) -> None:
        self._values = 0
        self._depth = 0
        self._bytes_held = 0

    def message(self, data: bytes, message: str) -> Json:
        fields = self.fields(data, message)
        if special := _OWN_JSON.get(message.rpartition(".")[2]):
            return special(fields)
        return fields

    def fields(self, data: bytes, message: str) -> Object:
        self._depth += 1
        self._bytes_held += len(data)
        if self._depth > MAX_DEPTH or self._bytes_held > _MOST_BYTES_HELD:
            raise too_deep("the body")
        fields = {}
        for field, raw in parser_of(message).parse(data):
            if field.omit_zero and not raw:
                continue
            value = self._field(field, raw)
            if not field.name:
                fields.update(value)
            elif value is not None:
                fields[field.name] = value
        self._depth -= 1
        self._bytes_held -= len(data)
        return fields

    def _field(self, field: Field, raw: Json) -> Json:
        if field.container == "[]":
            return [self._value(entry, field.type) for entry in raw]
        if field.container == "{}":
            values = {}
            for entry in raw:
                parts = {part.name: data for part, data in MAP_ENTRY.parse(entry)}
                values[parts.get("key", b"").decode()] = self._value(parts.get("value", b""), field.type)
            return values
        return self._value(raw, field.type)

    def _value(self, raw: Json, its_type: str) -> Json:
        self._values += 1
        if self._values > MAX_VALUES:
            raise too_many_values("the body")
        if its_type == "string":
            return raw.decode()
        if "." in its_type:
            return self.message(raw, its_type)
        # Numbers are ready, and bytes are written as base64.
        return raw


def _time(fields: Object, precision: str) -> str | None:
    if not fields:
        return None
    since_epoch = timedelta(seconds=fields.get("seconds", 0), microseconds=fields.get("nanos", 0) // 1000)
    return f"{(_EPOCH + since_epoch).isoformat(timespec=precision)}Z"


def _int_or_string(fields: Object) -> Json:
    if fields.get("type"):
        return fields.get("strVal", "")
    return fields.get("intVal", 0)


def _embedded(data: bytes | None) -> Raw | None:
    if not data:
        return None
    return _checked_json(data)


# The types that do not appear in JSON as an object of their fields.
_OWN_JSON: dict[str, Callable[[Object], Json]] = {
    "Time": lambda fields: _time(fields, "seconds"),
    "MicroTime": lambda fields: _time(fields, "microseconds"),
    "Quantity": lambda fields: fields.get("string", "0"),
    "IntOrString": _int_or_string,
    "ExtraValue": lambda fields: fields.get("items", []),
    "FieldsV1": lambda fields: _embedded(fields.get("Raw")),
    "RawExtension": lambda fields: _embedded(fields.get("raw")),
    "JSON": lambda fields: _embedded(fields.get("raw")),
    "JSONSchemaPropsOrArray": lambda fields: fields.get("jSONSchemas", fields.get("schema")),
    "JSONSchemaPropsOrBool": lambda fields: fields.get("schema", fields.get("allows", False)),
    "JSONSchemaPropsOrStringArray": lambda fields: fields.get("property", fields.get("schema")),
}
