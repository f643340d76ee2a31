"""Which entry of a list became which, between a view and the client's edit of it.

The server's keys decide where they can. Among the entries that are left, the unchanged ones are matched first, then
those of the same name or type, then those that differ only in defaults, and last a single remaining pair.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from kubeshim.api.documents import FieldPath, Json, canonical, dig, spell
from kubeshim.errors import Refusal
from kubeshim.schema.shapes import Shape

_DEFAULTS = {"protocol": "TCP"}


class Matching:
    """Pairs the entries of `seen` with those of `edited`. `stored` has the live form of each entry of `seen`.

    An index into `seen` is called old, and one into `edited` new.
    """

    def __init__(self, stored: list[Json], seen: list[Json], edited: list[Json], path: FieldPath) -> None:
        self._stored = stored
        self._seen = seen
        self._edited = edited
        self._path = path
        self._likenesses: list[Callable[[Json], bytes]] = [_content_without_defaults]
        if (keys := conventional_keys(seen)) and keys == conventional_keys(edited):
            self._likenesses.insert(0, partial(key_of, keys=keys))

    def pairs(self, shape: Shape) -> Iterator[tuple[int, int]]:
        """Raise a Refusal if it is unclear which entry an unseen field belongs to."""
        seen_keys, edited_keys = _server_keys(self._seen, self._edited, shape)
        old_by_key = _group(range(len(self._seen)), seen_keys.__getitem__)
        for key, new in _group(range(len(self._edited)), edited_keys.__getitem__).items():
            yield from self._pairs_among(old_by_key[key], new).items()

    def _pairs_among(self, old: list[int], new: list[int]) -> dict[int, int]:
        old, new = _left_by(self._written_whole(old, new), old, new)
        pairs = self._unchanged(old, new)
        old, new = _left_by(pairs, old, new)
        for likeness in self._likenesses:
            if old and new and len(old) + len(new) > 2:
                pairs |= self._alike(old, new, likeness)
                old, new = _left_by(pairs, old, new)
        if len(old) == len(new) == 1:
            pairs[old[0]] = new[0]
        elif new and any(self._unseen_in(old)):
            raise self._ambiguous(old)
        return pairs

    def _written_whole(self, old: list[int], new: list[int]) -> dict[int, int]:
        """Find the entries that the edit has exactly as they are stored. They have lost nothing, and need no carry."""
        whole = {canonical(self._stored[index]): index for index in old if self._stored[index] != self._seen[index]}
        return {whole.pop(content): index for index in new if (content := canonical(self._edited[index])) in whole}

    def _unchanged(self, old: list[int], new: list[int]) -> dict[int, int]:
        """Of several entries that look alike and are stored differently, the edit must keep all or none."""
        pairs: dict[int, int] = {}
        new_by_content = _group(new, lambda index: canonical(self._edited[index]))
        for content, twins in _group(old, lambda index: canonical(self._seen[index])).items():
            kept = new_by_content[content]
            if 0 < len(kept) < len(twins) and len({canonical(self._stored[index]) for index in twins}) > 1:
                raise self._ambiguous(twins)
            pairs.update(zip(twins, kept, strict=False))
        return pairs

    def _alike(self, old: list[int], new: list[int], likeness: Callable[[Json], bytes]) -> dict[int, int]:
        """Pair the entries that are the only ones of their likeness on both sides."""
        new_groups = _group(new, lambda index: likeness(self._edited[index]))
        old_groups = _group(old, lambda index: likeness(self._seen[index]))
        return {
            group[0]: new_groups[key][0] for key, group in old_groups.items() if len(group) == len(new_groups[key]) == 1
        }

    def _unseen_in(self, old: list[int]) -> Iterator[FieldPath]:
        for index in old:
            yield from missing(self._stored[index], self._seen[index], (*self._path, index))

    def _ambiguous(self, old: list[int]) -> Refusal:
        example = next(self._unseen_in(old), self._path)
        return Refusal(
            "newer-fields",
            f"{spell(self._path)} has entries with fields that this client cannot see, such as {spell(example)}, and "
            "the write does not show which entry became which. Change one entry in each write, or send a JSON patch",
        )


def missing(whole: Json, part: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the paths of what `whole` has and `part` lacks."""
    if isinstance(whole, dict) and isinstance(part, dict):
        for key, value in whole.items():
            if key in part:
                yield from missing(value, part[key], (*path, key))
            elif value is not None:
                yield (*path, key)
    elif isinstance(whole, list) and isinstance(part, list):
        if len(whole) > len(part):
            yield path
        elif whole != part:
            for index, pair in enumerate(zip(whole, part, strict=False)):
                yield from missing(*pair, (*path, index))


