"""What a write means in the server's terms. Nothing here sends anything.

Whenever the result differs from what the client sent, a note says so, whether or not a lens leaves one of its own.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.json import Decoder

from kubeshim.api.documents import FieldPath, Json, Object, clone, dig, encode, same
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, Note, Write
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.evaluate import apply_patch
from kubeshim.patch.preconditions import resource_version
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import Shape
from kubeshim.view.applies import with_unseen
from kubeshim.view.carry import carry
from kubeshim.view.entries import missing
from kubeshim.view.patterns import ignored_section
from kubeshim.view.shapes import walk

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def convert(call: Call, write: Write, live: Object | None) -> Object:
    """Return the write's own body in the server's terms."""
    body: Object = clone(write.body)
    _note_changes(call, _restore(body, call.lenses, write, _stages(call.lenses, live)))
    return body


def carry_over(call: Call, target: Target, write: Write, live: Object) -> tuple[Object, bool]:
    """Return the object to store, and whether the write as the client sent it would store just that."""
    lenses = call.lenses
    client_shape, server_shape = shape_of(call.asked or target), shape_of(target)
    stages = _stages(lenses, live)
    seen = _seen(lenses, write, stages)
    edited = _evaluate(write, seen, client_shape)

    version = resource_version(edited)
    if version and version != resource_version(live):
        # The write is stale, and the server will answer 409. It gets the live object, so that no outcome does harm.
        return {**live, "metadata": {**live["metadata"], "resourceVersion": version}}, False

    _restore(seen, lenses, write, stages)
    changers = _restore(edited, lenses, write, stages)
    ignored = ignored_section(target)
    if target.subresource == "status" and "status" in seen and edited.get("status") is None:
        # An absent status clears the fields that the client saw, and no others.
        edited["status"] = {}
    seen, edited = (_with_whole_numbers(encode(_without(side, ignored))) for side in (seen, edited))
    result = carry(live, seen, edited, server_shape)

    saved: list[FieldPath] = []
    if (direct := _stored_directly(write, live, server_shape)) is not None:
        ours, theirs = _without(result, ignored), _without(direct, ignored)
        is_translated = client_shape is not server_shape
        if not is_translated and same(ours, theirs):
            return result, True
        saved = list(missing(ours, theirs))
        if not is_translated and not saved and _same_but_for_nulls(ours, theirs, server_shape):
            return result, True
    _note_repair(call, write, stages, changers, saved, result)
    return result, False


def complete_apply(call: Call, target: Target, write: Write, live: Object) -> Object:
    """Return an apply's body in the server's terms, with all that it would drop though the client could not see it."""
    lenses, shape = call.lenses, shape_of(target)
    stages = _stages(lenses, live)
    seen = _seen(lenses, write, stages)
    applied = _in_server_spelling(clone(write.body), shape_of(call.asked or target))
    _restore(seen, lenses, write, stages)
    changers = _restore(applied, lenses, write, stages)
    result = with_unseen(live, seen, applied, shape)
    if result != applied:
        _note_repair(call, write, stages, changers, list(missing(result, applied)), result)
    elif not same(result, write.body):
        _note_changes(call, changers)
    return result


def _stages(lenses: Sequence[Lens], live: Object | None) -> list[Json]:
    """Return the object as each lens gets it, and last the view."""
    stages: list[Json] = [live]
    for lens in lenses:
        stages.append(clone(stages[-1]))
        if live is not None:
            lens.show(stages[-1], lambda note: None)
    return stages


def _seen(lenses: Sequence[Lens], write: Write, stages: list[Json]) -> Object:
    """Return the view as it would come back from the client unedited."""
    seen: Object = clone(stages[-1])
    for lens in lenses:
        lens.forget(seen, write)
    return seen


def _restore(body: Object, lenses: Sequence[Lens], write: Write, stages: list[Json]) -> list[Lens]:
    """Turn the body into the server's terms, in place, and return the lenses that changed it."""
    changers = []
    before = encode(body)
    for lens, live in reversed(list(zip(lenses, stages, strict=False))):
        lens.restore(body, write, live)
        after = encode(body)
        if after != before:
            changers.append(lens)
        before = after
    return changers


def _most_involved(lenses: Sequence[Lens], write: Write, stages: list[Json]) -> Lens:
    """Return the lens that most needed the live object, preferring one whose view of it differs."""

    def involvement(index: int) -> tuple[int, bool, int]:
        return lenses[index].need(write), stages[index] != stages[index + 1], index

    return lenses[max(range(len(lenses)), key=involvement)]


def _note_repair(
    call: Call, write: Write, stages: list[Json], changers: list[Lens], saved: list[FieldPath], result: Object
) -> None:
    """Note the fields that were saved, and the lenses that changed the write. One lens at least gets a note."""
    notes: list[Note] = []
    for lens in call.lenses:
        lens.saved(saved, result, notes.append)
    for note in notes:
        call.note(note)
    if not notes and not changers:
        changers = [_most_involved(call.lenses, write, stages)]
    _note_changes(call, changers)


def _note_changes(call: Call, changers: list[Lens]) -> None:
    for lens in changers:
        # A lens that changes every object is noted by its step, once for the whole request.
        if lens.rules is not None:
            call.note(Note(lens.repair, lens.restore_detail))


def _stored_directly(write: Write, live: Object, shape: Shape) -> Object | None:
    """Return what the write would store without kubeshim, or None if the server would reject it."""
    try:
        return _evaluate(write, live, shape)
    except BadPatch:
        return None


def _evaluate(write: Write, document: Object, shape: Shape) -> Object:
    if write.form == "replace":
        return _in_server_spelling(clone(write.body), shape)
    return _in_server_spelling(apply_patch(write.form, document, write.body, shape), shape)


def _without(document: Object, section: str) -> Object:
    return {key: value for key, value in document.items() if key != section}


def _same_but_for_nulls(one: Json, other: Json, shape: Shape) -> bool:
    """To the server, a null field of a built-in type is an absent one."""
    if same(one, other):
        return True
    if shape.form == "list" and type(one) is type(other) is list and len(one) == len(other):
        return all(_same_but_for_nulls(*entries, shape.entry) for entries in zip(one, other, strict=True))
    if not type(one) is type(other) is dict:
        return False
    if shape.form == "object" or (shape.form == "map" and one.keys() == other.keys()):
        return all(_same_but_for_nulls(one.get(key), other.get(key), shape.child(key)) for key in one | other)
    return False


def _in_server_spelling(body: Object, shape: Shape) -> Object:
    """Undo how a client respells the times and numbers that it read, so that they compare equal."""
    for value, its_shape, path in walk(body, shape):
        if its_shape.form in ("time", "microtime") and isinstance(value, str):
            dig(body, *path[:-1])[path[-1]] = _in_utc(value, its_shape.form)
        elif its_shape.form == "number" and isinstance(value, float) and value.is_integer():
            dig(body, *path[:-1])[path[-1]] = int(value)
    return body


def _number(text: str) -> int | float:
    """Java's models read every number in free-form JSON as a double, and so write 1 back as 1.0."""
    number = float(text)
    if number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number


_with_whole_numbers = Decoder(float_hook=_number).decode


def _in_utc(text: str, form: str) -> str:
    """A text that is no time stays as it is, for the server to reject."""
    if not _RFC_3339.fullmatch(text):
        return text
    try:
        time = datetime.fromisoformat(text).astimezone(UTC).replace(tzinfo=None)
    except ValueError, OverflowError:
        return text
    if form == "microtime":
        return f"{time.isoformat(timespec='microseconds')}Z"
    return f"{time.isoformat(timespec='seconds')}Z"
