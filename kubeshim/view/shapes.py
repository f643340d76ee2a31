"""Documents read along a Shape."""

from collections.abc import Container, Iterable, Iterator
from functools import lru_cache

from kubeshim.api.documents import FieldPath, Json, Object
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import Pattern, pattern_of


def walk(document: Json, shape: Shape) -> Iterator[tuple[Json, Shape, FieldPath]]:
    """Yield each value that the shape describes, with its shape and path. A parent comes first, and may be changed."""
    pending: list[tuple[Json, Shape, FieldPath]] = [(document, shape, ())]
    while pending:
        value, shape, path = found = pending.pop()
        yield found
        if type(value) is dict and shape.form in ("object", "map"):
            pending += [(value[key], shape.child(key), (*path, key)) for key in reversed(value)]
        elif type(value) is list and shape.form == "list":
            pending += [(value[index], shape.entry, (*path, index)) for index in reversed(range(len(value)))]


def objects_in(document: Json) -> list[tuple[FieldPath, Object]]:
    """Return every JSON object in a document of any shape, outer ones first. managedFields' trees are left out."""
    found: list[tuple[FieldPath, Json]] = [((), document)]
    for path, value in found:
        for step, part in _parts(value):
            if type(part) in (dict, list) and step != "fieldsV1":
                found.append(((*path, step), part))
    return [pair for pair in found if type(pair[1]) is dict]


def texts_in(document: Json) -> set[str]:
    """Return every key and every string in a document."""
    values = [document]
    for value in values:
        for step, part in _parts(value):
            values += (step, part)
    return {value for value in values if type(value) is str}


def project(document: Json, shape: Shape, keep: Container[Pattern] = ()) -> list[FieldPath]:
    """Drop what a typed client drops: nulls, and the fields that the shape lacks.

    Return the paths of those fields. A field whose pattern is in `keep` stays.
    """
    dropped = []
    for value, its_shape, path in walk(document, shape):
        if its_shape.form == "object" and isinstance(value, dict):
            for key in [key for key in value if value[key] is None or key not in its_shape.fields]:
                if pattern_of((*path, key)) not in keep and value.pop(key) is not None:
                    dropped.append((*path, key))
    return dropped


@lru_cache(maxsize=4096)
def lacks_fields(old: Shape, new: Shape) -> bool:
    """Whether `project` onto the old shape could drop something from a document of the new one."""
    pending, visited = [(old, new)], set()
    while pending:
        pair = old, new = pending.pop()
        if pair in visited:
            continue
        visited.add(pair)
        if old.form == "object":
            if new.form != "object" or new.fields.keys() - old.fields.keys():
                return True
            pending += [(old.fields[name], field) for name, field in new.fields.items()]
        elif old.items:
            pending.append((old.items, new.entry))
    return False


def _parts(value: Json) -> Iterable[tuple[str | int, Json]]:
    if type(value) is dict:
        return value.items()
    if type(value) is list:
        return enumerate(value)
    return ()
