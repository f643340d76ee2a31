"""Where one body means different things as a strategic patch and as a merge patch, for an object with no schema.

A strategic patch obeys directives, and merges finalizers and lists of objects. A merge patch stores the directives
and replaces the lists.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from kubeshim.api.documents import FieldPath, Json, canonical, dig, encode, same

_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList")
_FINALIZERS = ("metadata", "finalizers")
# The fields by which built-in kinds tell list entries apart.
_MERGE_KEYS = ("name", "type", "uid", "ip", "port", "containerPort", "mountPath", "devicePath", "topologyKey")
# Entries that no key tells apart are paired by trial, which is quadratic if they have all changed and moved. Once this
# many bytes were compared in vain, an entry that is still unpaired counts as lost.
_MOST_BYTES_TRIED = 2 << 20


def directive_in(patch: Json) -> FieldPath | None:
    """Return the path of the first directive."""
    parts: Iterable[tuple[str | int, Json]] = ()
    if isinstance(patch, dict):
        parts = patch.items()
    elif isinstance(patch, list):
        parts = enumerate(patch)
    for step, value in parts:
        if isinstance(step, str) and step.partition("/")[0] in _DIRECTIVES:
            return (step,)
        if below := directive_in(value):
            return (step, *below)
    return None


def lists_that_may_merge(patch: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    if isinstance(patch, dict):
        for key, value in patch.items():
            yield from lists_that_may_merge(value, (*path, key))
    elif isinstance(patch, list) and (path == _FINALIZERS or not patch or _has_objects(patch)):
        yield path


def first_loss(live: Json, patch: Json, lists: Iterable[FieldPath]) -> FieldPath | None:
    """Return the first live entry that would be dropped, or lose a field, if the patch's lists replaced its own."""
    pairing = _Pairing()
    for path in lists:
        entries = dig(live, *path)
        if isinstance(entries, list) and (path == _FINALIZERS or _has_objects(entries)):
            index = pairing.first_unpaired(entries, dig(patch, *path))
            if index is not None:
                return (*path, index)
    return None


class _Pairing:
    """Finds for each live entry a replacement of its own that has all of its fields."""

    def __init__(self) -> None:
        self._bytes_tried = 0

    def first_unpaired(self, entries: list[Json], replacements: list[Json]) -> int | None:
        # Unchanged entries pair first: that takes no search, and a smaller entry cannot claim their replacement.
        unchanged = Counter(map(canonical, entries)) & Counter(map(canonical, replacements))
        unclaimed: defaultdict[bytes, deque[Json]] = defaultdict(deque)
        for _, replacement in _other_than(unchanged, replacements):
            unclaimed[_identity(replacement)].append(replacement)
        for index, entry in _other_than(unchanged, entries):
            if not self._claim(entry, unclaimed[_identity(entry)]):
                return index
        return None

    def _claim(self, entry: Json, candidates: deque[Json]) -> bool:
        # Without a key, an entry with a changed value cannot be told from another entry.
        may_change = bool(_identity(entry))
        for position, candidate in enumerate(candidates):
            if self._keeps(entry, candidate, may_change):
                del candidates[position]
                return True
            self._bytes_tried += len(encode([entry, candidate]))
            if self._bytes_tried > _MOST_BYTES_TRIED:
                break
        return False

    def _keeps(self, old: Json, new: Json, may_change: bool) -> bool:
        if isinstance(old, dict) and isinstance(new, dict):
            return all(key in new and self._keeps(value, new[key], may_change) for key, value in old.items())
        if isinstance(old, list) and isinstance(new, list) and _has_objects(old):
            return self.first_unpaired(old, new) is None
        return may_change or same(old, new)


def _other_than(contents: Counter[bytes], entries: list[Json]) -> Iterator[tuple[int, Json]]:
    """Yield the entries, with their indexes, that remain once each content is taken out as often as it is counted."""
    left = contents.copy()
    for index, entry in enumerate(entries):
        content = canonical(entry)
        left[content] -= 1
        if left[content] < 0:
            yield index, entry


def _identity(entry: Json) -> bytes:
    """Return the merge keys that an entry has, with their values. It is empty if there are none."""
    return b"".join(encode([key, entry[key]]) for key in _MERGE_KEYS if dig(entry, key) is not None)


def _has_objects(entries: list[Json]) -> bool:
    return any(isinstance(entry, dict) for entry in entries)
