"""JSON patch (RFC 6902), with the liberties that the server takes.

- A key that is missing reads as null, so it can be tested, copied and replaced. So does a `value` that is missing.
- A negative index counts from the end of the list.
- Only `replace` and `test` can address the whole object.
"""

import re

from kubeshim.api.documents import Json, Object, clone, decode, dig, encode, same
from kubeshim.api.go_json import encoded_as_go
from kubeshim.api.limits import check_limits
from kubeshim.patch.errors import BadPatch

# Both are the server's own limits. Without the second, each copy could double the object.
_MOST_OPERATIONS = 10_000
_MOST_COPIED_BYTES = 3 << 20

_INDEX = re.compile(r"[+-]?[0-9]{1,18}")


def pointer_steps(pointer: Json) -> list[str]:
    text = str(pointer)
    steps = text.split("/")[1:]
    if "~" not in text:
        return steps
    return [step.replace("~1", "/").replace("~0", "~") for step in steps]


def pointer_to(*steps: str) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def apply_operations(document: Object, operations: list[Json]) -> Object:
    """Return the patched object, made from parts of both arguments."""
    if len(operations) > _MOST_OPERATIONS:
        raise BadPatch(f"it has more than the server's limit of {_MOST_OPERATIONS} operations", 413)
    if not all(operation is None or isinstance(operation, dict) for operation in operations):
        raise BadPatch("each operation must be an object", 400)
    target = _Target(document)
    for number, operation in enumerate(operations):
        try:
            target.apply(operation or {})
        except LookupError:
            raise BadPatch(f"operation {number} ({dig(operation, 'op')} {dig(operation, 'path')}) failed") from None
    # Copies can make far more values than the patch itself has.
    check_limits(encode(target.document), "the patched object")
    return target.document


class _Target:
    """The object under a patch. An operation that fails raises LookupError."""

    def __init__(self, document: Object) -> None:
        self.document = document
        self._copied_bytes = 0

    def apply(self, operation: Object) -> None:
        path, value = operation["path"], operation.get("value")
        match operation["op"]:
            case "add":
                self._add(path, value)
            case "remove":
                self._remove(path)
            case "replace":
                self._replace(path, value)
            case "move":
                self._add(path, self._remove(operation["from"]))
            case "copy":
                self._add(path, self._copy(operation["from"]))
            case "test":
                self._test(path, operation["value"])
            case _:
                raise LookupError

    def _add(self, pointer: Json, value: Json) -> None:
        parent, step = self._parent(pointer)
        if isinstance(parent, dict):
            parent[step] = value
        elif step == "-":
            parent.append(value)
        else:
            parent.insert(_index(step, len(parent) + 1), value)

    def _remove(self, pointer: Json) -> Json:
        parent, step = self._parent(pointer)
        return parent.pop(_slot(parent, step))

    def _replace(self, pointer: Json, value: Json) -> None:
        if pointer == "" and isinstance(value, dict):
            self.document = value
            return
        parent, step = self._parent(pointer)
        parent[_slot(parent, step)] = value

    def _copy(self, pointer: Json) -> Json:
        value = _child(*self._parent(pointer))
        self._copied_bytes += len(encode(value))
        if self._copied_bytes > _MOST_COPIED_BYTES:
            raise BadPatch(f"its copy operations add more than the server's limit of {_MOST_COPIED_BYTES >> 20} MiB")
        return clone(value)

    def _test(self, pointer: Json, expected: Json) -> None:
        found = self.document
        if pointer != "":
            found = _child(*self._parent(pointer))
        # Python writes 2.0 for the server's 2.
        if not same(decode(encoded_as_go(encode(found))), decode(encoded_as_go(encode(expected)))):
            raise LookupError

    def _parent(self, pointer: Json) -> tuple[Json, str]:
        """Return the object or list in which the pointer ends, and the last step."""
        if not isinstance(pointer, str) or "/" not in pointer:
            raise LookupError
        *steps, last = pointer_steps(pointer)
        parent = self.document
        for step in steps:
            parent = _child(parent, step)
            if not isinstance(parent, dict | list):
                raise LookupError
        return parent, last


def _child(parent: Json, step: str) -> Json:
    return dig(parent, _slot(parent, step))


def _slot(parent: Json, step: str) -> str | int:
    if isinstance(parent, list):
        return _index(step, len(parent))
    return step


def _index(step: str, length: int) -> int:
    if not _INDEX.fullmatch(step):
        raise LookupError
    return range(length)[int(step)]
