"""The way back: the difference between a view and the client's edit of it, carried over to the live object.

- What the edit leaves as the view had it stays as it is live.
- What the view lacked stays, under parents that survive. Hidden list entries go back to their places.
- List entries are matched by the server's keys. Where those do not decide, the unchanged entries are matched first,
  then those of the same name or type, then a single remaining pair.

A client that knows no `restartPolicy` changes an image and drops a container:

    live    [{name: proxy, image: a, restartPolicy: Always}, {name: setup, image: s}]
    seen    [{name: proxy, image: a},                        {name: setup, image: s}]
    edited  [{name: proxy, image: b}]
    result  [{name: proxy, image: b, restartPolicy: Always}]
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from kubeshim.api.documents import FieldPath, Json, Object, canonical, dig, same, spell
from kubeshim.errors import Refusal
from kubeshim.schema.shapes import Shape

# Types of which only one field may be set, each with the fields that are exempt from that.
_ONE_OF = {
    "Probe": (
        "failureThreshold",
        "initialDelaySeconds",
        "periodSeconds",
        "successThreshold",
        "terminationGracePeriodSeconds",
        "timeoutSeconds",
    ),
    "Handler": (),
    "LifecycleHandler": (),
    "Volume": ("name",),
    "VolumeProjection": (),
    "EnvVarSource": (),
    "EnvFromSource": ("prefix",),
    "IngressBackend": (),
    "MetricSpec": ("type",),
    "PodResourceClaim": ("name",),
}
# Newer lists that must start with the value of an older field. The server fills in one that is absent.
_LISTS_LED_BY = {"PodStatus": {"hostIPs": "hostIP", "podIPs": "podIP"}}
_KEY_DEFAULTS = {"protocol": "TCP"}
_ABSENT: Any = object()


def carry(live: Json, seen: Json, edited: Json, shape: Shape, path: FieldPath = ()) -> Json:
    """Return what to store. The three documents are in the server's terms, and none of them is changed."""
    if seen is edited or same(seen, edited):
        return live
    if isinstance(live, dict) and isinstance(seen, dict) and isinstance(edited, dict):
        return _carry_fields(live, seen, edited, shape, path)
    if isinstance(live, list) and isinstance(seen, list) and len(seen) <= len(live) and not same(live, seen):
        if isinstance(edited, list):
            return _carry_entries(live, seen, edited, shape, path)
        if edited is _ABSENT or edited is None:
            # Removing a list removes only the entries that were shown.
            return _carry_entries(live, seen, [], shape, path) or edited
    return edited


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


def _carry_fields(live: Object, seen: Object, edited: Object, shape: Shape, path: FieldPath) -> Object:
    result = {}
    for key in {**live, **edited}:
        stored, shown, written = (side.get(key, _ABSENT) for side in (live, seen, edited))
        value = carry(stored, shown, written, shape.child(key), (*path, key))
        if value is not _ABSENT:
            result[key] = value
    name = shape.name.rpartition(".")[2]
    for newer_list, older_field in _LISTS_LED_BY.get(name, {}).items():
        if newer_list not in edited and edited.get(older_field) != seen.get(older_field):
            result.pop(newer_list, None)
    if name in _ONE_OF:
        exempt = _ONE_OF[name]
        sets_another = any(key not in exempt and key not in seen and edited[key] is not None for key in edited)
        if sets_another:
            return {key: value for key, value in result.items() if key in edited or key in exempt}
    return result


def _carry_entries(live: list[Json], seen: list[Json], edited: list[Json], shape: Shape, path: FieldPath) -> list[Json]:
    places = _places_in(live, seen)
    shown = [live[place] for place in places]
    result = list(edited)
    common_keys = _conventional_keys(seen)
    if common_keys != _conventional_keys(edited):
        common_keys = ()
    seen_keys, edited_keys = _list_keys(seen, edited, shape)
    seen_by_key = _group(range(len(seen)), seen_keys.__getitem__)
    for key, written in _group(range(len(edited)), edited_keys.__getitem__).items():
        for before, after in _pairs(shown, seen, edited, seen_by_key[key], written, common_keys, path):
            result[after] = carry(shown[before], seen[before], edited[after], shape.entry, (*path, after))

    # An entry that the client wrote itself replaces a hidden one of the same key.
    keys = shape.keys or _conventional_keys(live)
    added = {_identity(entry, keys) for entry in edited} - {_identity(entry, keys) for entry in seen}
    hidden = sorted(set(range(len(live))) - set(places))
    return _with_entries_at(
        result, {place: live[place] for place in hidden if _identity(live[place], keys) not in added}
    )


