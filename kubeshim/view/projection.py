"""Leaving out the fields on which a client's strict models would raise.

A model is compiled into two families of msgspec types, whose leaves stay raw bytes. One fails on an unknown field, and
so tells whether anything has to go. The other skips such fields, so decoding and encoding with it drops them, all in C.
"""

from functools import cache, lru_cache, partial
from typing import Any

from msgspec import UNSET, Raw, UnsetType, defstruct

from kubeshim.api.documents import FieldPath, Json
from kubeshim.schema.shapes import Shape
from kubeshim.view.checks import Decoders


@lru_cache(maxsize=1024)
def checking_decoders(model: Shape) -> Decoders:
    return Decoders(partial(_Types(forbids=True).of, model))


@lru_cache(maxsize=1024)
def dropping_decoders(model: Shape) -> Decoders | None:
    """Return None if some model on the way keeps its unknown fields, which a msgspec type cannot."""
    strict_parts = (shape for shape in _reachable(model) if shape.form == "object" and can_reject(shape))
    if any(shape.unknown_fields != "rejected" for shape in strict_parts):
        return None
    return Decoders(partial(_Types(forbids=False).of, model))


@cache
def can_reject(shape: Shape) -> bool:
    """Whether a value of this shape can hold an object whose model is strict."""
    return shape.unknown_fields == "rejected" or any(each.unknown_fields == "rejected" for each in _reachable(shape))


def drop_rejected(value: Json, shape: Shape, path: FieldPath = ()) -> list[tuple[FieldPath, Json]]:
    """Do the same to a decoded document. Return the path and value of each unknown field and each null list."""
    dropped: list[tuple[FieldPath, Json]] = []
    if type(value) is list and shape.form == "list":
        for index, entry in enumerate(value):
            dropped += drop_rejected(entry, shape.entry, (*path, index))
    elif type(value) is dict and shape.form in ("object", "map") and can_reject(shape):
        is_strict = shape.unknown_fields == "rejected"
        for key, part in list(value.items()):
            if is_strict and (key not in shape.fields or (part is None and shape.fields[key].form == "list")):
                dropped.append(((*path, key), value.pop(key)))
            elif type(part) in (dict, list):
                dropped += drop_rejected(part, shape.child(key), (*path, key))
    return dropped


def _reachable(start: Shape) -> set[Shape]:
    found, pending = {start}, [start]
    for shape in pending:
        for child in (*shape.fields.values(), shape.entry):
            if child not in found:
                found.add(child)
                pending.append(child)
    return found


class _Types:
    def __init__(self, forbids: bool) -> None:
        self._forbids = forbids
        self._structs: dict[Shape, Any] = {}

    def of(self, shape: Shape) -> Any:
        if shape.form == "list":
            return list[self.of(shape.entry)]  # type: ignore[misc]
        if not can_reject(shape):
            return Raw
        if shape.form == "map":
            return dict[str, self.of(shape.entry)]  # type: ignore[misc]
        if shape not in self._structs:
            self._define(shape)
        return self._structs[shape]

    def _define(self, shape: Shape) -> None:
        is_strict = shape.unknown_fields == "rejected"
        # A JSON key need not be a Python name, so the fields are numbered and then renamed.
        keys = {f"f{number}": key for number, key in enumerate(shape.fields)}
        # A field that has its default is not encoded. So a list whose default is None loses a null.
        lists = {name for name, key in keys.items() if shape.fields[key].form == "list"}
        struct = self._structs[shape] = defstruct(
            "Model",
            [(name, Any, None if name in lists else UNSET) for name in keys],
            rename=keys,
            omit_defaults=True,
            forbid_unknown_fields=self._forbids and is_strict,
            gc=False,
        )
        # A model may hold itself, so the types come last. msgspec reads them only when a decoder is made.
        for name, key in keys.items():
            field_type = self.of(shape.fields[key])
            if name in lists and not (self._forbids and is_strict):
                field_type |= None
            elif name not in lists and field_type is not Raw:
                field_type |= None | UnsetType
            struct.__annotations__[name] = field_type
