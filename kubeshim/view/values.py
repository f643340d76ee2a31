"""The walk over a write's body, beside the server's schema, that the repairs of single values share."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from kubeshim.api.documents import FieldPath, Json, Object, dig, encode, spell
from kubeshim.api.http import APPLY_PATCH, Response
from kubeshim.api.limits import OverLimit, check_operations
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.patch.json_patch import pointer_steps
from kubeshim.patch.recognise import patch_in
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import ANY, Form, Shape
from kubeshim.view.shapes import walk

# For one body. Each note spells out a path, which may be long.
MOST_NOTES = 200

_WRITES = ("create", "update", "patch")
_DELETES = ("delete", "deletecollection")
_DELETE_OPTIONS = Shape(
    "object",
    fields=dict.fromkeys(("dryRun", "gracePeriodSeconds", "orphanDependents", "propagationPolicy"), ANY),
)


class Spot(NamedTuple):
    """One value of a body. It is meant for `path` in the object, and stands at `place` in the body."""

    value: Json
    shape: Shape
    path: FieldPath
    place: FieldPath


class Body:
    """A write's body in any form: an object, a patch of any type, or a patch that was passed as JSON text.

    Reading one may raise OverLimit.
    """

    def __init__(self, call: Call, target: Target) -> None:
        self._shape = _shape_of_body(target)
        self._is_patch = target.verb == "patch"
        self._document = call.request.json()
        self._is_text = self._is_patch and isinstance(self._document, str)
        if self._is_text:
            self._document = patch_in(self._document)
        if isinstance(self._document, list):
            check_operations(self._document)

    def spots(self, form: Form) -> Iterator[Spot]:
        """Yield each value written to a field of this form. That of a JSON patch's `test` is only compared."""
        if not (self._is_patch and isinstance(self._document, list)):
            values = walk(self._document, self._shape)
            yield from (Spot(value, shape, path, path) for value, shape, path in values if shape.form == form)
            return
        for index, operation in enumerate(self._document):
            if dig(operation, "op") in ("add", "replace"):
                yield from (spot for spot in _spots_of(operation, index, self._shape) if spot.shape.form == form)

    def put(self, spot: Spot, value: Json) -> None:
        dig(self._document, *spot.place[:-1])[spot.place[-1]] = value

    def json(self) -> Json:
        if self._is_text:
            return encode(self._document).decode()
        return self._document


async def mend_values(
    call: Call, send: Send, name: str, done: str, form: Form, mend: Callable[[Json], Json]
) -> Response:
    """Send a write, and if the server rejects it, again with each value of this form for which `mend` has another.

    So a body that works is never read. Apply is the exception: it fails with a 500, after which nothing is resent.
    """
    target = call.target
    if not target or target.verb not in _WRITES or not call.request.body:
        return await send(call)
    rejection = None
    if call.request.media_type != APPLY_PATCH:
        rejection = await send(call)
        if rejection.code not in (400, 422):
            return rejection
    try:
        body = Body(call, target)
    except OverLimit:
        return rejection or await send(call)
    changes = [(spot, value) for spot in body.spots(form) if (value := mend(spot.value)) is not None]
    if not changes:
        return rejection or await send(call)
    for spot, value in changes:
        body.put(spot, value)
    for spot, value in changes[:MOST_NOTES]:
        call.note(Note(name, f"{spell(spot.path)} {done}", field=spot.path, before=spot.value, after=value))
    return await send(call.with_request(call.request.with_json(body.json())))


def _shape_of_body(target: Target) -> Shape:
    if target.verb in _DELETES:
        return _DELETE_OPTIONS
    shape = shape_of(target)
    if shape is ANY:
        return _any_object()
    return shape


@cache
def _any_object() -> Shape:
    """Whatever the kind, the server reads its metadata by the same schema."""
    metadata = shape_of(Target("get", "", "v1", "configmaps")).child("metadata")
    return Shape("object", fields={"apiVersion": ANY, "metadata": metadata})


def _spots_of(operation: Object, index: int, shape: Shape) -> Iterator[Spot]:
    value = operation.get("value")
    path: FieldPath = ()
    for step in pointer_steps(operation.get("path")):
        if shape.form == "object":
            # A step in the pointer is as good as a key in an object.
            yield Spot({step: value}, shape, path, (index,))
        if shape.form == "list" and step.isdecimal() and len(step) < 10:
            path += (int(step),)
        else:
            path += (step,)
        shape = shape.child(step)
    for part, its_shape, below in walk(value, shape):
        yield Spot(part, its_shape, path + below, (index, "value", *below))
