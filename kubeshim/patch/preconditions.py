"""Writes that fail with 409 unless the object is still the one that kubeshim read."""

from kubeshim.api.documents import Json, Object, dig, same
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.json_patch import pointer_to

_PATHS_OVER_THE_VERSION = ("", "/metadata", "/metadata/resourceVersion")


def pinned(live: Object, result: Object) -> Object:
    """Make a write of `result` fail with 409 unless the object is still `live`. The client's own pins stay."""
    metadata = result.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise BadPatch("metadata is not an object", 400)
    metadata = dict(metadata)
    if not resource_version(result):
        metadata["resourceVersion"] = resource_version(live)
    if not metadata.get("uid") and dig(live, "metadata", "uid"):
        metadata["uid"] = live["metadata"]["uid"]
    return {**result, "metadata": metadata}


def resource_version(document: Json) -> str:
    """Return the version that a write insists on. To the server, "0" is none."""
    version = dig(document, "metadata", "resourceVersion")
    if version in (None, 0, "0"):
        return ""
    return str(version)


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
        path = pointer_to(key)
        if key not in result:
            # A remove alone would fail if another writer had removed the field first.
            operations += [{"op": "add", "path": path, "value": {}}, {"op": "remove", "path": path}]
        elif key == "metadata" or key not in live or not same(live[key], result[key]):
            operations.append({"op": "add", "path": path, "value": result[key]})
    return operations
