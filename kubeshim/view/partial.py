"""Objects decoded only where they need repair. Everything else stays as raw bytes, which encode as they are.

The objects of one answer mostly break the same few rules, such as those below spec.readinessGates. Lenses name the
likely ones, and repairs show the others. An object is checked in C against the rest, and only those fields are decoded.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from kubeshim.api.documents import Json, Object, clone, decode
from kubeshim.api.wildcards import EACH, EACH_VALUE
from kubeshim.call import Lens
from kubeshim.config.rules import Rule
from kubeshim.view.checks import Check, check_for
from kubeshim.view.patterns import Pattern

# The keys to decode in an object, each with those to decode below it. An empty tree means all of the value.
_Tree = dict[str, "_Tree"]

_NO_OBJECT: Any = list[Any] | str | int | float | bool | None
_ONE_LEVEL: Any = dict[str, Raw] | _NO_OBJECT
_TWO_LEVELS: Any = dict[str, _ONE_LEVEL] | _NO_OBJECT
_decode_one_level = Decoder(_ONE_LEVEL).decode
_decode_two_levels = Decoder(_TWO_LEVELS).decode
_decode_array = Decoder(list[_TWO_LEVELS]).decode
_decode_three_levels = Decoder(dict[str, _TWO_LEVELS]).decode


@lru_cache(maxsize=1024)
def fields_of(rules: frozenset[Rule]) -> frozenset[Pattern]:
    """Return the field that has to be decoded for each rule: its path, up to the first list or map."""
    return frozenset(tuple(takewhile(lambda step: step not in (EACH, EACH_VALUE), rule.path)) for rule in rules)


class PartialView:
    """For an object that passes `check`, its `lenses` do to the decoded fields all that the call's lenses would do."""

    def __init__(self, lenses: tuple[Lens, ...], check: Check, fields: frozenset[Pattern]) -> None:
        self.lenses = lenses
        self.check = check
        self._tree = _tree_of(fields)

    def decode_object(self, data: bytes | Raw) -> Json:
        document = _decode_two_levels(data)
        _decode_fields(document, self._tree)
        return document

    def decode_items(self, array: bytes) -> list[Json]:
        documents = _decode_array(array)
        for document in documents:
            _decode_fields(document, self._tree)
        return documents

    def decode_wrapped(self, data: bytes | Raw) -> Object:
        """Decode a watch event, or a row of a Table."""
        wrapper = _decode_three_levels(data)
        _decode_fields(wrapper.get("object"), self._tree)
        return wrapper


@lru_cache(maxsize=256)
def partial_view(lenses: tuple[Lens, ...], fields: frozenset[Pattern]) -> PartialView | None:
    """Return None if a lens needs the whole object to repair these fields."""
    limited, other_rules = [], []
    for lens in lenses:
        inside, outside = _divided(lens.rules, fields)
        other_rules.append(outside)
        if not inside:
            continue
        part = lens.limited_to(inside)
        if part is None:
            return None
        limited.append(part)
    return PartialView(tuple(limited), check_for(tuple(other_rules)), fields)


@lru_cache(maxsize=1024)
def _divided(rules: frozenset[Rule], fields: frozenset[Pattern]) -> tuple[frozenset[Rule], frozenset[Rule]]:
    """Return the rules inside the fields, and the others."""
    inside = frozenset(rule for rule in rules if any(rule.path[: len(field)] == field for field in fields))
    return inside, rules - inside


def _tree_of(fields: Iterable[Pattern]) -> _Tree:
    """Every lens may read the name and the annotations in the metadata that it passes on the way to a field."""
    rests_by_key: dict[str, list[Pattern]] = {"metadata": [("name",), ("namespace",), ("annotations",)]}
    for field in fields:
        rests_by_key.setdefault(field[0], []).append(field[1:])
    tree: _Tree = {}
    for key, rests in rests_by_key.items():
        if () in rests:
            tree[key] = {}
        elif key == "metadata":
            tree[key] = {rest[0]: {} for rest in rests}
        else:
            tree[key] = _tree_of(rests)
    return tree


def _decode_fields(holder: Json, tree: _Tree) -> None:
    if type(holder) is not dict:
        return
    for key, below in tree.items():
        value = holder.get(key)
        if value is None:
            continue
        if below:
            if type(value) is Raw:
                value = holder[key] = _decode_one_level(value)
            _decode_fields(value, below)
        elif type(value) is Raw:
            holder[key] = decode(value)
        elif type(value) is dict:
            # Its own values are still raw.
            holder[key] = clone(value)
