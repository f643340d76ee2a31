"""A patch of any type but apply, evaluated as the server evaluates it."""

from kubeshim.api.documents import Json, Object, clone
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.json_patch import apply_operations
from kubeshim.patch.merge import merge
from kubeshim.patch.strategic import merge_strategically
from kubeshim.schema.shapes import ANY, Shape


def apply_patch(form: str, document: Object, patch: Json, shape: Shape = ANY) -> Object:
    """Return the patched object, and leave the arguments as they were. `form` is json, merge or strategic."""
    document, patch = clone(document), clone(patch)
    if form == "json":
        if not isinstance(patch, list):
            raise BadPatch("a JSON patch must be a list", 400)
        return apply_operations(document, patch)
    if not isinstance(patch, dict):
        raise BadPatch(f"a {form} patch must be an object", 400)
    if form == "merge":
        return merge(document, patch)
    return merge_strategically(document, patch, shape)
