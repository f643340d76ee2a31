"""The way back: the difference between a view and the client's edit of it, carried over to the live object.

- What the edit leaves as the view had it stays as it is live.
- What the view lacked stays, under parents that survive. Hidden list entries go back to their places.
- The same holds inside each list entry, once `entries` has told which became which.

A client that knows no `restartPolicy` changes an image and drops a container:

    live    [{name: proxy, image: a, restartPolicy: Always}, {name: setup, image: s}]
    seen    [{name: proxy, image: a},                        {name: setup, image: s}]
    edited  [{name: proxy, image: b}]
    result  [{name: proxy, image: b, restartPolicy: Always}]
"""

from itertools import islice

from kubeshim.api.documents import FieldPath, Json, Object, canonical, same
from kubeshim.schema.shapes import Shape
from kubeshim.view.entries import Matching, conventional_keys, key_of, places_in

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
_ABSENT = sentinel("_ABSENT")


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


def _carry_fields(live: Object, seen: Object, edited: Object, shape: Shape, path: FieldPath) -> Object:
    result = {}
    for key in {**live, **edited}:
        stored, shown, written = (side.get(key, _ABSENT) for side in (live, seen, edited))
        value = carry(stored, shown, written, shape.child(key), (*path, key))
        if value is not _ABSENT:
            result[key] = value
    return _without_contradictions(result, seen, edited, shape.name.rpartition(".")[2])


def _without_contradictions(result: Object, seen: Object, edited: Object, type_name: str) -> Object:
    """Drop the unseen fields that the server would reject beside the edit."""
    for newer_list, older_field in _LISTS_LED_BY.get(type_name, {}).items():
        if newer_list not in edited and edited.get(older_field) != seen.get(older_field):
            result.pop(newer_list, None)
    if type_name in _ONE_OF:
        exempt = _ONE_OF[type_name]
        sets_another = any(key not in exempt and key not in seen and edited[key] is not None for key in edited)
        if sets_another:
            return {key: value for key, value in result.items() if key in edited or key in exempt}
    return result


def _carry_entries(live: list[Json], seen: list[Json], edited: list[Json], shape: Shape, path: FieldPath) -> list[Json]:
    places = places_in(live, seen)
    stored = [live[place] for place in places]
    result = list(edited)
    for old, new in Matching(stored, seen, edited, path).pairs(shape):
        result[new] = carry(stored[old], seen[old], edited[new], shape.entry, (*path, new))

    # An entry that the client wrote itself replaces a hidden one of the same key.
    keys = shape.keys or conventional_keys(live)
    added = {_identity(entry, keys) for entry in edited} - {_identity(entry, keys) for entry in seen}
    hidden = sorted(set(range(len(live))) - set(places))
    returning = {place: live[place] for place in hidden if _identity(live[place], keys) not in added}
    return _with_entries_at(result, returning)


def _with_entries_at(entries: list[Json], inserted: dict[int, Json]) -> list[Json]:
    result: list[Json] = []
    rest = iter(entries)
    for place, entry in inserted.items():
        result += islice(rest, place - len(result))
        result.append(entry)
    return [*result, *rest]


def _identity(entry: Json, keys: tuple[str, ...]) -> bytes:
    if keys:
        return key_of(entry, keys)
    return canonical(entry)
