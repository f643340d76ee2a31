"""The view of an answer for a client with strict models. Nearly every object needs it, so it works on bytes.

Python sees only the first object that fails in each way, and notes all of that object's unknown fields.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec import DecodeError, ValidationError
from msgspec.json import Decoder
from msgspec.structs import replace

from kubeshim.api.documents import Json, Object, decode, dig, encode, parse
from kubeshim.call import Lens, Note
from kubeshim.view.projection import checking_decoders, dropping_decoders
from kubeshim.view.reads import Viewer, is_other_kind

_INDEXES = re.compile(r"\[\d+\]")
_ERROR_EVENT = b'{"type":"ERROR"'


class StrictViewer:
    """Applies a call's other lenses as Viewer does, and then the one that has a `strict_model`."""

    def __init__(self, lenses: tuple[Lens, ...], note: Callable[[Note], None]) -> None:
        (self._lens,) = (lens for lens in lenses if lens.strict_model)
        assert self._lens.strict_model
        self._others = None
        if others := tuple(lens for lens in lenses if lens is not self._lens):
            self._others = Viewer(others, note)
        self._checking = checking_decoders(self._lens.strict_model)
        self._model = self._lens.strict_model
        self._report = note
        self._holds_other_kind = False
        self._failures: set[str] = set()
        self._noted: set[str] = set()

    def object(self, body: bytes) -> bytes:
        if self._others:
            body = self._others.object(body)
        if not _failure(self._checking.object, body):
            return body
        document = parse(body)
        if self._show(document):
            return encode(document)
        return body

    def envelope(self, part: Object) -> None:
        if self._others:
            self._others.envelope(part)
        if is_other_kind(part):
            self._holds_other_kind = True
        else:
            self._lens.show_envelope(part)

    def items(self, array: bytes) -> bytes:
        if self._others:
            array = self._others.items(array)
        if self._holds_other_kind:
            return array
        try:
            self._checking.items.decode(array)
        except ValidationError as error:
            failure = str(error)
        else:
            return array
        # Each way raises DecodeError for bytes that are no array, which the caller has to learn.
        if view := self._dropped_in_c(array, "items", failure):
            return view
        items = decode(array)
        self._failures.add(_INDEXES.sub("", failure))
        if any([self._show(item) for item in items]):  # noqa: C419
            return encode(items)
        return array

    def events(self, lines: bytes) -> bytes:
        if self._others:
            lines = self._others.events(lines)
        return b"\n".join([line and self._event(line) for line in lines.split(b"\n")])

    def _event(self, line: bytes) -> bytes:
        failure = _failure(self._checking.event, line)
        if not failure or line.startswith(_ERROR_EVENT):
            return line
        try:
            if view := self._dropped_in_c(line, "event", failure):
                return view
        except DecodeError:
            return line
        event = parse(line)
        self._failures.add(_INDEXES.sub("", failure))
        if self._show(dig(event, "object")):
            return encode(event)
        return line

    def _dropped_in_c(self, data: bytes, form: str, failure: str) -> bytes | None:
        """Return None for a failure that has yet to be noted, or for a value of another type than the model's."""
        decoders = dropping_decoders(self._model)
        if decoders is None or _INDEXES.sub("", failure) not in self._failures:
            return None
        try:
            return encode(getattr(decoders, form).decode(data))
        except ValidationError:
            return None

    def _show(self, document: Json) -> bool:
        """Turn the document into its view, and say whether that changed it."""
        if not isinstance(document, dict) or is_other_kind(document):
            return False
        notes: list[Note] = []
        before = len(encode(document))
        self._lens.show(document, notes.append)
        for note in notes:
            if note.detail not in self._noted:
                self._noted.add(note.detail)
                self._report(replace(note, metadata=document.get("metadata")))
        return len(encode(document)) != before


def _failure(check: Decoder[Any], data: bytes) -> str:
    try:
        check.decode(data)
    except DecodeError as error:
        return str(error)
    return ""
