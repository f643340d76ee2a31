"""Where one body means different things as a strategic patch and as a merge patch, for an object with no schema.

A strategic patch obeys directives, and merges finalizers and lists of objects. A merge patch stores the directives
and replaces the lists.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from kubeshim.api.documents import FieldPath, Json, canonical, dig, encode, same

_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList")
_FINALIZERS = ("metadata", "finalizers")
# The fields by which built-in kinds tell list entries apart.
_MERGE_KEYS = ("name", "type", "uid", "ip", "port", "containerPort", "mountPath", "devicePath", "topologyKey")


def directive_in(patch: Json, path: FieldPath = ()) -> FieldPath | None:
    slots = patch.items() if isinstance(patch, dict) else enumerate(patch) if isinstance(patch, list) else ()
    for slot, value in slots:
        if str(slot).partition("/")[0] in _DIRECTIVES:
            return (*path, slot)
        if found := directive_in(value, (*path, slot)):
            return found
    return None


def lists_that_may_merge(patch: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    if isinstance(patch, dict):
        for key, value in patch.items():
            yield from lists_that_may_merge(value, (*path, key))
    elif isinstance(patch, list) and (path == _FINALIZERS or not patch or _has_objects(patch)):
        yield path


def first_loss(live: Json, patch: Json, lists: Iterable[FieldPath]) -> FieldPath | None:
    """Return the first live entry that would be dropped, or lose a field, if the patch's lists replaced its own."""
    for path in lists:
        entries = dig(live, *path)
        if isinstance(entries, list) and (path == _FINALIZERS or _has_objects(entries)):
            index = _first_without_successor(entries, dig(patch, *path))
            if index is not None:
                return (*path, index)
    return None


def _first_without_successor(entries: list[Json], replacements: list[Json]) -> int | None:
    # Unchanged entries pair first: that takes no search, and a smaller entry cannot claim their successor.
    unchanged = Counter(map(canonical, entries)) & Counter(map(canonical, replacements))
    unclaimed = defaultdict(list)
    for _, replacement in _other_than(unchanged, replacements):
        unclaimed[_identity(replacement)].append(replacement)
    for index, entry in _other_than(unchanged, entries):
        identity = _identity(entry)
        candidates = unclaimed[identity]
        # Without a key, an entry with a changed value cannot be told from another entry.
        position = next(
            (at for at, new in enumerate(candidates) if _keeps(entry, new, may_change=bool(identity))), None
        )
        if position is None:
            return index
        del candidates[position]
    return None


def _other_than(contents: Counter[bytes], entries: list[Json]) -> Iterator[tuple[int, Json]]:
    left = contents.copy()
    for index, entry in enumerate(entries):
        left[content := canonical(entry)] -= 1
        if left[content] < 0:
            yield index, entry


def _identity(entry: Json) -> tuple[tuple[str, bytes], ...]:
    return tuple((key, encode(value)) for key in _MERGE_KEYS if (value := dig(entry, key)) is not None)


def _keeps(old: Json, new: Json, may_change: bool) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _keeps(value, new[key], may_change) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list) and _has_objects(old):
        return _first_without_successor(old, new) is None
    return may_change or same(old, new)


def _has_objects(entries: list[Json]) -> bool:
    return any(isinstance(entry, dict) for entry in entries)
