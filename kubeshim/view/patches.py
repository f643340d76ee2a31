"""Patches evaluated as the server evaluates them, and the patch that turns one object into another."""

from kubeshim.errors import Refusal
from kubeshim.kube.documents import Json, Object, clone, dig, same
from kubeshim.kube.shapes import ANY, Shape
from kubeshim.view.strategic import merge_strategically

_PATHS_OVER_THE_VERSION = ("", "/metadata", "/metadata/resourceVersion")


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
        path = "/" + key.replace("~", "~0").replace("/", "~1")
        if key not in result:
            operations += [{"op": "add", "path": path, "value": {}}, {"op": "remove", "path": path}]
        elif key == "metadata" or key not in live or not same(live[key], result[key]):
            operations.append({"op": "add", "path": path, "value": result[key]})
    return operations


def pointer_steps(pointer: Json) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in str(pointer).split("/")[1:]]


def _merge(document: Json, patch: Json) -> Json:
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

    for number, operation in enumerate(operations):
        try:
            document = jsonpatch.apply_patch(document, _as_rfc_6902(document, operation), in_place=True)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, LookupError, TypeError):
            # The library's message quotes values, which may be secret.
            raise ValueError(f"operation {number} ({dig(operation, 'op')} {dig(operation, 'path')}) failed") from None
    return document


def _as_rfc_6902(document: Json, operation: Object) -> list[Object]:
    """Spell out where the server is more lenient than the RFC, and stricter than Python's ==."""
    from jsonpointer import JsonPointer

    steps = JsonPointer(operation["path"]).parts
    parent = None
    for depth, step in enumerate(steps):
        parent = JsonPointer.from_parts(steps[:depth]).resolve(document)
        if isinstance(parent, list) and step.startswith("-") and step[1:].isdecimal():
            inserts = operation["op"] == "add" and depth == len(steps) - 1
            steps[depth] = str(len(parent) + int(step) + inserts)
    pointer = JsonPointer.from_parts(steps)
    if operation["op"] == "test":
        if not same(pointer.resolve(document, None), operation.get("value")):
            raise LookupError
        return []
    if operation["op"] == "replace" and isinstance(parent, dict):
        operation = {**operation, "op": "add"}
    return [{"value": None, **operation, "path": pointer.path}]
