"""Enum values that a client rejects, such as a custom readiness gate or condition.

- An entry under `status` is hidden, never mapped: a condition renamed to Ready would make an unready pod look ready.
- A readiness gate gets a stand-in, which keeps the indexes, shows a deliberate removal and survives into a clone.
- Anything else has no neutral stand-in, and a clone would lose it if it were hidden. It stays, unless config says so.
"""

from collections.abc import Callable
from functools import lru_cache

from kubeshim.api.documents import FieldPath, Json, Object, dig, encode
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, Need, NeedsLive, Note, Send, Write
from kubeshim.config.rules import EACH, EnumRule, as_yaml, spell_path
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import Shape
from kubeshim.view.checks import Check
from kubeshim.view.patterns import find, ignored_section, pattern_of, touches, written
from kubeshim.view.requirements import Constraint, Requirements, constraints, requirements_of
from kubeshim.view.shapes import objects_in, walk
from kubeshim.view.true_values import (
    ANNOTATION,
    Ledger,
    StandIns,
    entry_name,
    mentions_annotation,
    put_back,
    take_stand_ins,
)

NAME = "unknown-enums"

_GATES = ("readinessGates", EACH, "conditionType")
# As a gate it is always true, and so nobody uses it.
_GATE_STAND_IN = "PodScheduled"
_HOW_TO_HIDE = (
    "To hide it, though a copy of the object would then lose it, pass --config a file with the lines `version: 1` and "
    "`rules:`, and below them"
)
_PODS = Target("", "", "v1", "pods")


async def repair(call: Call, send: Send) -> Response:
    """Switched off, this still restores readiness gates: the body may be a copy of a view of some other resource."""
    if call.asked:
        body = call.request.body
        lens = _lens(requirements_of(call, call.asked)) if NAME in call.enabled else _ANNOTATION_ONLY
        if lens.rules or mentions_annotation(body) or (lens.sees_gate_stand_ins and b'"conditionType"' in body):
            call = call.with_lens(lens)
    return await send(call)


def rule_for(constraint: Constraint) -> EnumRule | None:
    path, allowed = constraint.path, constraint.shape.allowed
    if allowed is None:
        return None
    if path[-3:] == _GATES and _GATE_STAND_IN in allowed:
        return EnumRule(path, allowed, "stand-in", _GATE_STAND_IN)
    in_status_entry = "status" in path[:-2] and path[-2] == EACH
    return EnumRule(path, allowed, "hide" if in_status_entry and constraint.required else "report")


class UnknownEnums(Lens):
    repair = NAME

    def __init__(self, requirements: Requirements | None) -> None:
        rules = _rules(requirements) if requirements else []
        self.rules = frozenset(rules)
        self._requirements = requirements
        # Outer entries go first, so that nothing is recorded about what is then hidden with them.
        self._hiding = sorted((rule for rule in rules if rule.otherwise == "hide"), key=lambda rule: len(rule.path))
        self._standing_in = [rule for rule in rules if rule.otherwise == "stand-in"]
        self._reporting = [rule for rule in rules if rule.otherwise == "report"]
        self._nothing_to_report = Check(self._reporting)
        pod_rules = _rules(Requirements(requirements.client, _PODS, ())) if requirements else []
        self.sees_gate_stand_ins = any(rule.otherwise == "stand-in" for rule in pod_rules)

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        ledger = Ledger(live)
        for rule in self._hiding:
            _hide(live, rule, ledger, note)
        for rule in self._standing_in:
            _stand_in(live, rule, ledger, note)
        ledger.annotate()
        if self._requirements and not self._nothing_to_report.passes(live):
            for rule in self._reporting:
                for path, value in _unknown(live, rule):
                    detail = f"{spell_path(rule.path)} has a value that the client rejects, and no safe stand-in"
                    line = as_yaml(rule, self._requirements.client, self._requirements.resource)
                    fix = f"{_HOW_TO_HIDE}: {line}"
                    note(Note(NAME, detail, "reported", path, value, value, fix))

    def need(self, write: Write) -> Need:
        if any(self._could_lose(write, rule) for rule in self._hiding):
            return Need.REQUIRED
        return Need.REQUIRED if write.form == "json" and self._quotes_the_view(write) else Need.NONE

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        resolved: set[FieldPath] = set()
        rules = {rule.path: rule for rule in self._standing_in}
        # A script may have copied a template anywhere, even into a custom object. The nearest annotation goes first.
        for at, scope in reversed(objects_in(body)):
            for pattern, truth in take_stand_ins(scope) if "metadata" in scope else ():
                path = (*pattern_of(at), *pattern)
                if not self._covers(path, truth.stand_in):
                    continue
                sites = [path for path, value in find(scope, pattern) if value == truth.stand_in]
                if put_back(scope, sites, truth):
                    resolved.update((*at, *site) for site in sites)
                elif path not in rules or rules[path].stand_in != truth.stand_in:
                    raise Refusal(NAME, _unresolved(path, truth.stand_in))
            if self.sees_gate_stand_ins and _GATES[0] in scope:
                pattern = (*pattern_of(at), *_GATES)
                shown_as_they_are = frozenset(str(value) for _, value in find(live, pattern))
                rules.setdefault(pattern, EnumRule(pattern, shown_as_they_are, "stand-in", _GATE_STAND_IN))
        for rule in rules.values():
            sites = [path for path, value in find(body, rule.path) if value == rule.stand_in and path not in resolved]
            if sites and not (live and put_back(body, sites, _truth_in(live, rule))):
                raise (Refusal if live else NeedsLive)(NAME, _unresolved(rule.path, rule.stand_in))

    def _covers(self, path: tuple[str, ...], stand_in: str) -> bool:
        """Anyone may have written the annotation, so it counts only where kubeshim itself shows this stand-in."""
        if path[-3:] == _GATES and stand_in == _GATE_STAND_IN:
            return True
        return any(rule.path == path and rule.stand_in == stand_in for rule in self._standing_in)

    def _could_lose(self, write: Write, rule: EnumRule) -> bool:
        assert self._requirements
        resource, hidden = self._requirements.resource, rule.path[: _hidden_depth(rule)]
        if hidden[0] == ignored_section(resource):
            return False
        if write.form == "replace":
            parent = hidden[: -2 if hidden[-1] == EACH else -1]
            return len(parent) < 2 or bool(find(write.body, parent))
        return touches(write, hidden, shape_of(resource))

    def _quotes_the_view(self, patch: Write) -> bool:
        text = encode(patch.body)
        gate = self.sees_gate_stand_ins and b"conditionType" in text and _GATE_STAND_IN.encode() in text
        stand_in = any(rule.stand_in in written(patch, rule.path) for rule in self._standing_in)
        return gate or stand_in or mentions_annotation(text)


