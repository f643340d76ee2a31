"""Not a repair: the walk over a write's body, beside the server's schema, that the repairs of single values share."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from kubeshim.call import Call, Note, Send
from kubeshim.kube.documents import FieldPath, Json, Object, dig, encode, parse, spell
from kubeshim.kube.http import APPLY_PATCH, Response
from kubeshim.kube.paths import Target
from kubeshim.kube.schema import shape_of
from kubeshim.kube.shapes import ANY, Shape
from kubeshim.view.patches import pointer_steps

_WRITES = ("create", "update", "patch")
_DELETES = ("delete", "deletecollection")
_DELETE_OPTIONS = Shape(
    "object",
    fields=dict.fromkeys(("dryRun", "gracePeriodSeconds", "orphanDependents", "propagationPolicy"), ANY),
)


class Spot(NamedTuple):
    """One value of a body. It stands at `path` in the object, and at `holder[slot]` in the body."""

    path: FieldPath
    parent: Shape
    shape: Shape
    value: Json
    holder: Json
    slot: str | int


class Body:
    """A write's body in any form: an object, a patch of any type, or a patch that was passed as JSON text."""

    def __init__(self, call: Call, target: Target) -> None:
        self._shape = _shape_of_body(target)
        self._is_patch = target.verb == "patch"
        self._document = call.request.json()
        self._is_text = self._is_patch and isinstance(self._document, str)
        if self._is_text:
            self._document = parse(self._document)

    def spots(self) -> Iterator[Spot]:
        """Yield each value whose parent the schema describes."""
        if self._is_patch and isinstance(self._document, list):
            for operation in self._document:
                if dig(operation, "op") in ("add", "replace"):
                    yield from _at_pointer(operation, self._shape)
        else:
            yield from _below(self._document, self._shape, ())

    def json(self) -> Json:
        return encode(self._document).decode() if self._is_text else self._document


async def mend_values(call: Call, send: Send, name: str, done: str, mend: Callable[[Spot], Json]) -> Response:
    """Send a write, and if the server rejects it, again with each value for which `mend` returns another.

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
    body = Body(call, target)
    changes = [(spot, value) for spot in body.spots() if (value := mend(spot)) is not None]
    if not changes:
        return rejection or await send(call)
    for spot, value in changes:
        spot.holder[spot.slot] = value
        call.note(Note(name, f"{spell(spot.path)} {done}", field=spot.path, before=spot.value, after=value))
    return await send(call.with_request(call.request.with_json(body.json())))


def _shape_of_body(target: Target) -> Shape:
    if target.verb in _DELETES:
        return _DELETE_OPTIONS
    shape = shape_of(target)
    return _any_object() if shape is ANY else shape


@cache
def _any_object() -> Shape:
    """Whatever the kind, the server reads its metadata by the same schema."""
    metadata = shape_of(Target("get", "", "v1", "configmaps")).child("metadata")
    return Shape("object", fields={"apiVersion": ANY, "metadata": metadata})


def _below(value: Json, shape: Shape, path: FieldPath) -> Iterator[Spot]:
    slots: Iterator[tuple[str | int, Shape]]
    if isinstance(value, dict) and shape.form in ("object", "map"):
        slots = ((key, shape.child(key)) for key in value)
    elif isinstance(value, list) and shape.form == "list":
        slots = ((index, shape.entry) for index in range(len(value)))
    else:
        return
    for slot, child in slots:
        yield Spot((*path, slot), shape, child, value[slot], value, slot)
        yield from _below(value[slot], child, (*path, slot))


def _at_pointer(operation: Object, shape: Shape) -> Iterator[Spot]:
    path: FieldPath = ()
    parent = ANY
    for key in pointer_steps(operation.get("path")):
        if shape is ANY:
            break
        path += (int(key) if shape.form == "list" and key.isdecimal() else key,)
        parent, shape = shape, shape.child(key)
    value = operation.get("value")
    yield Spot(path, parent, shape, value, operation, "value")
    yield from _below(value, shape, path)
