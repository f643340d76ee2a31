"""Strategic merge patch. No Python library implements it, and a patch has to be read against the view."""

from kubeshim.api.documents import Json, Object, canonical, dig
from kubeshim.schema.shapes import Shape

_ORDER = "$setElementOrder/"
_DELETE_VALUES = "$deleteFromPrimitiveList/"
# The one object field whose patch strategy is `replace`.
_REPLACED = ("io.k8s.api.policy.v1.PodDisruptionBudgetSpec", "selector")


def merge_strategically(document: Json, patch: Object, shape: Shape) -> Json:
    """Return the merged object, made from parts of both arguments. A malformed directive raises ValueError."""
    directive = patch.pop("$patch", None)
    if directive == "delete":
        return {}
    if directive not in (None, "replace"):
        raise ValueError("$patch must be replace or delete")
    if directive or not isinstance(document, dict):
        document = {}
    if "$retainKeys" in patch:
        retained = _listed(patch, "$retainKeys")
        document = {key: value for key, value in document.items() if key in retained}

    orders = {key.removeprefix(_ORDER): _listed(patch, key) for key in list(patch) if key.startswith(_ORDER)}
    deletions = {
        key.removeprefix(_DELETE_VALUES): _listed(patch, key) for key in list(patch) if key.startswith(_DELETE_VALUES)
    }
    for key in orders:
        if isinstance(document.get(key), list):
            patch.setdefault(key, [] if shape.child(key).merges else document[key])
    for key, value in patch.items():
        child, present = shape.child(key), None if (shape.name, key) == _REPLACED else document.get(key)
        if value is None:
            document.pop(key, None)
        elif isinstance(value, dict):
            document[key] = merge_strategically(present, value, child)
        elif isinstance(value, list) and child.merges:
            document[key] = _merge_lists(present if isinstance(present, list) else [], value, child, orders.get(key))
        else:
            document[key] = value
    for key, unwanted in deletions.items():
        if isinstance(document.get(key), list):
            document[key] = [value for value in document[key] if value not in unwanted]
    return document


def _listed(patch: Object, directive: str) -> list[Json]:
    values = patch.pop(directive)
    if not isinstance(values, list):
        raise ValueError(f"{directive} must be a list")
    return values


def _merge_lists(entries: list[Json], patch: list[Json], shape: Shape, order: list[Json] | None) -> list[Json]:
    def key_of(entry: Json) -> bytes:
        if shape.merge_key and dig(entry, shape.merge_key) is None:
            raise ValueError(f"a list entry lacks its merge key, {shape.merge_key}")
        return canonical(entry[shape.merge_key] if shape.merge_key else entry)

    written = [entry for entry in patch if dig(entry, "$patch") is None]
    if any(dig(entry, "$patch") == "replace" for entry in patch):
        return written
    if any(dig(entry, "$patch") not in (None, "delete") for entry in patch):
        raise ValueError("$patch must be replace or delete")
    deleted = {key_of(entry) for entry in patch if dig(entry, "$patch")}
    merged = [entry for entry in entries if key_of(entry) not in deleted]
    old_places = _first_places([key_of(entry) for entry in merged])

    places = dict(old_places)
    for entry in written:
        place = places.setdefault(key_of(entry), len(merged))
        if place == len(merged):
            merged.append({} if shape.merge_key else entry)
        if shape.merge_key:
            merged[place] = merge_strategically(merged[place], dict(entry), shape.entry)
    if order is not None:
        # The server has by now written new entries into the room that deleted ones left, and takes them for old.
        old_places = {key: place for key, place in places.items() if place < len(entries)}

    # Entries that the patch names take its order. The others keep theirs, and go before a named entry only if they did.
    wanted = _first_places([key_of(entry) for entry in (written if order is None else order)])
    named = sorted((entry for entry in merged if key_of(entry) in wanted), key=lambda entry: wanted[key_of(entry)])
    others = [entry for entry in reversed(merged) if key_of(entry) not in wanted]
    result = []
    for entry in named:
        while others and old_places.get(key_of(others[-1]), len(merged)) < old_places.get(key_of(entry), -1):
            result.append(others.pop())
        result.append(entry)
    return result + others[::-1]


def _first_places(keys: list[bytes]) -> dict[bytes, int]:
    return {key: place for place, key in reversed(list(enumerate(keys)))}