def _rules(requirements: Requirements) -> list[EnumRule]:
    rules = [*map(rule_for, constraints(requirements.model)), *requirements.configured]
    return list({rule.path: rule for rule in rules if isinstance(rule, EnumRule)}.values())


def _unknown(document: Object, rule: EnumRule) -> list[tuple[FieldPath, Json]]:
    return [pair for pair in find(document, rule.path) if type(pair[1]) is str and pair[1] not in rule.allowed]


def _hidden_depth(rule: EnumRule) -> int:
    """How many steps of the path lead to what is hidden: the nearest list entry, or else the field."""
    return len(rule.path) - (rule.path[::-1].index(EACH) if EACH in rule.path else 0)


def _hide(view: Object, rule: EnumRule, ledger: Ledger, note: Callable[[Note], None]) -> None:
    doomed: dict[FieldPath, set[Json]] = {}
    for path, _ in _unknown(view, rule):
        depth = _hidden_depth(rule)
        doomed.setdefault(path[: depth - 1], set()).add(path[depth - 1])
    for at, steps in doomed.items():
        holder = dig(view, *at)
        if isinstance(holder, list):
            before = list(holder)
            ledger.hid(at, [entry for index, entry in enumerate(before) if index in steps])
            holder[:] = [entry for index, entry in enumerate(before) if index not in steps]
            note(Note(NAME, _detail(rule), field=at, before=before, after=holder))
        else:
            path = (*at, rule.path[-1])
            ledger.hid(path, [holder[path[-1]]])
            note(Note(NAME, _detail(rule), field=path, before=holder.pop(path[-1])))


def _stand_in(view: Object, rule: EnumRule, ledger: Ledger, note: Callable[[Note], None]) -> None:
    shown = _shown_as_stand_in(view, rule)
    if all(value == rule.stand_in for _, value in shown):
        return
    for path, value in shown:
        ledger.stood_in(path, rule.stand_in, value)
        if value != rule.stand_in:
            dig(view, *path[:-1])[path[-1]] = rule.stand_in
            note(Note(NAME, _detail(rule), "repaired", path, value, rule.stand_in, caution=_caution(rule.stand_in)))


def _shown_as_stand_in(live: Object, rule: EnumRule) -> list[tuple[FieldPath, Json]]:
    """A field that really has the stand-in's value counts too, since the client cannot tell it from the others."""
    return [
        (path, value)
        for path, value in find(live, rule.path)
        if type(value) is str and (value not in rule.allowed or value == rule.stand_in)
    ]


def _truth_in(live: Object, rule: EnumRule) -> StandIns:
    shown = _shown_as_stand_in(live, rule)
    return StandIns(rule.stand_in, [value for _, value in shown], [entry_name(live, path) for path, _ in shown])


@lru_cache(maxsize=1024)
def _detail(rule: EnumRule) -> str:
    return f"{spell_path(rule.path)}: unknown value {f'shown as {rule.stand_in}' if rule.stand_in else 'hidden'}"


def _caution(stand_in: str) -> str:
    return (
        f"The script saw the stand-in {stand_in} in place of true values. An object that it exported carries the "
        f"stand-in: apply that only through kubeshim, which reads the true values from the annotation {ANNOTATION}."
    )


def _unresolved(pattern: tuple[str, ...], stand_in: str) -> str:
    return (
        f"{spell_path(pattern)} holds {stand_in}, which kubeshim shows in place of values that this client rejects, "
        f"and it cannot tell which true value is meant. Keep the annotation {ANNOTATION} and all of the stand-ins "
        "together, or write the true values in a dict body or a patch"
    )


_lens = lru_cache(maxsize=1024)(UnknownEnums)
_ANNOTATION_ONLY = UnknownEnums(None)


def _rejects_value(model: Shape, note: Note) -> bool:
    parts = walk(note.before, model.at(note.field))
    return any(shape.allowed is not None and str(value) not in shape.allowed for value, shape, _ in parts)


RECORD = Repair(
    name=NAME,
    summary="enum values that the client rejects kept out of its sight",
    lasting_fix="Upgrade to a client release that does not check enum values.",
    step=repair,
    stage=Stage.LENS,
    rank=40,
    runs_when_off=True,
    symptom="the client raises on enum values that it does not know, such as a custom condition",
    affects=lambda profile: any("allowed" in model for model in profile.document["models"].values()),
    needs_profile=True,
    model_needs=_rejects_value,
)
