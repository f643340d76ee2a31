"""Patterns: paths with wildcards, such as ("status", "conditions", EACH, "type"), in a document and in a write."""

from collections.abc import Iterator, Sequence

from kubeshim.api.documents import FieldPath, Json, dig
from kubeshim.api.paths import Target
from kubeshim.call import Write
from kubeshim.config.rules import EACH
from kubeshim.patch.evaluate import pointer_steps
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import ANY, Shape

# Like EACH, for the values of a map.
EACH_VALUE = "{}"

Pattern = tuple[str, ...]


def find(document: Json, pattern: Sequence[str]) -> list[tuple[FieldPath, Json]]:
    """Return the path and value of everything but null that the pattern leads to."""
    found: list[tuple[FieldPath, Json]] = [((), document)]
    for step in pattern:
        if step == EACH:
            found = [((*at, i), each) for at, value in found if type(value) is list for i, each in enumerate(value)]
        elif step == EACH_VALUE:
            found = [((*at, key), each) for at, value in found if type(value) is dict for key, each in value.items()]
        else:
            found = [((*at, step), value[step]) for at, value in found if type(value) is dict and step in value]
        if not found:
            return found
    return [pair for pair in found if pair[1] is not None]


def pattern_of(path: FieldPath) -> Pattern:
    """Put EACH in place of every index."""
    return tuple([step if isinstance(step, str) else EACH for step in path])


def written(write: Write, pattern: Sequence[str]) -> Iterator[Json]:
    """Yield the values that a write spells out at the pattern."""
    if write.form != "json":
        yield from (value for _, value in find(write.body, pattern))
        return
    for operation in write.body:
        steps = pointer_steps(dig(operation, "path"))
        if len(steps) <= len(pattern) and _overlap(steps, pattern):
            yield from (value for _, value in find(dig(operation, "value"), pattern[len(steps) :]))


def touches(write: Write, pattern: Sequence[str], shape: Shape = ANY) -> bool:
    """Whether a write may read or change what is at the pattern, or below it.

    A pattern that ends in EACH asks whether the result depends on which entries the list has. That of a strategic patch
    does not, if the shape says that the list is merged by key.
    """
    if write.form == "json":
        pointers = (dig(operation, key) for operation in write.body for key in ("path", "from"))
        return any(_overlap(pointer_steps(pointer), pattern) for pointer in pointers if pointer is not None)
    if write.form in ("create", "replace"):
        return True
    if write.form == "strategic":
        return _merge_touches(write.body, pattern, shape)
    return _merge_touches(write.body, pattern, ANY)


def ignored_section(target: Target) -> str:
    """Return the top-level field, if any, that the server leaves as it is on a write to this target."""
    if target.subresource == "status":
        return "spec"
    # A custom resource may have no status subresource, and then a write of the object stores its status.
    if target.subresource == "approval" or shape_of(target) is ANY:
        return ""
    return "status"


def _overlap(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    return all(wanted in (step, EACH, EACH_VALUE) for step, wanted in zip(steps, pattern, strict=False))


def _merge_touches(patch: Json, pattern: Sequence[str], shape: Shape) -> bool:
    if not pattern:
        return True
    step, rest = pattern[0], pattern[1:]
    if isinstance(patch, list) and step == EACH and shape.merges:
        if any(dig(entry, "$patch") == "replace" for entry in patch):
            return True
        return bool(rest) and any(_merge_touches(entry, rest, shape.entry) for entry in patch)
    if not isinstance(patch, dict) or "$patch" in patch or "$retainKeys" in patch:
        return True
    # Directives such as $setElementOrder/conditions stand beside the list that they concern.
    if not rest and any(key.startswith("$") and key.endswith(f"/{step}") for key in patch):
        return True
    return any(_merge_touches(patch[key], rest, shape.child(key)) for key in patch if step in (key, EACH_VALUE))
