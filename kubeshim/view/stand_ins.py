"""Giving the stand-ins in a write their true values, from the view's annotation or else from the live object.

Anyone who may write an object can put `kubeshim/true-values` on it, so little is taken on trust:

- An annotation that the live object has in the same place is data. It stays, and restores nothing.
- An annotation beside a guard with its checksum is a view's own.
- An annotation without a guard may come from an export made with 0.1.0, or from a view that only hid entries. It counts
  as a view's if rules cover all of its stand-ins and the write itself holds them. Otherwise it is data.
- A script that overwrites a view's annotations sends what looks like such an export. So from a client that is shown
  stand-ins, one without a guard is refused if the live object has other values behind them.
- Even a view's annotation restores only a field that a stand-in rule covers, and only to text.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from kubeshim.api.documents import FieldPath, Json, Object, dig, take_annotation
from kubeshim.api.wildcards import EACH
from kubeshim.call import NeedsLive, Write
from kubeshim.config.rules import EnumRule, spell_path
from kubeshim.errors import Refusal
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import Pattern, find, pattern_of
from kubeshim.view.shapes import objects_in, texts_in
from kubeshim.view.true_values import (
    ANNOTATION,
    GUARD,
    Record,
    annotations_in,
    checksum,
    entry_name,
    read_records,
    remove_annotation,
    server_checks_keys,
)

REPAIR = "unknown-enums"

GATES = ("readinessGates", EACH, "conditionType")
# As a gate it is always true, and so nobody uses it.
GATE_STAND_IN = "PodScheduled"


class Restoration:
    """The way back for one body, which it changes in place.

    `rules` are the stand-in rules of any client, and `own_rules` those of the client that writes.
    """

    def __init__(
        self,
        body: Object,
        write: Write,
        live: Object | None,
        shape: Shape,
        rules: Sequence[EnumRule],
        own_rules: Sequence[EnumRule],
    ) -> None:
        self._body = body
        self._write = write
        self._live = live
        self._shape = shape
        self._objects = objects_in(body)
        self._resolved: set[FieldPath] = set()
        self._covered = {(rule.path, rule.stand_in) for rule in rules}
        self._own_rules = {rule.path: rule for rule in own_rules}
        # Whether an annotation has shown that the body was copied from a view with stand-ins.
        self.is_from_a_view = False

    def from_annotations(self) -> None:
        """A script may have copied a template anywhere, even into a custom object. Inner scopes go first."""
        for at, scope in reversed(self._objects):
            if "metadata" in scope:
                self._from_annotation(at, scope)

    def from_live(self, rules: Sequence[EnumRule]) -> None:
        """Resolve the stand-ins that are left by the object that the write replaces."""
        for rule in rules:
            sites = [path for path, value in find(self._body, rule.path) if value == rule.stand_in]
            self._from_live(rule.path, rule.stand_in, sites, shown_as_stand_in(self._live, rule))

    def check_other_gates(self, rules: Sequence[EnumRule]) -> None:
        """Gates outside the rules' paths are shown as they are, so a stand-in there must be one that is really live."""
        handled = {rule.path for rule in rules}
        live_gates = _gate_stand_ins(self._live_objects)
        for pattern, sites in _gate_stand_ins(self._objects).items():
            if pattern not in handled:
                self._from_live(pattern, GATE_STAND_IN, sites, [(path, GATE_STAND_IN) for path in live_gates[pattern]])

    def _from_annotation(self, at: FieldPath, scope: Object) -> None:
        text, guard = annotations_in(scope)
        if guard is not None and (pattern_of(at), guard) not in self._stored:
            take_annotation(scope, GUARD)
            self.is_from_a_view = True
        if text is None or (pattern_of(at), text) in self._stored:
            return

        records = read_records(text)
        stand_ins = {pattern: record for pattern, record in records.items() if record.stand_in}
        matches_guard = guard == checksum(text)
        if not matches_guard and not (records and self._may_be_an_unguarded_view(at, stand_ins, guard)):
            return
        may_be_stored = not (matches_guard and server_checks_keys(self._shape, at))
        if stand_ins and may_be_stored and self._live is None and self._write.form != "create":
            cause = f"{ANNOTATION} may be a view's or the object's own; let the caller get the object, to tell which"
            raise NeedsLive(REPAIR, cause)

        remove_annotation(scope, records)
        for pattern, record in stand_ins.items():
            self.is_from_a_view = True
            if self._is_covered(at, pattern, record):
                values = self._from_record(at, scope, pattern, record)
                if not matches_guard:
                    self._check_against_live(at, pattern, values)
            elif record.stand_in in self._written_texts:
                raise Refusal(REPAIR, _not_covered((*pattern_of(at), *pattern)))

    def _may_be_an_unguarded_view(self, at: FieldPath, stand_ins: dict[Pattern, Record], guard: str | None) -> bool:
        # A guard that the write itself does not hold came from the view on which a patch was evaluated.
        if guard and GUARD in self._written_texts:
            return False
        return all(
            self._is_covered(at, pattern, record) and record.stand_in in self._written_texts
            for pattern, record in stand_ins.items()
        )

    def _is_covered(self, at: FieldPath, pattern: Pattern, record: Record) -> bool:
        if pattern == ("spec", *GATES) and record.stand_in == GATE_STAND_IN:
            return True
        return ((*pattern_of(at), *pattern), record.stand_in) in self._covered

    def _from_record(self, at: FieldPath, scope: Object, pattern: Pattern, record: Record) -> list[str]:
        """Return the values that were put back."""
        found = (path for path, value in find(scope, pattern) if value == record.stand_in)
        sites = [path for path in found if (*at, *path) not in self._resolved]
        names = record.entries or [""] * len(record.values)
        if not _put_back(scope, sites, list(zip(names, record.values, strict=False))):
            return []
        self._resolved.update((*at, *site) for site in sites)
        return [dig(scope, *site) for site in sites]

    def _check_against_live(self, at: FieldPath, pattern: Pattern, values: list[str]) -> None:
        """Refuse an unguarded annotation's values if the stand-ins could be those of this client's present view."""
        rule = self._own_rules.get((*pattern_of(at), *pattern))
        if rule is None or not values:
            return
        live_values = [value for _, value in shown_as_stand_in(dig(self._live, *at), replace(rule, path=pattern))]
        if len(values) <= len(live_values) and values != live_values:
            raise Refusal(REPAIR, _contradicted(rule.path))

    def _from_live(
        self, pattern: Pattern, stand_in: str, sites: list[FieldPath], truth: list[tuple[FieldPath, Json]]
    ) -> None:
        sites = [site for site in sites if site not in self._resolved]
        if not sites:
            return
        if self._live is None:
            raise NeedsLive(REPAIR, _unresolved(pattern, stand_in))
        if not _put_back(self._body, sites, [(entry_name(self._live, path), value) for path, value in truth]):
            raise Refusal(REPAIR, _unresolved(pattern, stand_in))

    @cached_property
    def _live_objects(self) -> list[tuple[FieldPath, Object]]:
        return objects_in(self._live)

    @cached_property
    def _stored(self) -> set[tuple[Pattern, str | None]]:
        """The values of both annotations in the live object, each with its scope."""
        scopes = ((at, scope) for at, scope in self._live_objects if "metadata" in scope)
        return {(pattern_of(at), value) for at, scope in scopes for value in annotations_in(scope)}

    @cached_property
    def _written_texts(self) -> set[str]:
        return texts_in(self._write.body)


