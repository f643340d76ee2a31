"""Patches evaluated as the server evaluates them, and the patch that turns one object into another."""

from collections.abc import Iterator

from kubeshim.api.documents import Json, Object, clone, decode, dig, encode, same
from kubeshim.api.go_json import encoded_as_go
from kubeshim.errors import Refusal
from kubeshim.patch.strategic import merge_strategically
from kubeshim.schema.shapes import ANY, Shape

_PATHS_OVER_THE_VERSION = ("", "/metadata", "/metadata/resourceVersion")
# Each copy can double the object.
_MOST_COPIED_BYTES = 3 << 20


class BadPatch(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__("patch-type", f"the patch does not apply to the object: {cause}")


def apply_patch(form: str, document: Object, patch: Json, shape: Shape = ANY) -> Object:
    """Return the patched object, and leave the arguments as they were. `form` is json, merge or strategic."""
    document, patch = clone(document), clone(patch)
    try:
        if form == "json" and isinstance(patch, list):
            result = _operate(document, patch)
        elif form != "json" and isinstance(patch, dict):
            result = _merge(document, patch) if form == "merge" else merge_strategically(document, patch, shape)
        else:
            raise ValueError(f"a {form} patch must be {'a list' if form == 'json' else 'an object'}")
    except ValueError as error:
        raise BadPatch(str(error)) from error
    if not isinstance(result, dict):
        raise BadPatch("the result is not an object")
    return result


def pinned(live: Object, result: Object) -> Object:
    """Make a write of `result` fail with 409 unless the object is still `live`. The client's own pins stay."""
    metadata = result.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise Refusal("patch-type", "metadata is not an object, so the write cannot be pinned to a version", 400)
    metadata = dict(metadata)
    if not resource_version(result):
        metadata["resourceVersion"] = resource_version(live)
    if not metadata.get("uid") and dig(live, "metadata", "uid"):
        metadata["uid"] = live["metadata"]["uid"]
    return {**result, "metadata": metadata}


def resource_version(document: Json) -> str:
    """Return the version that a write insists on. To the server, "0" is none."""
    version = dig(document, "metadata", "resourceVersion")
    return "" if version in (None, 0, "0") else str(version)


def names_a_version(body: Json) -> bool:
    """Whether an object or a patch sets a resourceVersion. A 409 is then the client's own, and is not retried."""
    if isinstance(body, list):
        return any(dig(step, "op") != "test" and dig(step, "path") in _PATHS_OVER_THE_VERSION for step in body)
    return bool(resource_version(body))


def pinned_patch(live: Object, result: Object) -> list[Object]:
    """Return a JSON patch from `live` to `result`.

    It sets whole top-level fields. Finer operations could fail on an object that has changed since, and the
    server would then answer 422 before it came to the pin's 409.
    """
    result = pinned(live, result)
    operations: list[Object] = []
    for key in {**live, **result}:
        path = _pointer_to(key)
        if key not in result:
            operations += [{"op": "add", "path": path, "value": {}}, {"op": "remove", "path": path}]
        elif key == "metadata" or key not in live or not same(live[key], result[key]):
            operations.append({"op": "add", "path": path, "value": result[key]})
    return operations


def pointer_steps(pointer: Json) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in str(pointer).split("/")[1:]]


def _merge(document: Json, patch: Json) -> Json:
    if isinstance(patch, list):
        # Unlike the RFC, the server drops null fields inside a list too.
        return [_merge(None, entry) for entry in patch]
    if not isinstance(patch, dict):
        return patch
    if not isinstance(document, dict):
        document = {}
    for key, value in patch.items():
        if value is None:
            document.pop(key, None)
        else:
            document[key] = _merge(document.get(key), value)
    return document


def _operate(document: Json, operations: list[Json]) -> Json:
    import jsonpatch

    copied = 0
    for number, operation in enumerate(operations):
        try:
            for step in _as_rfc_6902(document, operation):
                document = jsonpatch.apply_patch(document, [step], in_place=True)
                copied += len(encode(step["value"])) if operation["op"] == "copy" else 0
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, LookupError, TypeError, ValueError):
            # The library's message quotes values, which may be secret.
            raise ValueError(f"operation {number} ({dig(operation, 'op')} {dig(operation, 'path')}) failed") from None
        if copied > _MOST_COPIED_BYTES:
            raise ValueError(f"its copy operations add more than the server's limit of {_MOST_COPIED_BYTES >> 20} MiB")
    return document


def _as_rfc_6902(document: Json, operation: Object) -> Iterator[Object]:
    """Spell out where the server is more lenient than the RFC, and stricter than Python's ==.

    Each step must be applied before the next is asked for.
    """
    op, value = operation["op"], operation.get("value")
    if op in ("copy", "move"):
        source, _, found = _locate(document, operation["from"])
        if op == "move":
            yield {"op": "remove", "path": source}
        op, value = "add", clone(found)
    path, parent, present = _locate(document, operation["path"], inserts=op == "add")
    if op != "test":
        yield {"op": "add" if op == "replace" and isinstance(parent, dict) else op, "path": path, "value": value}
    elif not same(present, decode(encoded_as_go(encode(value)))):
        raise LookupError


def _locate(document: Json, pointer: Json, inserts: bool = False) -> tuple[str, Json, Json]:
    """Return a pointer as the RFC spells it, with the parent and the value that it leads to. A missing key has null."""
    if pointer[:1] not in ("", "/"):
        raise LookupError
    steps, parent, value = pointer_steps(pointer), None, document
    for depth, step in enumerate(steps):
        parent = value
        if isinstance(parent, list):
            places = range(len(parent) + (inserts and depth == len(steps) - 1))
            index = len(parent) if step == "-" else places[int(step)]
            steps[depth], value = str(places[index]), dig(parent, index)
        elif isinstance(parent, dict):
            value = parent.get(step)
        else:
            raise LookupError
    return _pointer_to(*steps), parent, value


def _pointer_to(*steps: str) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)
