"""The view of an answer: one object, a batch of a list's items, or a run of watch events."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder

from kubeshim.api.documents import Json, Object, decode, dig, encode, parse
from kubeshim.call import Lens, Note
from kubeshim.config.rules import Rule
from kubeshim.view.checks import Check

# These come where the resource's own kind could, and are not converted. A Table's rows may hold objects that are.
_OTHER_KINDS = ("Status", "Table", "PartialObjectMetadata", "PartialObjectMetadataList")
# A custom resource may be called Table too.
_THEIR_VERSIONS = ("v1", "meta.k8s.io/v1", "meta.k8s.io/v1beta1")
_split = Decoder(list[Raw]).decode


@lru_cache(maxsize=1024)
def _check_for(rule_sets: tuple[frozenset[Rule] | None, ...]) -> Check | None:
    return None if None in rule_sets else Check(rule for rules in rule_sets for rule in rules or ())


class Viewer:
    """Applies the lenses of one call. Whatever they leave alone keeps its bytes."""

    def __init__(self, lenses: tuple[Lens, ...], note: Callable[[Note], None]) -> None:
        self._lenses = lenses
        self._report = note
        self._check = _check_for(tuple([lens.rules for lens in lenses]))
        self._changed = False

    def object(self, body: bytes) -> bytes:
        if self._check and self._is_sound(self._check.object, body):
            return body
        document = parse(body)
        return encode(document) if self._show(document) else body

    def envelope(self, part: Object) -> None:
        if not _is_other_kind(part):
            for lens in self._lenses:
                lens.show_envelope(part)

    def items(self, array: bytes) -> bytes:
        check = self._check
        try:
            if check and not self._changed:
                check.items.decode(array)
                return array
        except ValidationError:
            pass
        items: list[Json] = _split(array)
        any_changed = False
        for index, item in enumerate(items):
            if check and self._is_sound(check.object, item):
                continue
            document = decode(item)
            if self._show(document):
                items[index], any_changed = Raw(encode(document)), True
        return encode(items) if any_changed else array

    def events(self, lines: bytes) -> bytes:
        return b"\n".join([line and self._event(line) for line in lines.split(b"\n")])

    def _event(self, line: bytes) -> bytes:
        if self._check and self._is_sound(self._check.event, line):
            return line
        event = parse(line)
        if not isinstance(event, dict) or not isinstance(event.get("object"), dict):
            return line
        if event.get("type") != "BOOKMARK":
            return encode(event) if self._show(event["object"]) else line
        self.envelope(event["object"])
        return line if event == parse(line) else encode(event)

    def _is_sound(self, check: Decoder[Any], data: bytes | Raw) -> bool:
        # Objects that need repair come in runs, and within a run the check is wasted.
        if self._changed:
            return False
        try:
            check.decode(data)
        except DecodeError:
            return False
        return True

    def _show(self, document: Json) -> bool:
        """Turn the document into its view, and say whether that changed it."""
        if not isinstance(document, dict):
            return False
        if _is_other_kind(document):
            changes = [self._show(dig(row, "object")) for row in document.get("rows") or ()]
            return any(changes)
        self._changed = self._check is None
        for lens in self._lenses:
            lens.show(document, self._note)
        return self._changed

    def _note(self, note: Note) -> None:
        self._changed |= note.outcome == "repaired"
        self._report(note)


def _is_other_kind(document: Object) -> bool:
    return document.get("kind") in _OTHER_KINDS and document.get("apiVersion") in _THEIR_VERSIONS
