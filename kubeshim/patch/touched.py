"""Which fields a patch writes or depends on, told without the object."""

from collections.abc import Iterator, Sequence

from kubeshim.api.documents import Json, dig
from kubeshim.api.wildcards import EACH, EACH_VALUE
from kubeshim.patch.json_patch import pointer_steps
from kubeshim.patch.strategic import PATCH, RETAIN_KEYS
from kubeshim.schema.shapes import ANY, Shape


def patch_touches(form: str, patch: Json, pattern: Sequence[str], shape: Shape = ANY) -> bool:
    """Whether a patch may read or change what is at the pattern, or below it.

    A pattern that ends in EACH asks whether the result depends on which entries the list has. A strategic patch's
    result does not, if the shape says that the list is merged by key.
    """
    if form == "json":
        pointers = (dig(operation, key) for operation in patch for key in ("path", "from"))
        return any(_overlap(pointer_steps(pointer), pattern) for pointer in pointers if pointer is not None)
    if form == "strategic":
        return _merge_touches(patch, pattern, shape)
    return _merge_touches(patch, pattern, ANY)


def values_over(operations: list[Json], pattern: Sequence[str]) -> Iterator[tuple[Json, Sequence[str]]]:
    """Yield each value of a JSON patch that may hold the pattern, with the rest of the pattern inside that value."""
    for operation in operations:
        steps = pointer_steps(dig(operation, "path"))
        if len(steps) <= len(pattern) and _overlap(steps, pattern):
            yield dig(operation, "value"), pattern[len(steps) :]


def _overlap(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    return all(wanted in (step, EACH, EACH_VALUE) for step, wanted in zip(steps, pattern, strict=False))


def _merge_touches(patch: Json, pattern: Sequence[str], shape: Shape) -> bool:
    if not pattern:
        return True
    step, rest = pattern[0], pattern[1:]
    if isinstance(patch, list) and step == EACH and shape.merges:
        if any(dig(entry, PATCH) == "replace" for entry in patch):
            return True
        return bool(rest) and any(_merge_touches(entry, rest, shape.entry) for entry in patch)
    if not isinstance(patch, dict) or PATCH in patch or RETAIN_KEYS in patch:
        return True
    # Directives such as $setElementOrder/conditions stand beside the list that they concern.
    if not rest and any(key.startswith("$") and key.endswith(f"/{step}") for key in patch):
        return True
    return any(_merge_touches(patch[key], rest, shape.child(key)) for key in patch if step in (key, EACH_VALUE))
