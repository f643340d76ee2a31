"""A server-side apply, with what the client could not see put back into each atomic value that it sets.

The server merges an apply field by field, and entry by entry in a list with keys, so what is unseen there stays with
its owner. An atomic list or object is replaced as a whole, and has one owner. Through extensions/v1beta1:

    live     ingress: [{ports: [{port: 8000, endPort: 9000}]}]
    applied  ingress: [{ports: [{port: 8000}]},                {ports: [{port: 443}]}]
    sent     ingress: [{ports: [{port: 8000, endPort: 9000}]}, {ports: [{port: 443}]}]
"""

from kubeshim.api.documents import FieldPath, Json, Object, dig
from kubeshim.api.wildcards import EACH
from kubeshim.schema.shapes import ANY, Shape
from kubeshim.view.carry import carry
from kubeshim.view.entries import conventional_keys, key_of
from kubeshim.view.patterns import Pattern, find, pattern_of
from kubeshim.view.shapes import walk


def may_set_atomic_list(applied: Object, shape: Shape) -> bool:
    """Tell by the schema alone, for a caller who may not get the object."""
    return shape is ANY or any(_is_atomic_list(value, its_shape) for value, its_shape, _ in walk(applied, shape))


def with_unseen(live: Object, seen: Object, applied: Object, shape: Shape) -> Object:
    """Return the apply to send. The three documents are in the server's terms, and none of them is changed."""
    is_owned_whole = _ownership(live)

    def complete(live: Json, seen: Json, applied: Json, shape: Shape, path: FieldPath) -> Json:
        if live == seen or not (type(live) is type(seen) is type(applied)) or not isinstance(applied, dict | list):
            return applied
        if is_owned_whole.get(pattern_of(path), _is_atomic_list(applied, shape)):
            return carry(live, seen, applied, shape, path)
        if isinstance(applied, dict):
            return {
                key: complete(live.get(key), seen.get(key), value, shape.child(key), (*path, key))
                for key, value in applied.items()
            }
        keys = shape.keys or conventional_keys(live)
        if not keys:
            return applied
        stored, shown = ({key_of(entry, keys): entry for entry in side} for side in (live, seen))
        result = []
        for index, entry in enumerate(applied):
            key = key_of(entry, keys)
            result.append(complete(stored.get(key), shown.get(key), entry, shape.entry, (*path, index)))
        return result

    completed: Object = complete(live, seen, applied, shape, ())
    return completed


def _is_atomic_list(value: Json, shape: Shape) -> bool:
    return isinstance(value, list) and not (shape.keys or shape.merges)


def _ownership(live: Object) -> dict[Pattern, bool]:
    """Say of each field that has an owner whether all of its owners have it as a whole.

    managedFields tell more than the schema: they cover custom resources, and atomic lists that have a merge key.
    """
    is_owned_whole: dict[Pattern, bool] = {}
    managers = find(live, ("metadata", "managedFields", EACH))
    pending: list[tuple[Pattern, Json]] = [((), dig(manager, "fieldsV1")) for _, manager in managers]
    for pattern, parts in pending:
        if not isinstance(parts, dict):
            continue
        if parts or not pattern:
            is_owned_whole[pattern] = False
        else:
            is_owned_whole.setdefault(pattern, True)
        for name, below in parts.items():
            if name.startswith("f:"):
                pending.append(((*pattern, name.removeprefix("f:")), below))
            elif name.startswith("k:"):
                pending.append(((*pattern, EACH), below))
    return is_owned_whole
