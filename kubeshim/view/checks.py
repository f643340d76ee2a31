"""Rules compiled into msgspec types that hold only what can fail.

Decoding with such a type checks a body in C and builds almost nothing, so Python sees only the objects that need it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, NamedTuple

from msgspec import UNSET, Raw, ValidationError, convert, defstruct
from msgspec.json import Decoder

from kubeshim.api.documents import Json
from kubeshim.api.wildcards import EACH, EACH_VALUE
from kubeshim.config.rules import EnumRule, Rule
from kubeshim.view.patterns import Pattern


class _Condition(NamedTuple):
    # What is left of a rule's path.
    path: Pattern
    # The values that the field may have. None means that it may have any value, but must not be null or absent.
    allowed: frozenset[str] | None


_IS_PRESENT = _Condition((), None)
_NOT_NULL: Any = str | int | float | bool | list[Any] | dict[str, Any]


class Decoders:
    """Of one type: for an object, for an array of them, and for a watch event or a Table's row."""

    def __init__(self, build_type: Callable[[], Any]) -> None:
        self._build_type = build_type

    @cached_property
    def _type(self) -> Any:
        return self._build_type()

    @cached_property
    def object(self) -> Decoder[Any]:
        return Decoder(self._type)

    @cached_property
    def items(self) -> Decoder[Any]:
        return Decoder(list[self._type])  # type: ignore[name-defined]

    @cached_property
    def event(self) -> Decoder[Any]:
        return Decoder(defstruct("Event", [("type", Raw, UNSET), ("object", self._type)], kw_only=True, gc=False))


class Check(Decoders):
    """Fails an object that breaks one of the rules, or whose fields have other types than the rules expect."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        super().__init__(partial(_type_for, frozenset(map(_condition_of, rules))))

    def passes(self, document: Json) -> bool:
        try:
            convert(document, self._type)
        except ValidationError:
            return False
        return True


@lru_cache(maxsize=1024)
def check_for(rule_sets: tuple[frozenset[Rule], ...]) -> Check:
    return Check(rule for rules in rule_sets for rule in rules)


# A pod has the same conditions on three lists of containers, and every workload has a pod's.
@lru_cache(maxsize=4096)
def _type_for(conditions: frozenset[_Condition]) -> Any:
    by_step: dict[str, set[_Condition]] = defaultdict(set)
    for path, allowed in conditions:
        if path:
            by_step[path[0]].add(_Condition(path[1:], allowed))
    if conditions and not by_step:
        return _type_of_value(conditions)
    if EACH in by_step:
        return list[_type_for(frozenset(by_step[EACH]))]  # type: ignore[misc]
    if EACH_VALUE in by_step:
        return dict[str, _type_for(frozenset(by_step[EACH_VALUE]))]  # type: ignore[misc]
    # A JSON key need not be a Python name, so the fields are numbered and then renamed.
    fields: list[Any] = []
    keys = {}
    for number, (key, inner) in enumerate(by_step.items()):
        name, field_type = f"f{number}", _type_for(frozenset(inner))
        keys[name] = key
        if _IS_PRESENT in inner:
            fields.append((name, field_type))
        else:
            fields.append((name, field_type | None, None))
    return defstruct("Check", fields, rename=keys, kw_only=True, gc=False)


def _type_of_value(conditions: frozenset[_Condition]) -> Any:
    enums = [allowed for _, allowed in conditions if allowed is not None]
    if not enums:
        return _NOT_NULL
    values = frozenset.intersection(*enums)
    if not values:
        return type(None)
    return Literal[tuple(sorted(values))]


def _condition_of(rule: Rule) -> _Condition:
    if isinstance(rule, EnumRule):
        return _Condition(rule.path, rule.allowed)
    return _Condition(rule.path, None)
