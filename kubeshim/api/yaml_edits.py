"""Changing a YAML file in place: only the text of what changes is touched.

So comments, quotes, indentation and anchors stay, and an edit followed by its reverse gives the file back. An alias is
written out only where its anchor no longer has the value that is wanted in the alias's place.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from kubeshim.api import yaml_files, yaml_layout
from kubeshim.api.documents import Json, Object, dig, same
from kubeshim.api.yaml_layout import Node
from kubeshim.errors import UserError


def rewrite(text: str, before: list[Object], after: list[Object]) -> str:
    """Return the text, from which `yaml_files.load` gave `before`, edited to give `after`."""
    if yaml_files.json_documents(text):
        return "".join(json.dumps(document, indent=2) + "\n" for document in after)
    text = re.sub("\r\n?", "\n", text)
    # YAML lets a document start on the line of its `---`, and kubectl does not.
    text = re.sub(r"^--- +(?=[^#\s])", "---\n", text, flags=re.MULTILINE)
    if not text.endswith("\n"):
        text += "\n"
    parts, start = [], 0
    for (root, end), old, new in zip(yaml_layout.documents(text), before, after, strict=True):
        editor = _Editor(text)
        if old != new:
            editor.edit(root, old, new)
        part = editor.result(start, end)
        # The last document is checked even if it has no edit, since it may have gained a line end.
        is_untouched = old == new and end < len(text)
        if not is_untouched and not _reads_as(part, new):
            part = _written_anew(text[start:end], new)
        parts.append(part)
        start = end
    return "".join(parts) + text[start:]


def _reads_as(text: str, document: Object) -> bool:
    with suppress(UserError):
        return yaml_files.load(text, "") == [document]
    return False


def _written_anew(text: str, document: Object) -> str:
    """The editor does not know YAML's rarest forms, such as `? key`. There the lines of comment move to the top."""
    comments = re.findall(r"^ *(#.*\n)", text, re.MULTILINE)
    return "\n---\n" + "".join(comments) + yaml_files.dump(document)


class _Span(NamedTuple):
    start: int
    end: int


@dataclass
class _Change:
    """The entries of a list or mapping from `first` up to `stop` give way to `added`."""

    first: int
    stop: int
    added: list[Json] | Object


