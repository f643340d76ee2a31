"""Where two documents differ. They are compared whole, since a part that was cut off would look like a deletion."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from kubeshim.api.documents import FieldPath, Json, dig, encode, same
from kubeshim.capture.records import Difference, cut_json

MOST_DIFFERENCES = 50
_MOST_VALUE_BYTES = 2048
_NAMING_FIELDS = ("name", "type", "key")
_ABSENT = sentinel("_ABSENT")


def differences(before: Json, after: Json, path: FieldPath = ()) -> list[Difference]:
    """Return at most one more than MOST_DIFFERENCES, which tells a reader that there are others."""
    return list(islice(_compare(before, after, path), MOST_DIFFERENCES + 1))


def of_change(before: Json, after: Json, path: FieldPath) -> list[Difference]:
    """In a change, None stands for a field that is absent."""
    if before is None:
        before = _ABSENT
    if after is None:
        after = _ABSENT
    return differences(before, after, path)


def _compare(before: Json, after: Json, path: FieldPath) -> Iterator[Difference]:
    if path[-2:] == ("metadata", "managedFields"):
        # The server's bookkeeping is longer than the object, and would bury the other differences.
        if before is not after and not same(before, after):
            yield Difference(path)
    elif isinstance(before, dict) and isinstance(after, dict):
        # Metadata comes last, since the differences that matter are mostly elsewhere.
        for key in sorted(before | after, key=lambda key: key == "metadata"):
            yield from _compare(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        for index, old, new in _aligned(before, after):
            yield from _compare(old, new, (*path, index))
    elif before is not after and not same(before, after):
        yield Difference(path, _text(before), _text(after))


def _aligned(before: list[Json], after: list[Json]) -> Iterator[tuple[int, Json, Json]]:
    """Pair the entries of two lists, so that one that was added or removed does not shift the others."""
    for field in _NAMING_FIELDS:
        old, new = _indexes_by(field, before), _indexes_by(field, after)
        if old and new and _in_same_order(old, new):
            yield from _paired_by_name(before, after, old, new)
            return
    common_end = 0
    while common_end < min(len(before), len(after)) and same(before[-1 - common_end], after[-1 - common_end]):
        common_end += 1
    pairs = zip_longest(before[: len(before) - common_end], after[: len(after) - common_end], fillvalue=_ABSENT)
    yield from ((index, *pair) for index, pair in enumerate(pairs))


def _in_same_order(old: dict[str, int], new: dict[str, int]) -> bool:
    return [name for name in old if name in new] == [name for name in new if name in old]


def _paired_by_name(
    before: list[Json], after: list[Json], old: dict[str, int], new: dict[str, int]
) -> Iterator[tuple[int, Json, Json]]:
    for name, index in old.items():
        if name in new:
            yield index, before[index], after[new[name]]
        else:
            yield index, before[index], _ABSENT
    for name, index in new.items():
        if name not in old:
            yield index, _ABSENT, after[index]


def _indexes_by(field: str, entries: list[Json]) -> dict[str, int]:
    """Return nothing unless that field gives each entry a name of its own."""
    indexes = {name: index for index, entry in enumerate(entries) if isinstance(name := dig(entry, field), str)}
    if len(indexes) < len(entries):
        return {}
    return indexes


def _text(value: Json) -> str:
    if value is _ABSENT:
        return ""
    text = encode(value)
    if len(text) > _MOST_VALUE_BYTES:
        return cut_json(text, _MOST_VALUE_BYTES)
    return text.decode()
