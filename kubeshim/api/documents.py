"""JSON documents as plain dicts and lists, and the limits on them."""

from typing import Any

import msgspec

from kubeshim.catalog import LIMIT
from kubeshim.errors import Refusal

Json = Any
Object = dict[str, Any]
FieldPath = tuple[str | int, ...]

MAX_REQUEST_BYTES = 16 << 20
MAX_OBJECT_BYTES = 64 << 20

decode = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder().encode
canonical = msgspec.json.Encoder(order="sorted").encode


def parse(data: bytes | str) -> Json:
    """Return the document, or None if it is not JSON: the server has the last word on such a body."""
    try:
        return decode(data)
    except (msgspec.DecodeError, UnicodeError):
        return None


def clone(document: Json) -> Json:
    return decode(encode(document))


def same(one: Json, other: Json) -> bool:
    """Compare as JSON does: to Python, true equals 1."""
    return bool(one == other) and canonical(one) == canonical(other)


def dig(document: Json, *path: str | int) -> Json:
    """Return the value at a path, or None where the document has another shape."""
    for step in path:
        if isinstance(document, dict):
            document = document.get(step)
        elif isinstance(document, list) and isinstance(step, int) and step < len(document):
            document = document[step]
        else:
            return None
    return document


def take_annotation(document: Json, name: str) -> Json:
    """Remove an annotation and return its value, or None. A map that this empties goes too."""
    annotations = dig(document, "metadata", "annotations")
    if not isinstance(annotations, dict) or name not in annotations:
        return None
    value = annotations.pop(name)
    if not annotations:
        del document["metadata"]["annotations"]
    return value


def spell(path: FieldPath) -> str:
    """Write a path as Kubernetes does in its messages: spec.containers[0].name."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def object_too_large() -> Refusal:
    return Refusal(LIMIT, f"one object in the answer is over the limit of {MAX_OBJECT_BYTES >> 20} MiB", 502)
