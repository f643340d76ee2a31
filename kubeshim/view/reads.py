"""The view of an answer: one object, a batch of a list's items, or a run of watch events."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder
from msgspec.structs import replace

from kubeshim.api.documents import FieldPath, Json, Object, decode, dig, encode, ending_like, parse, same
from kubeshim.call import Lens, Note
from kubeshim.view.checks import check_for
from kubeshim.view.partial import PartialView, fields_of, partial_view
from kubeshim.view.patterns import Pattern
from kubeshim.view.watches import split_lines

# The server may answer with these in place of the resource's own kind. Lenses see only the objects in a Table's rows.
_OTHER_KINDS = ("Status", "Table", "PartialObjectMetadata", "PartialObjectMetadataList")
# The version is compared as well, since a custom resource may be called Table too.
_OTHER_VERSIONS = ("v1", "meta.k8s.io/v1", "meta.k8s.io/v1beta1")
_split = Decoder(list[Raw]).decode


class Viewer:
    """Applies the lenses of one call. Whatever they leave alone keeps its bytes."""

    def __init__(self, lenses: tuple[Lens, ...], note: Callable[[Note], None]) -> None:
        self._lenses = lenses
        self._report = note
        rule_sets = tuple([lens.rules for lens in lenses if lens.rules is not None])
        # Without a check, some lens has to see every object.
        self._check = check_for(rule_sets) if len(rule_sets) == len(lenses) else None
        # Objects that need repair come in runs, and within a run the check is wasted.
        self._last_was_repaired = False
        self._metadata: Json = None
        self._is_table = False
        self._partial: PartialView | None = None
        self._partial_fields: frozenset[Pattern] = frozenset()
        # Those of the last object, if it was decoded whole.
        self._noted_paths: list[FieldPath] = []

    def object(self, body: bytes) -> bytes:
        if view := self._object(body):
            return ending_like(body, view)
        return body

    def envelope(self, part: Object) -> None:
        if is_other_kind(part):
            self._is_table = part["kind"] == "Table"
            return
        for lens in self._lenses:
            lens.show_envelope(part)

    def items(self, array: bytes) -> bytes:
        if self._check and not self._last_was_repaired and not self._is_table:
            # Any other DecodeError means that the bytes are no array, which the caller has to learn.
            with suppress(ValidationError):
                self._check.items.decode(array)
                return array
        elif not self._is_table and (partial := self._partial_view()) and _passes(partial.check.items, array):
            return self._run_of_items(array, partial)
        items = _split(array)
        views = list(map(self._wrapped if self._is_table else self._object, items))
        if not any(views):
            return array
        return b"[%s]" % b",".join([view or item for view, item in zip(views, items, strict=True)])

    def events(self, lines: bytes) -> bytes:
        pieces = []
        for line in split_lines(lines):
            view = self._wrapped(line)
            if view is None:
                pieces.append(line)
            else:
                pieces += (view, b"\n" * line.endswith(b"\n"))
        return b"".join(pieces)

    def _run_of_items(self, array: bytes, partial: PartialView) -> bytes:
        """If every item is repaired, nobody needs to know where each begins, which saves a pass over their bytes."""
        views, repaired = partial.decode_items(array), []
        for view in views:
            self._show(view, partial.lenses)
            repaired.append(self._last_was_repaired)
        if all(repaired):
            return encode(views)
        triples = zip(views, _split(array), repaired, strict=True)
        return b"[%s]" % b",".join([_encoded(view, item, is_repaired) or item for view, item, is_repaired in triples])

    def _object(self, data: bytes | Raw) -> bytes | None:
        """Return None if the view is the same."""
        if self._check and not self._last_was_repaired and _passes(self._check.object, data):
            return None
        partial = self._partial_view()
        if partial and _passes(partial.check.object, data):
            document, lenses = partial.decode_object(data), partial.lenses
        else:
            document, lenses = parse(data), self._lenses
        self._show(document, lenses)
        return _encoded(document, data, self._last_was_repaired)

    def _wrapped(self, data: bytes | Raw) -> bytes | None:
        """Do the same for a watch event or a Table's row, each of which has an `object`."""
        if self._check and not self._last_was_repaired and _passes(self._check.event, data):
            return None
        partial = self._partial_view()
        if partial and _passes(partial.check.event, data):
            wrapper, lenses = partial.decode_wrapped(data), partial.lenses
        else:
            wrapper, lenses = parse(data), self._lenses
        if not isinstance(wrapper, dict) or not isinstance(wrapper.get("object"), dict):
            return None
        if wrapper.get("type") == "BOOKMARK":
            self._last_was_repaired = False
            self.envelope(wrapper["object"])
        else:
            self._show(wrapper["object"], lenses)
        return _encoded(wrapper, data, self._last_was_repaired)

    def _partial_view(self) -> PartialView | None:
        """Lenses and notes only suggest which fields to decode. The view's check decides whether those are enough."""
        fields = self._partial_fields
        if self._check and not fields:
            fields = fields.union(*[fields_of(lens.likely_rules) for lens in self._lenses])
        if self._noted_paths:
            noted = {path[:length] for path in self._noted_paths for length in range(1, len(path) + 1)}
            self._noted_paths.clear()
            fields = fields.union(*(fields_of(lens.rules) & noted for lens in self._lenses))
        if fields != self._partial_fields:
            self._partial, self._partial_fields = partial_view(self._lenses, fields), fields
        return self._partial

    def _show(self, document: Json, lenses: tuple[Lens, ...]) -> None:
        self._last_was_repaired = False
        if not isinstance(document, dict):
            return
        if is_other_kind(document):
            for row in document.get("rows") or ():
                self._show(dig(row, "object"), self._lenses)
            return
        self._last_was_repaired = self._check is None
        self._metadata = document.get("metadata")
        note = self._note
        if self._check and lenses is self._lenses:
            note = self._note_and_learn
        for lens in lenses:
            lens.show(document, note)
        # A quiet watch would hold this, and the event that it is part of, until the next one.
        self._metadata = None

    def _note_and_learn(self, note: Note) -> None:
        self._noted_paths.append(note.field)
        self._note(note)

    def _note(self, note: Note) -> None:
        if note.outcome == "repaired":
            self._last_was_repaired = True
        self._report(replace(note, metadata=self._metadata))


def _encoded(view: Json, original: bytes | Raw, is_repaired: bool) -> bytes | None:
    """A note of a repair only saves the comparison, so a lens that leaves none still has its effect."""
    if view is None:
        return None
    text = encode(view)
    if not is_repaired and (text == bytes(original) or same(decode(text), decode(original))):
        return None
    return text


def _passes(check: Decoder[Any], data: bytes | Raw) -> bool:
    try:
        check.decode(data)
    except DecodeError:
        return False
    return True


def is_other_kind(document: Object) -> bool:
    return document.get("kind") in _OTHER_KINDS and document.get("apiVersion") in _OTHER_VERSIONS
