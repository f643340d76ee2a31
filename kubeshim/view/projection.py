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
    return Decoders(partial(_Types(fails=True).of, model))


@lru_cache(maxsize=1024)
def dropping_decoders(model: Shape) -> Decoders | None:
    """Return None if some model on the way keeps its unknown fields, which a msgspec type cannot."""
    strict_parts = (shape for shape in _reachable(model) if shape.form == "object" and can_reject(shape))
    if any(shape.unknown_fields != "rejected" for shape in strict_parts):
        return None
    return Decoders(partial(_Types(fails=False).of, model))


@cache
def can_reject(shape: Shape) -> bool:
    """Whether a value of this shape can hold an object whose model is strict."""
    return shape.unknown_fields == "rejected" or any(each.unknown_fields == "rejected" for each in _reachable(shape))


def rejects_null(model: Shape, key: str) -> bool:
    """A strict model raises on null for a list, unless that is an optional list of objects."""
    field = model.child(key)
    if model.unknown_fields != "rejected" or field.form != "list":
        return False
    return key in model.required or field.entry.form != "object"


def drop_rejected(value: Json, shape: Shape, path: FieldPath = ()) -> list[tuple[FieldPath, Json]]:
    """Take each unknown field and each rejected null out of a decoded document, and return their paths and values."""
    dropped: list[tuple[FieldPath, Json]] = []
    if type(value) is list and shape.form == "list":
        for index, entry in enumerate(value):
            dropped += drop_rejected(entry, shape.entry, (*path, index))
    elif type(value) is dict and shape.form in ("object", "map") and can_reject(shape):
        is_strict = shape.unknown_fields == "rejected"
        for key, part in list(value.items()):
            if (is_strict and key not in shape.fields) or (part is None and rejects_null(shape, key)):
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
    """The msgspec types of one family: those that fail on what a model rejects, or those that drop it."""

    def __init__(self, fails: bool) -> None:
        self._fails = fails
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
        # A JSON key need not be a Python name, so the fields are numbered and then renamed.
        keys = {f"f{number}": key for number, key in enumerate(shape.fields)}
        # A field that has its default is not encoded, so with None as the default a null is dropped.
        defaults: dict[str, Any] = dict.fromkeys(keys, UNSET)
        defaults |= {name: None for name, key in keys.items() if rejects_null(shape, key)}
        struct = self._structs[shape] = defstruct(
            "Model",
            [(name, Any, default) for name, default in defaults.items()],
            rename=keys,
            omit_defaults=True,
            forbid_unknown_fields=self._fails and shape.unknown_fields == "rejected",
            gc=False,
        )
        # A model may hold itself, so the types come last. msgspec reads them only when a decoder is made.
        for name, key in keys.items():
            struct.__annotations__[name] = self._of_field(shape, key)

    def _of_field(self, shape: Shape, key: str) -> Any:
        field_type = self.of(shape.fields[key])
        if field_type is Raw or (self._fails and rejects_null(shape, key)):
            return field_type
        return field_type | None | UnsetType
