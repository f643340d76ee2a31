"""Strategic merge patch. No Python library implements it, and a patch has to be read against the view.

The server merges only where the object and the patch both have a value. Anything else it takes as the patch has it,
and does not look inside. So a new container keeps both 53/UDP and 53/TCP, though they share their merge key.
"""

from collections import deque
from collections.abc import Iterable

from kubeshim.api.documents import Json, Object, canonical, dig, encode
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.merge import without_nulls
from kubeshim.schema.shapes import Shape

PATCH = "$patch"
RETAIN_KEYS = "$retainKeys"
SET_ORDER = "$setElementOrder/"
DELETE_VALUES = "$deleteFromPrimitiveList/"

# The one object field whose patch strategy is `replace`.
_REPLACED = ("io.k8s.api.policy.v1.PodDisruptionBudgetSpec", "selector")
# A patch that names one large entry over and over would take quadratic time. So the entries that are merged into may
# add up to ten times the list, within these bounds.
_MOST_PASSES = 10
_LEAST_BYTES, _MOST_BYTES = 80 << 10, 2 << 20


def merge_strategically(document: Object, patch: Object, shape: Shape) -> Object:
    """Return the merged object, made from parts of both arguments."""
    if PATCH in patch:
        if _directive(patch) == "delete":
            return {}
        return {key: value for key, value in patch.items() if key != PATCH}

    fields = {key: value for key, value in patch.items() if not key.startswith((RETAIN_KEYS, SET_ORDER, DELETE_VALUES))}
    if RETAIN_KEYS in patch:
        document = _retained(document, fields, patch[RETAIN_KEYS])
    for key, order in _directives(patch, SET_ORDER).items():
        _merge_in_order(document, key, fields.pop(key, []), order, shape.child(key))
    for key, value in fields.items():
        _merge_field(document, key, value, shape)
    for key, unwanted in _directives(patch, DELETE_VALUES).items():
        if isinstance(document.get(key), list):
            deleted = set(map(canonical, unwanted))
            document[key] = [value for value in document[key] if canonical(value) not in deleted]
    return document


def _merge_field(document: Object, key: str, value: Json, parent: Shape) -> None:
    present, shape = document.get(key), parent.child(key)
    if isinstance(present, dict) and isinstance(value, dict):
        if (parent.name, key) == _REPLACED:
            document[key] = value
        else:
            document[key] = merge_strategically(present, value, shape)
    elif isinstance(present, list) and isinstance(value, list) and present:
        # An empty list counts as absent: the server stores none, and a view has one only to fill a required field.
        document[key] = _merge_lists(present, value, shape)
    elif value is None or _has_directive(value):
        document.pop(key, None)
    else:
        document[key] = _without_directives(without_nulls(value))


def _retained(document: Object, fields: Object, keys: Json) -> Object:
    if not isinstance(keys, list):
        raise BadPatch(f"{RETAIN_KEYS} must be a list", 400)
    retained = {key for key in keys if isinstance(key, str)}
    for key, value in fields.items():
        if value is not None and key not in retained:
            raise BadPatch(f"it sets {key}, which its {RETAIN_KEYS} leaves out", 400)
    return {key: value for key, value in document.items() if key in retained}


def _merge_lists(entries: list[Json], patch: list[Json], shape: Shape) -> list[Json]:
    if not shape.merges:
        return patch
    written = [entry for entry in patch if not _has_directive(entry)]
    directives = [entry for entry in patch if _has_directive(entry)]
    deleted = {_key(entry, shape) for entry in directives if _directive(entry) == "delete"}
    if any(entry[PATCH] == "replace" for entry in directives):
        return _arranged(written, [], written, shape)

    kept = [entry for entry in entries if _key(entry, shape) not in deleted]
    if not shape.merge_key:
        distinct = {_key(value, shape): value for value in kept + written}
        return _arranged(list(distinct.values()), written, kept, shape)
    return _arranged(_merge_entries(kept, written, shape), written, kept, shape)


def _merge_entries(entries: list[Json], patch: list[Json], shape: Shape) -> list[Json]:
    """Merge each entry of the patch into the first that has its key, or else append it."""
    merged = list(entries)
    places = _first_places(entries, shape)
    bytes_left = min(max(_MOST_PASSES * len(encode([entries, patch])), _LEAST_BYTES), _MOST_BYTES)
    for entry in patch:
        place = places.setdefault(_key(entry, shape), len(merged))
        if place == len(merged):
            merged.append(entry)
            continue
        bytes_left -= len(encode(merged[place]))
        if bytes_left < 0:
            raise BadPatch(f"it names the same {shape.merge_key} too many times in one list", 413)
        merged[place] = merge_strategically(merged[place], entry, shape.entry)
    return merged


