"""Enum values that a client rejects, such as a custom readiness gate or condition.

- An entry under `status` is hidden, never mapped: a condition renamed to Ready would make an unready pod look ready.
- A readiness gate gets a stand-in, which keeps the indexes, shows a deliberate removal and survives into a clone.
- Anything else has no neutral stand-in, and a clone would lose it if it were hidden. It stays, unless config says so.
"""

import re
from collections.abc import Callable
from copy import copy
from functools import cached_property, lru_cache

from kubeshim.api.documents import FieldPath, Json, Object, dig, encode
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.config.rules import EnumRule, Rule, as_yaml, spell_path
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import Shape
from kubeshim.view.checks import check_for
from kubeshim.view.patterns import find, ignored_section, touches, written
from kubeshim.view.requirements import Constraint, Requirements, constraints, requirements_of
from kubeshim.view.shapes import texts_in, walk
from kubeshim.view.stand_ins import (
    GATE_STAND_IN,
    GATES,
    REPAIR,
    Restoration,
    may_hold_stored_annotation,
    shown_as_stand_in,
)
from kubeshim.view.true_values import ANNOTATION, GUARD, Annotator, mentions_annotation

NAME = REPAIR

# A readiness gate that holds the stand-in, in JSON or YAML, and in protobuf.
_GATE_IN_BYTES = re.compile(rb"""conditionType["'\s]*:["'\s]*PodScheduled|\xe2\x01\x0e\x0a\x0cPodScheduled""")
_HOW_TO_HIDE = (
    "To hide it, though a copy of the object would then lose it, pass --config a file with the lines `version: 1` and "
    "`rules:`, and below them"
)
_PODS = Target("", "", "v1", "pods")


async def repair(call: Call, send: Send) -> Response:
    if call.asked is None:
        return await send(call)
    requirements, body = requirements_of(call, call.asked), call.request.body
    if mentions_annotation(body):
        return await send(call.with_lens(_lens(requirements, call.settings.rules_of_all_clients(call.asked))))
    lens = _lens(requirements)
    # The body may hold a template that was copied from the view of another resource.
    if lens.rules or (lens.sees_gate_stand_ins and b'"conditionType"' in body):
        call = call.with_lens(lens)
    return await send(call)


def rule_for(constraint: Constraint) -> EnumRule | None:
    path, allowed = constraint.path, constraint.shape.allowed
    if allowed is None:
        return None
    if path[-3:] == GATES and GATE_STAND_IN in allowed:
        return EnumRule(path, allowed, "stand-in", GATE_STAND_IN)
    in_status_entry = "status" in path[:-2] and path[-2] == EACH
    # Java's models require nothing, not even the type of a condition.
    if in_status_entry and (constraint.required or path[-1] == "type"):
        return EnumRule(path, allowed, "hide")
    return EnumRule(path, allowed, "report")


class UnknownEnums(Lens):
    repair = NAME

    def __init__(self, requirements: Requirements, of_all_clients: tuple[Rule, ...] = ()) -> None:
        rules = _rules(requirements)
        self.rules = frozenset(rules)
        self._requirements = requirements
        # Outer entries go first, so that nothing is recorded about what is then hidden with them.
        self._hiding = sorted((rule for rule in rules if rule.otherwise == "hide"), key=lambda rule: len(rule.path))
        self._standing_in = [rule for rule in rules if rule.otherwise == "stand-in"]
        self._reporting = [rule for rule in rules if rule.otherwise == "report"]
        self._nothing_to_report = check_for((frozenset(self._reporting),))
        self.likely_rules = self.rules.difference(self._reporting)
        # The rules that the view of any client may have followed, for a body that another client has exported.
        others = [rule for rule in of_all_clients if isinstance(rule, EnumRule) and rule.otherwise == "stand-in"]
        self._any_standing_in = list(dict.fromkeys([*self._standing_in, *others]))
        pod_rules = _rules(Requirements(requirements.client, _PODS, ()))
        self.sees_gate_stand_ins = any(rule.otherwise == "stand-in" for rule in pod_rules)

    @cached_property
    def _shape(self) -> Shape:
        return shape_of(self._requirements.resource)

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        if self._hiding or self._standing_in:
            annotator = Annotator(live, self._shape)
            for rule in self._hiding:
                _hide(live, rule, annotator, note)
            for rule in self._standing_in:
                _stand_in(live, rule, annotator, note)
            annotator.annotate()
        if not self._reporting or self._nothing_to_report.passes(live):
            return
        for rule in self._reporting:
            for path, value in _unknown(live, rule):
                detail = f"{spell_path(rule.path)} has a value that the client rejects, and no safe stand-in"
                line = as_yaml(rule, self._requirements.client, self._requirements.resource)
                note(Note(NAME, detail, "reported", path, value, value, f"{_HOW_TO_HIDE}: {line}"))

    def limited_to(self, rules: frozenset[Rule]) -> Lens:
        lens = copy(self)
        lens._hiding = [rule for rule in self._hiding if rule in rules]
        lens._standing_in = [rule for rule in self._standing_in if rule in rules]
        lens._reporting = [rule for rule in self._reporting if rule in rules]
        lens._nothing_to_report = check_for((frozenset(lens._reporting),))
        return lens

    def must_read(self, body: bytes, form: str) -> bool:
        """Such a write could drop what was hidden, or store a stand-in."""
        ignored = ignored_section(self._requirements.resource)
        if form != "create" and any(rule.path[0] != ignored for rule in self._hiding):
            return True
        if _GATE_IN_BYTES.search(body):
            return True
        return any(rule.stand_in.encode() in body for rule in self._any_standing_in)

    def need(self, write: Write) -> Need:
        if any(self._could_lose(write, rule) for rule in self._hiding):
            return Need.REQUIRED
        if write.form == "json":
            return self._need_of_json_patch(write)
        if may_hold_stored_annotation(write.body, self._shape):
            return Need.WANTED
        return Need.NONE

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        restoration = Restoration(body, write, live, self._shape, self._any_standing_in, self._standing_in)
        restoration.from_annotations()
        rules = self._standing_in
        if restoration.is_from_a_view:
            rules = self._any_standing_in
        restoration.from_live(rules)
        if self.sees_gate_stand_ins or restoration.is_from_a_view:
            restoration.check_other_gates(rules)

    def _could_lose(self, write: Write, rule: EnumRule) -> bool:
        hidden = rule.path[: _hidden_depth(rule)]
        if hidden[0] == ignored_section(self._requirements.resource):
            return False
        if write.form != "replace":
            return touches(write, hidden, self._shape)
        # A replace that drops the parent means to drop what is hidden in it, unless that parent is a whole section.
        parent = hidden[:-1]
        if hidden[-1] == EACH:
            parent = hidden[:-2]
        return len(parent) < 2 or bool(find(write.body, parent))

    def _need_of_json_patch(self, patch: Write) -> Need:
        """A JSON patch cannot be converted by itself, so one that quotes the view has to be evaluated on it."""
        texts = texts_in(patch.body)
        is_annotated = mentions_annotation(encode(patch.body))
        if GUARD in texts or any(rule.stand_in in written(patch, rule.path) for rule in self._any_standing_in):
            return Need.REQUIRED
        has_gate = GATE_STAND_IN in texts and any(GATES[-1] in text for text in texts)
        if has_gate and (self.sees_gate_stand_ins or is_annotated):
            return Need.REQUIRED
        if is_annotated:
            return Need.WANTED
        return Need.NONE