def places_in(live: list[Json], seen: list[Json]) -> list[int]:
    """Return where each entry of the view stands in the live list. A view keeps the order, and may skip entries."""
    if len(live) == len(seen):
        return list(range(len(live)))
    by_content = _group(range(len(live)), lambda place: canonical(live[place]))
    places: list[int] = []
    first = 0
    for index, entry in enumerate(seen):
        # The entries that follow need places too.
        possible = range(first, len(live) - len(seen) + index + 1)
        equal = by_content[canonical(entry)]
        position = bisect_left(equal, first)
        if position < len(equal) and equal[position] in possible:
            places.append(equal[position])
        else:
            places.append(next((place for place in possible if _agree(live[place], entry)), first))
        first = places[-1] + 1
    return places


def key_of(entry: Json, keys: tuple[str, ...]) -> bytes:
    return canonical([dig(entry, key) or _DEFAULTS.get(key) for key in keys])


def conventional_keys(entries: list[Json]) -> tuple[str, ...]:
    """Where the schema has none, go by the API conventions: entries have a name, and conditions a type."""
    for key in ("name", "type"):
        values = [dig(entry, key) for entry in entries]
        if all(isinstance(value, str) for value in values) and len(set(values)) == len(values):
            return (key,)
    return ()


def _server_keys(seen: list[Json], edited: list[Json], shape: Shape) -> tuple[list[bytes], list[bytes]]:
    """Return the key of each entry, on both sides.

    Where the other side lacks that key, the merge key alone is used, as in a strategic patch. So a port whose protocol
    was changed is still the same port.
    """
    shared = {key_of(entry, shape.keys) for entry in seen} & {key_of(entry, shape.keys) for entry in edited}

    def server_key(entry: Json) -> bytes:
        key = key_of(entry, shape.keys)
        if key in shared or not shape.merge_key:
            return key
        return key_of(entry, (shape.merge_key,))

    return list(map(server_key, seen)), list(map(server_key, edited))


def _content_without_defaults(entry: Json) -> bytes:
    """A manifest leaves out what the server fills in, such as a port's protocol or an empty object."""
    return canonical(_without_defaults(entry))


def _without_defaults(value: Json) -> Json:
    if isinstance(value, list):
        return [_without_defaults(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _without_defaults(field) for key, field in value.items()}
    return {key: field for key, field in fields.items() if field not in (None, {}, [], _DEFAULTS.get(key))}


def _agree(one: Json, other: Json) -> bool:
    """Whether a view's entry can have been made from a live one, by dropping fields and filling in others."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(one[key], other[key]) for key in one.keys() & other.keys())
    return one is None or isinstance(one, list) or bool(one == other)


def _left_by(pairs: dict[int, int], old: list[int], new: list[int]) -> tuple[list[int], list[int]]:
    taken = set(pairs.values())
    return [index for index in old if index not in pairs], [index for index in new if index not in taken]


def _group(indexes: Iterable[int], key: Callable[[int], bytes]) -> defaultdict[bytes, list[int]]:
    groups = defaultdict(list)
    for index in indexes:
        groups[key(index)].append(index)
    return groups
