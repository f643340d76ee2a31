"""Changing a YAML file in place: only the text of what changes is touched.

So comments, quotes, indentation and anchors stay, and an edit followed by its reverse gives the file back. An alias is
written out only where its anchor no longer has the value that is wanted in the alias's place.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, Literal

import yaml

from kubeshim.api import yaml_files
from kubeshim.api.documents import Json, Object, dig, same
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
    for (root, end), old, new in zip(_documents(text), before, after, strict=True):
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


@dataclass(slots=True)
class _Node:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    # The anchor that the node defines or, for an alias, refers to.
    anchor: str | None
    text: str = ""
    # Whether it is a list or mapping that is laid out in lines, without brackets.
    is_block: bool = False
    # A mapping's keys and values alternate.
    children: list["_Node"] = field(default_factory=list)


def _documents(text: str) -> Iterator[tuple[_Node, int]]:
    """Yield the root of each document that is not empty, and where the document ends."""
    roots = _Node("list", 0, 0, None)
    open_nodes = [roots]
    event: Any
    for event in yaml.parse(text, yaml.CSafeLoader):
        start, end = event.start_mark.index, event.end_mark.index
        siblings = open_nodes[-1].children
        match event:
            case yaml.ScalarEvent():
                siblings.append(_Node("scalar", start, end, event.anchor, event.value))
            case yaml.AliasEvent():
                siblings.append(_Node("alias", start, end, event.anchor))
            case yaml.SequenceStartEvent():
                siblings.append(_Node("list", start, end, event.anchor, is_block=not event.flow_style))
                open_nodes.append(siblings[-1])
            case yaml.MappingStartEvent():
                siblings.append(_Node("mapping", start, end, event.anchor, is_block=not event.flow_style))
                open_nodes.append(siblings[-1])
            case yaml.CollectionEndEvent():
                node = open_nodes.pop()
                node.end = end
                if node.is_block:
                    # The parser's own mark lies after any comments that follow.
                    node.end = node.children[-1].end
            case yaml.DocumentEndEvent():
                root = roots.children.pop()
                if root.kind == "mapping":
                    yield root, end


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

    def edit(self, node: _Node, old: Json, new: Json) -> None:
        if node.anchor and node.kind != "alias":
            self._anchored[node.anchor] = new
        if node.kind == "mapping":
            self._edit_mapping(node, old, new)
        elif node.kind == "list":
            self._edit_list(node, old, new)

    def _can_stay(self, node: _Node, old: Json, new: Json) -> bool:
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

    def _merged(self, mapping: _Node) -> Object | None:
        """Return the values that a mapping will take from `<<`, or None unless all come from anchors that stay."""
        merged: Object = {}
        for key, value in _pairs(mapping):
            merged.pop(key.text, None)
            if key.text != "<<":
                continue
            for alias in reversed(value.children or [value]):
                if alias.kind != "alias" or not isinstance(self._anchored.get(str(alias.anchor)), dict):
                    return None
                merged |= self._anchored[str(alias.anchor)]
        return merged

    def _edit_mapping(self, node: _Node, old: Object, new: Object) -> None:
        pairs, merged = _pairs(node), self._merged(node) or {}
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
            self._apply(node, [(key.start, value.end) for key, value in pairs], change)

    def _edit_list(self, node: _Node, old: list[Json], new: list[Json]) -> None:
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
        spans = [(item.start, item.end) for item in node.children]
        if changes and node.is_block:
            spans = [(self._text.rindex("-", 0, start), end) for start, end in spans]
        for change in changes:
            self._apply(node, spans, change)

    def _replace_value(self, mapping: _Node, key: _Node, value: _Node, new: Json) -> None:
        after_colon = self._text.find(":", key.end) + 1
        below = self._line_end(value.end)
        if value.is_block:
            self._replacements.append((self._line_end(after_colon), below, ""))
        else:
            self._replacements.append(
                (after_colon, len(self._text[after_colon : value.end].rstrip()) + after_colon, "")
            )
        if mapping.is_block and isinstance(new, list) and new:
            self._replacements.append((below, below, _block(new, self._column(key.start))))
        elif mapping.is_block and isinstance(new, dict) and new:
            self._replacements.append((below, below, _block(new, self._column(key.start) + 2)))
        elif new is not None or not mapping.is_block:
            self._replacements.append((after_colon, after_colon, " " + _inline([new])))

    def _apply(self, node: _Node, spans: list[tuple[int, int]], change: _Change) -> None:
        if node.is_block:
            self._apply_in_lines(spans, change)
            return
        # Within brackets, a comma comes or goes with each entry.
        added = _inline(change.added)
        if change.first > 0:
            self._replacements.append((spans[change.first - 1][1], spans[change.stop - 1][1], added and f", {added}"))
        elif change.stop < len(spans):
            self._replacements.append((spans[0][0], spans[change.stop][0], added and f"{added}, "))
        else:
            self._replacements.append((spans[0][0], spans[-1][1], added))

    def _apply_in_lines(self, spans: list[tuple[int, int]], change: _Change) -> None:
        column = self._column(spans[0][0])
        if change.added:
            if change.first > 0:
                place = self._line_end(spans[change.first - 1][1])
            else:
                place = self._above_comments(spans[0][0] - column)
            self._replacements.append((place, place, _block(change.added, column)))
        if change.stop > change.first:
            start = spans[change.first][0]
            if self._text[start - column : start].strip() and change.stop < len(spans):
                # The first key of a list's entry shares its line with the dash, and the next key moves up there.
                self._replacements.append((start, spans[change.stop][0], ""))
            else:
                self._replacements.append((start - column, self._line_end(spans[change.stop - 1][1]), ""))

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


def _pairs(mapping: _Node) -> list[tuple[_Node, _Node]]:
    return list(zip(mapping.children[::2], mapping.children[1::2], strict=True))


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
        changes[-1] = _Change(changes[-1].first, change.stop, change.added)
    else:
        changes[-1].stop = change.stop
        changes[-1].added = [*changes[-1].added, *change.added]


def _block(entries: Json, column: int) -> str:
    return re.sub(r"^(?=.)", " " * column, yaml_files.dump(entries), flags=re.MULTILINE)


def _inline(entries: Json) -> str:
    """Write the entries of a list or mapping as they stand between its brackets."""
    return yaml_files.dump(entries, in_one_line=True).strip()[1:-1]