def _rules(requirements: Requirements) -> list[EnumRule]:
    rules = [*map(rule_for, constraints(requirements.model)), *requirements.configured]
    return list({rule.path: rule for rule in rules if isinstance(rule, EnumRule)}.values())


def _unknown(document: Object, rule: EnumRule) -> list[tuple[FieldPath, Json]]:
    return [pair for pair in find(document, rule.path) if type(pair[1]) is str and pair[1] not in rule.allowed]


@lru_cache(maxsize=1024)
def _hidden_depth(rule: EnumRule) -> int:
    """How many steps of the path lead to what is hidden: the nearest list entry, or else the field."""
    if EACH not in rule.path:
        return len(rule.path)
    return len(rule.path) - rule.path[::-1].index(EACH)


def _hide(view: Object, rule: EnumRule, annotator: Annotator, note: Callable[[Note], None]) -> None:
    steps_by_holder: dict[FieldPath, set[Json]] = {}
    depth = _hidden_depth(rule)
    for path, _ in _unknown(view, rule):
        steps_by_holder.setdefault(path[: depth - 1], set()).add(path[depth - 1])
    for at, steps in steps_by_holder.items():
        holder = dig(view, *at)
        if isinstance(holder, list):
            before = list(holder)
            annotator.hid(at, [entry for index, entry in enumerate(before) if index in steps])
            holder[:] = [entry for index, entry in enumerate(before) if index not in steps]
            note(Note(NAME, _detail(rule), field=at, before=before, after=holder))
        else:
            path = (*at, rule.path[-1])
            annotator.hid(path, [holder[path[-1]]])
            note(Note(NAME, _detail(rule), field=path, before=holder.pop(path[-1])))


def _stand_in(view: Object, rule: EnumRule, annotator: Annotator, note: Callable[[Note], None]) -> None:
    shown = shown_as_stand_in(view, rule)
    if all(value == rule.stand_in for _, value in shown):
        return
    for path, value in shown:
        annotator.stood_in(path, rule.stand_in, value)
        if value != rule.stand_in:
            dig(view, *path[:-1])[path[-1]] = rule.stand_in
            note(Note(NAME, _detail(rule), "repaired", path, value, rule.stand_in, caution=_caution(rule.stand_in)))


@lru_cache(maxsize=1024)
def _detail(rule: EnumRule) -> str:
    if rule.stand_in:
        return f"{spell_path(rule.path)}: unknown value shown as {rule.stand_in}"
    return f"{spell_path(rule.path)}: unknown value hidden"


@lru_cache(maxsize=1024)
def _caution(stand_in: str) -> str:
    return (
        f"The script saw the stand-in {stand_in} in place of true values, which are in the annotation {ANNOTATION}. "
        "The server takes an object that it exported only through kubeshim, which puts them back."
    )


_lens = lru_cache(maxsize=1024)(UnknownEnums)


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
    symptom="the client raises on enum values that it does not know, such as a custom condition",
    affects=lambda profile: any("allowed" in model for model in profile.document["models"].values()),
    needs_profile=True,
    model_needs=_rejects_value,
)