class _Editor:
    """Walks one document in the order of its text, and collects the pieces of text to replace."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._replacements: list[tuple[int, int, str]] = []
        # The value that each anchor will have in the edited text.
        self._anchored: Object = {}

    def result(self, start: int, end: int) -> str:
        parts: list[str] = []
        # The sort is stable, so of two additions in one place the inner one, which was made first, comes first.
        for begin, stop, text in sorted(self._replacements, key=lambda replacement: replacement[:2]):
            parts += self._text[start:begin], text
            start = stop
        return "".join(parts) + self._text[start:end]

    def edit(self, node: Node, old: Json, new: Json) -> None:
        if node.anchor and node.kind != "alias":
            self._anchored[node.anchor] = new
        if node.kind == "mapping":
            self._edit_mapping(node, old, new)
        elif node.kind == "list":
            self._edit_list(node, old, new)

    def _can_stay(self, node: Node, old: Json, new: Json) -> bool:
        """Whether edits within the node can give it the new value."""
        match node.kind:
            case "alias":
                return node.anchor in self._anchored and same(self._anchored[node.anchor], new)
            case "list":
                return isinstance(new, list) and bool(old) == bool(new)
            case "mapping":
                merged = self._merged(node)
                if not isinstance(new, dict) or merged is None or not merged.keys() <= new.keys():
                    return False
                return old == new or not old.keys().isdisjoint(new)
        return type(old) is type(new) and old == new

    def _merged(self, mapping: Node) -> Object | None:
        """Return the values that a mapping will take from `<<`, or None unless all come from anchors that stay."""
        merged: Object = {}
        for key, value in mapping.pairs:
            merged.pop(key.text, None)
            if key.text != "<<":
                continue
            for alias in reversed(value.children or [value]):
                if alias.kind != "alias" or not isinstance(self._anchored.get(str(alias.anchor)), dict):
                    return None
                merged |= self._anchored[str(alias.anchor)]
        return merged

    def _edit_mapping(self, node: Node, old: Object, new: Object) -> None:
        pairs, merged = node.pairs, self._merged(node) or {}
        latest = {key.text: key for key, _ in pairs}
        changes: list[_Change] = []
        for index, (key, value) in enumerate(pairs):
            name = key.text
            if name not in old or name in merged:
                continue
            if name not in new:
                _extend(changes, _Change(index, index + 1, {}))
            elif latest[name] is key and self._can_stay(value, old[name], new[name]):
                self.edit(value, old[name], new[name])
            elif latest[name] is key:
                self._replace_value(node, key, value, new[name])
        added = {name: value for name, value in new.items() if name not in old and name not in merged}
        added |= {name: new[name] for name, value in merged.items() if not same(value, new.get(name))}
        if added:
            _extend(changes, _Change(len(pairs), len(pairs), added))
        for change in changes:
            self._apply(node, [_Span(key.start, value.end) for key, value in pairs], change)

    def _edit_list(self, node: Node, old: list[Json], new: list[Json]) -> None:
        changes: list[_Change] = []
        for first, stop, items in _aligned(old, new):
            if stop - first != len(items):
                _extend(changes, _Change(first, stop, items))
                continue
            for index, item in enumerate(items, first):
                if self._can_stay(node.children[index], old[index], item):
                    self.edit(node.children[index], old[index], item)
                else:
                    _extend(changes, _Change(index, index + 1, [item]))
        spans = [_Span(item.start, item.end) for item in node.children]
        if changes and node.is_block:
            spans = [_Span(self._text.rindex("-", 0, start), end) for start, end in spans]
        for change in changes:
            self._apply(node, spans, change)

    def _replace_value(self, mapping: Node, key: Node, value: Node, new: Json) -> None:
        after_colon = self._text.find(":", key.end) + 1
        below = self._line_end(value.end)
        if value.is_block:
            self._replace(self._line_end(after_colon), below, "")
        else:
            old_text = self._text[after_colon : value.end].rstrip()
            self._replace(after_colon, after_colon + len(old_text), "")
        if mapping.is_block and isinstance(new, list) and new:
            self._insert(below, _block(new, self._column(key.start)))
        elif mapping.is_block and isinstance(new, dict) and new:
            self._insert(below, _block(new, self._column(key.start) + 2))
        elif new is not None or not mapping.is_block:
            self._insert(after_colon, " " + _inline([new]))

    def _apply(self, node: Node, spans: list[_Span], change: _Change) -> None:
        """`spans` has one for each of the node's entries."""
        if node.is_block:
            self._apply_in_lines(spans, change)
        else:
            self._apply_in_brackets(spans, change)

    def _apply_in_brackets(self, spans: list[_Span], change: _Change) -> None:
        """A comma comes or goes with each entry: the one before it or, at the start, the one after it."""
        added = _inline(change.added)
        if change.first > 0:
            if added:
                added = f", {added}"
            self._replace(spans[change.first - 1].end, spans[change.stop - 1].end, added)
        elif change.stop < len(spans):
            if added:
                added = f"{added}, "
            self._replace(spans[0].start, spans[change.stop].start, added)
        else:
            self._replace(spans[0].start, spans[-1].end, added)

    def _apply_in_lines(self, spans: list[_Span], change: _Change) -> None:
        column = self._column(spans[0].start)
        if change.added:
            if change.first > 0:
                place = self._line_end(spans[change.first - 1].end)
            else:
                place = self._above_comments(spans[0].start - column)
            self._insert(place, _block(change.added, column))
        if change.stop > change.first:
            start = spans[change.first].start
            if self._text[start - column : start].strip() and change.stop < len(spans):
                # The first key of a list's entry shares its line with the dash, and the next key moves up there.
                self._replace(start, spans[change.stop].start, "")
            else:
                self._replace(start - column, self._line_end(spans[change.stop - 1].end), "")

    def _replace(self, start: int, end: int, text: str) -> None:
        self._replacements.append((start, end, text))

    def _insert(self, position: int, text: str) -> None:
        self._replace(position, position, text)

    def _column(self, position: int) -> int:
        return position - self._text.rfind("\n", 0, position) - 1

    def _line_end(self, position: int) -> int:
        """Return where the next line starts. A scalar in lines, as after `|`, already ends there."""
        return self._text.index("\n", position - 1) + 1

    def _above_comments(self, line_start: int) -> int:
        while True:
            above = self._text.rfind("\n", 0, line_start - 1) + 1
            if not self._text[above:line_start].lstrip().startswith("#"):
                return line_start
            line_start = above


def _aligned(old: list[Json], new: list[Json]) -> list[tuple[int, int, list[Json]]]:
    """Pair each run of old entries with the new ones that take its place. Entries are told apart by their names."""

    def name(item: Json) -> str:
        if isinstance(item, dict):
            return str(dig(item, "name"))
        return str(item)

    old_names, new_names = list(map(name, old)), list(map(name, new))
    if old_names == new_names:
        return [(0, len(old), new)]
    runs = SequenceMatcher(None, old_names, new_names).get_opcodes()
    return [(first, stop, new[begin:end]) for _, first, stop, begin, end in runs]


def _extend(changes: list[_Change], change: _Change) -> None:
    """Add a change, as part of the last one if the two touch."""
    if not changes or changes[-1].stop != change.first:
        changes.append(change)
    elif isinstance(change.added, dict):
        # Of a mapping's changes only the last adds anything.
        changes[-1] = _Change(changes[-1].first, change.stop, change.added)
    else:
        changes[-1].stop = change.stop
        changes[-1].added = [*changes[-1].added, *change.added]


def _block(entries: Json, column: int) -> str:
    return re.sub(r"^(?=.)", " " * column, yaml_files.dump(entries), flags=re.MULTILINE)


def _inline(entries: Json) -> str:
    """Write the entries of a list or mapping as they stand between its brackets."""
    return yaml_files.dump(entries, in_one_line=True).strip()[1:-1]