def may_hold_stored_annotation(body: Json, shape: Shape) -> bool:
    """Whether only the live object can tell if an annotation in the body is a view's or a stored one."""
    for at, scope in objects_in(body):
        if "metadata" not in scope:
            continue
        text, guard = annotations_in(scope)
        if guard is not None and not server_checks_keys(shape, at):
            return True
        if not guard and text is not None and read_records(text):
            return True
    return False


def shown_as_stand_in(live: Json, rule: EnumRule) -> list[tuple[FieldPath, Json]]:
    """A field that really has the stand-in's value counts too, since the client cannot tell it from the others."""
    return [
        (path, value)
        for path, value in find(live, rule.path)
        if type(value) is str and (value not in rule.allowed or value == rule.stand_in)
    ]


def _gate_stand_ins(objects: list[tuple[FieldPath, Object]]) -> defaultdict[Pattern, list[FieldPath]]:
    sites = defaultdict(list)
    for at, holder in objects:
        if GATES[0] not in holder:
            continue
        for path, value in find(holder, GATES):
            if value == GATE_STAND_IN:
                sites[(*pattern_of(at), *GATES)].append((*at, *path))
    return sites


def _put_back(scope: Object, sites: list[FieldPath], named_values: list[tuple[str, str]]) -> bool:
    """Give each stand-in its true value. If it is unclear which is whose, change nothing and return False."""
    values: dict[str, deque[str]] = defaultdict(deque)
    for name, value in named_values:
        values[name].append(value)
    names = [entry_name(scope, site) for site in sites]
    if any(len(values[name]) != count for name, count in Counter(names).items()):
        return False
    for site, name in zip(sites, names, strict=True):
        dig(scope, *site[:-1])[site[-1]] = values[name].popleft()
    return True


def _unresolved(pattern: Pattern, stand_in: str) -> str:
    return (
        f"{spell_path(pattern)} holds {stand_in}, which kubeshim shows in place of values that a client rejects, "
        "and it cannot tell which true value is meant. Keep kubeshim's annotations and all of the stand-ins "
        "together, or write the true values in a dict body or a patch"
    )


def _contradicted(pattern: Pattern) -> str:
    return (
        f"the annotation {ANNOTATION} has no guard, and gives {spell_path(pattern)} other values than the object has. "
        "It may have been copied over the view's own. Keep kubeshim's annotations as they were read, or, if this is an "
        "export made with kubeshim 0.1.0, restore it with kubectl through kubeshim"
    )


def _not_covered(pattern: Pattern) -> str:
    return (
        f"the annotation {ANNOTATION} says that {spell_path(pattern)[:200]} holds a stand-in, and no rule gives that "
        "field one. Pass --config the rule that the object was read with, or write the true value and drop kubeshim's "
        "annotations"
    )
