"""What a body is, whatever its Content-Type says."""

import msgspec

from kubeshim.api.documents import Json, dig
from kubeshim.api.go_json import encoded_as_go
from kubeshim.api.http import JSON_PATCH
from kubeshim.api.limits import parse_limited

_OPERAND = {"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}


def patch_in(body: Json) -> Json:
    """Return the patch in a body. A script that passes the result of json.dumps has it encoded twice."""
    if isinstance(body, str):
        return parse_limited(body)
    return body


def why_no_patch(body: Json) -> str:
    """Say why a body is no patch of any type, if so. To guess at one of these could store it as data."""
    patch = patch_in(body)
    if isinstance(body, str) and not isinstance(patch, dict | list):
        return "the body is a JSON string, and holds neither an object nor a list; pass the patch as a dict or a list"
    if patch == []:
        return f"the body is an empty list; skip the call, or send it as {JSON_PATCH}"
    if isinstance(patch, list) and not _is_json_patch(patch):
        return "the body is a list but not a JSON patch; each entry needs op, a path that starts with /, and its value"
    if isinstance(dig(patch, "op"), str) and "path" in patch:
        return "the body is a single JSON patch operation; put it in a list"
    operations = dig(patch, "operations")
    if isinstance(operations, list) and (len(patch) == 1 or _is_json_patch(operations)):
        return 'the body wraps a JSON patch in {"operations": ...}; send the list by itself'
    return ""


def tests_foreign_encoding(body: bytes) -> bool:
    """Whether a JSON patch tests for a value that the server would have encoded otherwise. It compares the bytes."""
    operations = msgspec.json.decode(body, type=list[dict[str, msgspec.Raw]])
    values = (bytes(operation["value"]) for operation in operations if bytes(operation["op"]) == b'"test"')
    return any(msgspec.json.format(value, indent=-1) != encoded_as_go(value) for value in values)


def _is_json_patch(entries: list[Json]) -> bool:
    return bool(entries) and all(map(_is_operation, entries))


def _is_operation(entry: Json) -> bool:
    path, operand = dig(entry, "path"), _OPERAND.get(str(dig(entry, "op")))
    return isinstance(path, str) and path[:1] in ("", "/") and operand in entry
