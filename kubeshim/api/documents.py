"""JSON documents as plain dicts and lists, and the limits on them."""

from typing import Any

import msgspec

from kubeshim.errors import LIMIT, Refusal

Json = Any
Object = dict[str, Any]
FieldPath = tuple[str | int, ...]

# The apiserver takes no larger body.
MAX_REQUEST_BYTES = 3 << 20
MAX_OBJECT_BYTES = 64 << 20

# That of a label with a prefix. A message cuts a longer key, which a body could make megabytes long.
_LONGEST_KEY = 317

decode = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder().encode
canonical = msgspec.json.Encoder(order="sorted").encode


def parse(data: bytes | str) -> Json:
    """Return the document, or None if it is not JSON: the server has the last word on such a body."""
    try:
        return decode(data)
    except msgspec.DecodeError, UnicodeError:
        return None


def ending_like(original: bytes, rewritten: bytes) -> bytes:
    """The server ends a document with a newline, and scripts that read lines rely on that."""
    if original.endswith(b"\n"):
        return rewritten + b"\n"
    return rewritten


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
    steps = [f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_KEY]}" for step in path]
    return "".join(steps).removeprefix(".")


def object_too_large() -> Refusal:
    return Refusal(LIMIT, f"one object in the answer is over the limit of {MAX_OBJECT_BYTES >> 20} MiB", 502)