def _list_keys(seen: list[Json], edited: list[Json], shape: Shape) -> tuple[list[bytes], list[bytes]]:
    """Return the key of each entry, on both sides.

    Where the other side lacks that key, the merge key alone is used, as in a strategic patch. So a port whose protocol
    was changed is still the same port.
    """
    shared = {_key(entry, shape.keys) for entry in seen} & {_key(entry, shape.keys) for entry in edited}

    def key_of(entry: Json) -> bytes:
        key = _key(entry, shape.keys)
        if key in shared or not shape.merge_key:
            return key
        return _key(entry, (shape.merge_key,))

    return list(map(key_of, seen)), list(map(key_of, edited))


def _with_entries_at(entries: list[Json], inserted: dict[int, Json]) -> list[Json]:
    result: list[Json] = []
    rest = iter(entries)
    for place, entry in inserted.items():
        result += islice(rest, place - len(result))
        result.append(entry)
    return [*result, *rest]


def _pairs(
    shown: list[Json],
    seen: list[Json],
    edited: list[Json],
    before: list[int],
    after: list[int],
    common_keys: tuple[str, ...],
    path: FieldPath,
) -> Iterator[tuple[int, int]]:
    """Pair indexes in `seen` (before) with indexes in `edited` (after), among entries that no key tells apart.

    `shown` has the live form of each entry of `seen`.
    """
    # An entry that equals the live one has lost nothing, and needs no partner.
    whole = {canonical(shown[index]): index for index in before if shown[index] != seen[index]}
    intact = {index: whole.pop(content) for index in after if (content := canonical(edited[index])) in whole}
    before = sorted(set(before) - set(intact.values()))
    written = _group((index for index in after if index not in intact), lambda index: canonical(edited[index]))

    # Entries that the edit left as they were. Of several that look alike, it must keep all or none.
    gone: list[int] = []
    for content, twins in _group(before, lambda index: canonical(seen[index])).items():
        kept = written[content][: len(twins)]
        del written[content][: len(twins)]
        if 0 < len(kept) < len(twins) and len({canonical(shown[index]) for index in twins}) > 1:
            raise _ambiguous(shown, seen, twins, path)
        yield from zip(twins, kept, strict=False)
        gone += twins[len(kept) :]
    new = [index for indexes in written.values() for index in indexes]

    # Entries that were changed, and kept their name or type.
    if (len(gone) > 1 or len(new) > 1) and common_keys:
        new_by_key = {_key(edited[index], common_keys): index for index in new}
        pairs = {index: new_by_key.pop(key) for index in gone if (key := _key(seen[index], common_keys)) in new_by_key}
        yield from pairs.items()
        gone = [index for index in gone if index not in pairs]
        new = list(new_by_key.values())

    if len(gone) == len(new) == 1:
        yield gone[0], new[0]
    elif new and any(any(missing(shown[index], seen[index])) for index in gone):
        raise _ambiguous(shown, seen, gone, path)


def _ambiguous(shown: list[Json], seen: list[Json], indexes: list[int], path: FieldPath) -> Refusal:
    unseen = next((at for index in indexes for at in missing(shown[index], seen[index], (*path, index))), path)
    return Refusal(
        "newer-fields",
        f"{spell(path)} has entries with fields that this client cannot see, such as {spell(unseen)}, and the write "
        "does not show which entry became which. Change one entry in each write, or send a JSON patch",
    )


def _places_in(live: list[Json], seen: list[Json]) -> list[int]:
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


def _agree(one: Json, other: Json) -> bool:
    """Whether a view's entry can have been made from a live one, by dropping fields and filling in others."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(one[key], other[key]) for key in one.keys() & other.keys())
    return one is None or isinstance(one, list) or bool(one == other)


def _key(entry: Json, keys: tuple[str, ...]) -> bytes:
    return canonical([dig(entry, key) or _KEY_DEFAULTS.get(key) for key in keys])


def _identity(entry: Json, keys: tuple[str, ...]) -> bytes:
    if keys:
        return _key(entry, keys)
    return canonical(entry)


def _conventional_keys(entries: list[Json]) -> tuple[str, ...]:
    """Where the schema has none, go by the API conventions: entries have a name, and conditions a type."""
    for key in ("name", "type"):
        values = [dig(entry, key) for entry in entries]
        if all(isinstance(value, str) for value in values) and len(set(values)) == len(values):
            return (key,)
    return ()


def _group(indexes: Iterable[int], key_of: Callable[[int], bytes]) -> defaultdict[bytes, list[int]]:
    groups = defaultdict(list)
    for index in indexes:
        groups[key_of(index)].append(index)
    return groups
