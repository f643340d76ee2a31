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
    if document is None:
        return []
    found: list[tuple[FieldPath, Json]] = [((), document)]
    # This runs for each object of a list, and plain loops take a third less time than comprehensions.
    for step in pattern:
        holders, found = found, []
        for at, holder in holders:
            if step == EACH:
                if type(holder) is list:
                    for index, entry in enumerate(holder):
                        if entry is not None:
                            found.append((at + (index,), entry))  # noqa: RUF005
            elif type(holder) is not dict:
                continue
            elif step == EACH_VALUE:
                found += [((*at, key), value) for key, value in holder.items() if value is not None]
            elif (value := holder.get(step)) is not None:
                found.append((at + (step,), value))  # noqa: RUF005
    return found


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
