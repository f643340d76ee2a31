"""The notes of one record, redacted, and counted where there are too many to keep."""

import re
from collections import Counter

from kubeshim.api.documents import Json, encode
from kubeshim.api.limits import OverLimit
from kubeshim.call import Note
from kubeshim.capture.differences import of_change
from kubeshim.capture.records import Change, cut_json, storable
from kubeshim.capture.redact.documents import DocumentRedactor
from kubeshim.capture.redact.messages import MessageRedactor

# Of each repair the first notes are kept one by one. After those the first of each kind is kept, and the rest counted.
SINGLE_CHANGES = 20
MOST_CHANGES = 100

_MOST_VALUE_BYTES = 4096
# A repair of a header or of the URL has no field, and gives its before and after as short phrases like these.
_OWN_WORDS = re.compile(r"[\w ./=+-]{1,100}")


class ChangeList:
    def __init__(self, documents: DocumentRedactor, messages: MessageRedactor) -> None:
        self._documents = documents
        self._messages = messages
        self._changes: list[Change] = []
        self._kept: Counter[tuple[str, str]] = Counter()
        self._first_of_kind: dict[object, Change] = {}

    def add(self, note: Note) -> None:
        repair = (note.repair, note.outcome)
        # Notes are of one kind if their fields differ only in the indexes of lists.
        kind = (repair, *[step for step in note.field if type(step) is str])
        is_full = len(self._changes) >= MOST_CHANGES
        if is_full and kind not in self._first_of_kind:
            kind = (repair,)
        if (is_full or self._kept[repair] >= SINGLE_CHANGES) and (first := self._first_of_kind.get(kind)):
            first.count += 1
            return
        change = self._change(note)
        self._changes.append(change)
        self._kept[repair] += 1
        self._first_of_kind.setdefault(kind, change)

    def take(self) -> list[Change]:
        """Return the changes and start afresh. Details are redacted last, when most hidden values are known."""
        changes, self._changes, self._first_of_kind = self._changes, [], {}
        self._kept.clear()
        for change in changes:
            change.detail = self._messages.own(storable(change.detail))
        return changes

    def _change(self, note: Note) -> Change:
        # The values are copied now, since the repair goes on changing them.
        before, after = self._redacted(note, note.before), self._redacted(note, note.after)
        change = Change(note.repair, note.outcome, note.detail, field=note.field, fix=note.fix)
        change.before, change.after = _cut(before), _cut(after)
        change.object = self._documents.name_in(note.metadata)
        if change.before is not before or change.after is not after:
            change.differences = of_change(before, after, note.field)
        return change

    def _redacted(self, note: Note, value: Json) -> Json:
        if not note.field and isinstance(value, str) and _OWN_WORDS.fullmatch(value):
            return value
        try:
            return self._documents.at(note.field, value)
        except RecursionError, OverLimit:
            self._messages.strict = True
            return "[left out]"


def _cut(value: Json) -> Json:
    text = encode(value)
    if len(text) > _MOST_VALUE_BYTES:
        return cut_json(text, _MOST_VALUE_BYTES)
    return value
