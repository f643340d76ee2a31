"""JSON patches (RFC 6902) on the wire. The server compares the value of a `test` as it is encoded, not as it reads."""

import msgspec

from kubeshim.api.documents import Json, dig
from kubeshim.api.go_json import encoded_as_go

_OPERAND = {"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}


def is_json_patch(document: Json) -> bool:
    return isinstance(document, list) and bool(document) and all(map(_is_operation, document))


def tests_foreign_encoding(body: bytes) -> bool:
    """Whether a JSON patch tests for a value that the server would have encoded otherwise."""
    operations = msgspec.json.decode(body, type=list[dict[str, msgspec.Raw]])
    values = (bytes(operation["value"]) for operation in operations if bytes(operation["op"]) == b'"test"')
    return any(msgspec.json.format(value, indent=-1) != encoded_as_go(value) for value in values)


def _is_operation(entry: Json) -> bool:
    path, operand = dig(entry, "path"), _OPERAND.get(str(dig(entry, "op")))
    return isinstance(path, str) and path[:1] in ("", "/") and operand in entry