def _merge_in_order(document: Object, key: str, patch: Json, order: list[Json], shape: Shape) -> None:
    """Merge a list for which the patch has a $setElementOrder."""
    entries = document.get(key) or []
    if not isinstance(entries, list) or not isinstance(patch, list):
        raise BadPatch(f"{SET_ORDER}{key} is for a list, and {key} is none")
    if order and not _follows(patch, order, shape):
        raise BadPatch(f"the entries of {key} are not among those of {SET_ORDER}{key}, or not in their order")
    if not entries:
        if patch:
            document[key] = _arranged(_without_directives(patch), order, [], shape)
        return

    # The server writes new entries into the room that deleted ones left, and then takes them for old ones.
    deleted = {_key(entry, shape) for entry in patch if dig(entry, PATCH) == "delete"}
    old = [entry for entry in entries if _key(entry, shape) not in deleted]
    known = _first_places(old, shape)
    new = {_key(entry, shape): entry for entry in patch if not _has_directive(entry)}
    room = len(entries) - len(old)
    old += [entry for its_key, entry in new.items() if its_key not in known][:room]

    if patch:
        entries = _merge_lists(entries, patch, shape)
    document[key] = _arranged(entries, order, old, shape)


def _follows(patch: list[Json], order: list[Json], shape: Shape) -> bool:
    """Whether the entries that the patch writes come in `order`, which may have more."""
    remaining = [_key(entry, shape) for entry in reversed(order)]
    for entry in patch:
        if _has_directive(entry):
            # The server skips a `$patch: replace`, but only while some of the order is left.
            if entry[PATCH] != "delete" and not remaining:
                return False
            continue
        key = _key(entry, shape)
        while remaining and remaining[-1] != key:
            remaining.pop()
        if not remaining:
            return False
        remaining.pop()
    return True


def _arranged(entries: list[Json], order: list[Json], old: list[Json], shape: Shape) -> list[Json]:
    """Sort a merged list. Entries that share a key end up side by side.

    The entries that `order` names take that order. The others keep their `old` order, and go before a named entry only
    if they stood before it. So patching [a, b, c] with [x, c] gives [x, a, b, c].
    """
    wanted, before = _first_places(order, shape), _first_places(old, shape)
    keys = [_key(entry, shape) for entry in entries]
    named = [index for index, key in enumerate(keys) if key in wanted]
    named.sort(key=lambda index: wanted[keys[index]])
    unnamed = [index for index, key in enumerate(keys) if key not in wanted]
    waiting = deque(sorted(unnamed, key=lambda index: before.get(keys[index], -1)))
    result = []
    for index in named:
        while waiting and before.get(keys[waiting[0]], len(old)) < before.get(keys[index], -1):
            result.append(waiting.popleft())
        result.append(index)
    return [entries[index] for index in (*result, *waiting)]


def _first_places(entries: Iterable[Json], shape: Shape) -> dict[bytes, int]:
    places: dict[bytes, int] = {}
    for place, entry in enumerate(entries):
        places.setdefault(_key(entry, shape), place)
    return places


def _key(entry: Json, shape: Shape) -> bytes:
    """Return what tells a list's entries apart: the value of the merge key, or a plain value itself."""
    if not shape.merge_key:
        if isinstance(entry, dict | list):
            raise BadPatch("a list without a merge key can be merged or ordered only if it holds plain values")
        return canonical(entry)
    if not isinstance(entry, dict) or shape.merge_key not in entry:
        raise BadPatch(f"a list entry lacks its merge key, {shape.merge_key}")
    return canonical(entry[shape.merge_key])


def _has_directive(value: Json) -> bool:
    return isinstance(value, dict) and PATCH in value


def _directive(patch: Object) -> str:
    if patch[PATCH] not in ("replace", "delete"):
        raise BadPatch(f"{PATCH} must be replace or delete")
    return str(patch[PATCH])


def _directives(patch: Object, prefix: str) -> dict[str, list[Json]]:
    """Return the lists of one kind of directive, by the field that each is for."""
    lists = {key.removeprefix(prefix): value for key, value in patch.items() if key.startswith(prefix)}
    for key, value in lists.items():
        if not isinstance(value, list):
            raise BadPatch(f"{prefix}{key} must be a list")
    return lists


def _without_directives(value: Json) -> Json:
    """In a value that has nothing to merge with, the server drops each object that has a $patch, whatever it says."""
    if isinstance(value, dict):
        return {key: _without_directives(part) for key, part in value.items() if not _has_directive(part)}
    if isinstance(value, list):
        return [_without_directives(entry) for entry in value if not _has_directive(entry)]
    return value
