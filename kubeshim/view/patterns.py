"""Patterns: paths with wildcards, such as ("status", "conditions", EACH, "type"), in a document and in a write."""

from collections.abc import Iterator, Sequence

from kubeshim.api.documents import FieldPath, Json
from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH, EACH_VALUE
from kubeshim.call import Write
from kubeshim.patch.touched import patch_touches, values_over
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import ANY, Shape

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
    for whole, rest in values_over(write.body, pattern):
        yield from (value for _, value in find(whole, rest))


def touches(write: Write, pattern: Sequence[str], shape: Shape = ANY) -> bool:
    """Whether a write may read or change what is at the pattern, or below it."""
    return write.form in ("create", "replace") or patch_touches(write.form, write.body, pattern, shape)


def ignored_section(target: Target) -> str:
    """Return the top-level field, if any, that the server leaves as it is on a write to this target."""
    if target.subresource == "status":
        return "spec"
    # A custom resource may have no status subresource, and then a write of the object stores its status.
    if target.subresource == "approval" or shape_of(target) is ANY:
        return ""
    return "status"
