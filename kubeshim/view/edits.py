"""What a write means in the server's terms. Nothing here sends anything."""

from collections.abc import Sequence

from kubeshim.api.documents import Json, Object, clone, dig, same
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, Write
from kubeshim.patch.evaluate import BadPatch, apply_patch, resource_version
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import Shape
from kubeshim.view.carry import carry, missing
from kubeshim.view.patterns import ignored_section
from kubeshim.view.shapes import walk


def convert(lenses: Sequence[Lens], write: Write, live: Object | None) -> Object:
    """Return the write's own body in the server's terms."""
    return _restored(clone(write.body), lenses, write, _stages(lenses, live))


def carry_over(call: Call, target: Target, write: Write, live: Object) -> tuple[Object, bool]:
    """Return the object to store, and whether the write as the client sent it would store just that."""
    lenses, client_shape, server_shape = call.lenses, shape_of(call.asked or target), shape_of(target)
    stages = _stages(lenses, live)
    seen = clone(stages[-1])
    for lens in lenses:
        lens.forget(seen, write)
    edited = _evaluate(write, seen, client_shape)

    version = resource_version(edited)
    if version and version != resource_version(live):
        # The server gives the 409 for a stale write. Sent the live object, it could not do harm even by accepting.
        return {**live, "metadata": {**live["metadata"], "resourceVersion": version}}, False

    seen, edited = (_restored(side, lenses, write, stages) for side in (seen, edited))
    ignored = ignored_section(target)
    if target.subresource == "status" and "status" in seen and edited.get("status") is None:
        edited["status"] = {}
    result = carry(live, _without(seen, ignored), _without(edited, ignored), server_shape)
    try:
        direct = _without(_evaluate(write, live, server_shape), ignored)
    except BadPatch:
        return result, False
    if client_shape is server_shape and same(_without(result, ignored), direct):
        return result, True
    saved = list(missing(_without(result, ignored), direct))
    for lens in lenses:
        lens.saved(saved, result, call.note)
    return result, False


def _stages(lenses: Sequence[Lens], live: Object | None) -> list[Json]:
    """Return the object as each lens gets it, and last the view."""
    stages: list[Json] = [live]
    for lens in lenses:
        stages.append(clone(stages[-1]))
        if live is not None:
            lens.show(stages[-1], lambda note: None)
    return stages


def _restored(body: Object, lenses: Sequence[Lens], write: Write, stages: list[Json]) -> Object:
    for lens, live in reversed(list(zip(lenses, stages, strict=False))):
        lens.restore(body, write, live)
    return body


def _evaluate(write: Write, document: Object, shape: Shape) -> Object:
    result = clone(write.body) if write.form == "replace" else apply_patch(write.form, document, write.body, shape)
    return _respelt(result, shape)


def _without(document: Object, section: str) -> Object:
    return {key: value for key, value in document.items() if key != section}


def _respelt(body: Object, shape: Shape) -> Object:
    """Undo how Python respells the times and numbers that the client read, so that they compare equal."""
    for value, its_shape, path in walk(body, shape):
        if its_shape.form in ("time", "microtime") and isinstance(value, str) and value.endswith("+00:00"):
            fraction = ".000000" if its_shape.form == "microtime" and "." not in value else ""
            dig(body, *path[:-1])[path[-1]] = f"{value.removesuffix('+00:00')}{fraction}Z"
        elif its_shape.form == "number" and isinstance(value, float) and value.is_integer():
            dig(body, *path[:-1])[path[-1]] = int(value)
    return body
