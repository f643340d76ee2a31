"""Documents read along a Shape."""

from collections.abc import Container, Iterator
from functools import lru_cache

from kubeshim.kube.documents import FieldPath, Json
from kubeshim.kube.shapes import Shape


def walk(document: Json, shape: Shape, path: FieldPath = ()) -> Iterator[tuple[Json, Shape, FieldPath]]:
    """Yield each value that the shape describes, with its shape and path. A parent comes first, and may be changed."""
    yield document, shape, path
    if isinstance(document, dict) and shape.form in ("object", "map"):
        for key, value in document.items():
            yield from walk(value, shape.child(key), (*path, key))
    elif isinstance(document, list) and shape.form == "list":
        for index, value in enumerate(document):
            yield from walk(value, shape.entry, (*path, index))


def project(document: Json, shape: Shape, keep: Container[str] = ()) -> list[FieldPath]:
    """Drop what a typed client drops: nulls, and the fields that the shape lacks. Return the paths of the latter."""
    dropped = []
    for value, its_shape, path in walk(document, shape):
        if its_shape.form == "object" and isinstance(value, dict):
            for key in [key for key in value if value[key] is None or key not in its_shape.fields]:
                if key not in keep and value.pop(key) is not None:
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
