"""The view of an answer: one object, a batch of a list's items, or a run of watch events."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder
from msgspec.structs import replace

from kubeshim.api.documents import Json, Object, decode, dig, encode, parse, same
from kubeshim.call import Lens, Note
from kubeshim.config.rules import Rule
from kubeshim.view.checks import Check

# The server may answer with these in place of the resource's own kind. Lenses see only the objects in a Table's rows.
_OTHER_KINDS = ("Status", "Table", "PartialObjectMetadata", "PartialObjectMetadataList")
# The version is compared as well, since a custom resource may be called Table too.
_OTHER_VERSIONS = ("v1", "meta.k8s.io/v1", "meta.k8s.io/v1beta1")
_split = Decoder(list[Raw]).decode


@lru_cache(maxsize=1024)
def _check_for(rule_sets: tuple[frozenset[Rule] | None, ...]) -> Check | None:
    """Return None if a lens has to see every object."""
    if None in rule_sets:
        return None
    return Check(rule for rules in rule_sets for rule in rules or ())


class Viewer:
    """Applies the lenses of one call. Whatever they leave alone keeps its bytes."""

    def __init__(self, lenses: tuple[Lens, ...], note: Callable[[Note], None]) -> None:
        self._lenses = lenses
        self._report = note
        self._check = _check_for(tuple([lens.rules for lens in lenses]))
        # Objects that need repair come in runs, and within a run the check is wasted.
        self._last_was_repaired = False
        self._metadata: Json = None

    def object(self, body: bytes) -> bytes:
        if self._check and self._passes(self._check.object, body):
            return body
        document = parse(body)
        self._show(document)
        if self._differs(document, body):
            return encode(document)
        return body

    def envelope(self, part: Object) -> None:
        if not _is_other_kind(part):
            for lens in self._lenses:
                lens.show_envelope(part)

    def items(self, array: bytes) -> bytes:
        check = self._check
        if check and not self._last_was_repaired:
            # Any other DecodeError means that the bytes are no array, which the caller has to learn.
            with suppress(ValidationError):
                check.items.decode(array)
                return array
        items: list[Json] = _split(array)
        any_changed = False
        for index, item in enumerate(items):
            if check and self._passes(check.object, item):
                continue
            document = decode(item)
            self._show(document)
            if self._differs(document, item):
                items[index] = Raw(encode(document))
                any_changed = True
        if any_changed:
            return encode(items)
        return array

    def events(self, lines: bytes) -> bytes:
        return b"\n".join([line and self._event(line) for line in lines.split(b"\n")])

    def _event(self, line: bytes) -> bytes:
        if self._check and self._passes(self._check.event, line):
            return line
        event = parse(line)
        if not isinstance(event, dict) or not isinstance(event.get("object"), dict):
            return line
        if event.get("type") == "BOOKMARK":
            self._last_was_repaired = False
            self.envelope(event["object"])
        else:
            self._show(event["object"])
        if self._differs(event, line):
            return encode(event)
        return line

    def _passes(self, check: Decoder[Any], data: bytes | Raw) -> bool:
        if self._last_was_repaired:
            return False
        try:
            check.decode(data)
        except DecodeError:
            return False
        return True

    def _show(self, document: Json) -> None:
        self._last_was_repaired = False
        if not isinstance(document, dict):
            return
        if _is_other_kind(document):
            for row in document.get("rows") or ():
                self._show(dig(row, "object"))
            return
        self._last_was_repaired = self._check is None
        self._metadata = document.get("metadata")
        for lens in self._lenses:
            lens.show(document, self._note)

    def _differs(self, view: Json, original: bytes | Raw) -> bool:
        """A note of a repair only saves the comparison, so a lens that leaves none still has its effect."""
        if view is None:
            return False
        return self._last_was_repaired or not same(view, decode(original))

    def _note(self, note: Note) -> None:
        if note.outcome == "repaired":
            self._last_was_repaired = True
        self._report(replace(note, metadata=self._metadata))


def _is_other_kind(document: Object) -> bool:
    return document.get("kind") in _OTHER_KINDS and document.get("apiVersion") in _OTHER_VERSIONS
