"""Fields that a client requires and the server leaves out, or sends as null, when they are empty.

Only an empty list or string is filled in, since that is what the absence means. A parent, selector, reference or count
is never invented: an empty selector matches everything.
"""

from collections.abc import Callable
from functools import lru_cache

from kubeshim.api.documents import Json, Object, clone, dig, encode, same
from kubeshim.api.http import Response
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.config.rules import FillRule, Rule, spell_path
from kubeshim.record import Repair, Stage
from kubeshim.schema.shapes import Shape
from kubeshim.view.checks import Check
from kubeshim.view.patterns import find, written
from kubeshim.view.requirements import Constraint, constraints, requirements_of

NAME = "required-fields"

_EMPTY_VALUES: tuple[Json, ...] = ("", [])
_EVENT_TIME = ("eventTime",)
_EVENT_TIMESTAMPS = (("deprecatedFirstTimestamp",), ("deprecatedLastTimestamp",), ("metadata", "creationTimestamp"))


async def repair(call: Call, send: Send) -> Response:
    if call.asked:
        requirements = requirements_of(call, call.asked)
        lens = _lens(requirements.model, requirements.configured)
    elif call.client.profile:
        lens = _lens(call.client.profile.document_shape(call.request.path), ())
    else:
        return await send(call)
    if lens.rules:
        call = call.with_lens(lens)
    return await send(call)


def rule_for(constraint: Constraint) -> FillRule | None:
    path, shape, required = constraint
    if not required:
        return None
    if shape.form == "list":
        return FillRule(path, [])
    if shape.form in ("string", "bytes") and shape.allowed is None:
        return FillRule(path, "")
    if path == _EVENT_TIME:
        return FillRule(path, None)
    return None


class RequiredFields(Lens):
    repair = NAME

    def __init__(self, model: Shape | None, configured: tuple[Rule, ...]) -> None:
        rules = (*map(rule_for, constraints(model)), *configured)
        by_path = {rule.path: rule for rule in rules if isinstance(rule, FillRule)}
        self._fills = sorted(by_path.values(), key=lambda rule: len(rule.path))
        self._complete = Check(self._fills)
        self.rules = frozenset(self._fills)

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        if self._complete.passes(live):
            return
        for rule in self._fills:
            key = rule.path[-1]
            for at, parent in find(live, rule.path[:-1]):
                if isinstance(parent, dict) and parent.get(key) is None and (value := _fill(rule, live)) is not None:
                    parent[key] = value
                    note(Note(NAME, f"{spell_path(rule.path)} filled in", field=(*at, key), after=value))

    def limited_to(self, rules: frozenset[Rule]) -> Lens | None:
        fills = tuple(rule for rule in self._fills if rule in rules)
        # An event's time is taken from other fields.
        if any(rule.value is None for rule in fills):
            return None
        return _lens(None, fills)

    def show_envelope(self, part: Object) -> None:
        if part.get("items", ()) is None:
            part["items"] = []

    def need(self, write: Write) -> Need:
        """Only the live object can tell a value that was filled in from one that is really there."""
        # Few bodies have an empty string or list anywhere, and a search is far quicker than following each path.
        text = encode(write.body)
        absent = [empty for empty in _EMPTY_VALUES if encode(empty) not in text]
        for rule in self._fills:
            if rule.value in absent:
                continue
            for value in written(write, rule.path):
                if rule.value is None:
                    filled = str(value)[:19] == str(_fill(rule, write.body))[:19]
                else:
                    filled = same(value, rule.value)
                if filled:
                    return Need.WANTED
        return Need.NONE


def _fill(rule: FillRule, document: Json) -> Json:
    if rule.value is not None:
        return clone(rule.value)
    first = next(filter(None, (dig(document, *path) for path in _EVENT_TIMESTAMPS)), None)
    if isinstance(first, str):
        return f"{first[:19]}.000000Z"
    return None


_lens = lru_cache(maxsize=1024)(RequiredFields)


def _requires_field(model: Shape, note: Note) -> bool:
    return bool(note.field) and note.field[-1] in model.at(note.field[:-1]).required


RECORD = Repair(
    name=NAME,
    summary="empty fields that the client requires filled in",
    lasting_fix="Upgrade to a client release in which the field is optional. If there is none, "
    "read the JSON yourself (in Python, with _preload_content=False).",
    step=repair,
    stage=Stage.LENS,
    rank=30,
    symptom="the client raises on required fields that the server leaves out",
    affects=lambda profile: any("required" in model for model in profile.document["models"].values()),
    needs_profile=True,
    model_needs=_requires_field,
)
