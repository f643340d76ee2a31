"""Rules compiled into msgspec types that hold only what can fail.

Decoding with such a type checks a body in C and builds almost nothing, so Python sees only the objects that need it.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, Literal

from msgspec import NODEFAULT, ValidationError, convert, defstruct
from msgspec.json import Decoder

from kubeshim.api.documents import Json
from kubeshim.config.rules import EACH, EnumRule, Rule
from kubeshim.view.patterns import EACH_VALUE

# What is left of a rule's path, and the values allowed at its end. None allows any value, but demands one.
_Demand = tuple[tuple[str, ...], frozenset[str] | None]
_NOT_NULL: Any = str | int | float | bool | list[Any] | dict[str, Any]


class Check:
    """Fails an object that breaks one of the rules, or whose fields have other types than the rules expect."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._demands = frozenset((rule.path, rule.allowed if isinstance(rule, EnumRule) else None) for rule in rules)

    @cached_property
    def _type(self) -> Any:
        return _type_for(self._demands)

    @cached_property
    def object(self) -> Decoder[Any]:
        return Decoder(self._type)

    @cached_property
    def items(self) -> Decoder[Any]:
        return Decoder(list[self._type])  # type: ignore[name-defined]

    @cached_property
    def event(self) -> Decoder[Any]:
        return Decoder(defstruct("Event", [("object", self._type)], gc=False))

    def passes(self, document: Json) -> bool:
        try:
            convert(document, self._type)
        except ValidationError:
            return False
        return True


# A pod has the same demands on three lists of containers, and every workload has a pod's.
@lru_cache(maxsize=4096)
def _type_for(demands: frozenset[_Demand]) -> Any:
    below: dict[str, set[_Demand]] = defaultdict(set)
    for path, allowed in demands:
        if path:
            below[path[0]].add((path[1:], allowed))
    if demands and not below:
        enums = [allowed for _, allowed in demands if allowed is not None]
        if not enums:
            return _NOT_NULL
        values = frozenset.intersection(*enums)
        return Literal[tuple(sorted(values))] if values else type(None)
    if EACH in below:
        return list[_type_for(frozenset(below[EACH]))]  # type: ignore[misc]
    if EACH_VALUE in below:
        return dict[str, _type_for(frozenset(below[EACH_VALUE]))]  # type: ignore[misc]
    fields = []
    for number, inner in enumerate(below.values()):
        field_type, required = _type_for(frozenset(inner)), ((), None) in inner
        fields.append((f"f{number}", field_type if required else field_type | None, NODEFAULT if required else None))
    names = {f"f{number}": key for number, key in enumerate(below)}
    return defstruct("Check", fields, rename=names, kw_only=True, gc=False)
