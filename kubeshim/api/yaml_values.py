"""What YAML means to kubectl: text is read into nodes, and nodes are built into JSON values.

PyYAML's own reading differs from kubectl's: to PyYAML `12:30` is a number and `2024-01-01` a date, and `y` and `1e3`
are text.
"""

import json
import math
import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from kubeshim.api.documents import Json

TAG = "tag:yaml.org,2002:"

_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_SPELLINGS = {
    "null": "|~|null|Null|NULL",
    "bool": f"{_TRUE}|n|N|no|No|NO|false|False|FALSE|off|Off|OFF",
    "int": r"[-+]?(0[xX]_*[\da-fA-F][\da-fA-F_]*|0[bB]_*[01][01_]*|0[oO]_*[0-7][0-7_]*|\d[\d_]*)",
    "float": r"[-+]?(\.\d[\d_]*|\d[\d_]*(\.[\d_]*)?)([eE][-+]?\d+)?",
    "merge": "<<",
}
# Matches what is not text unless it is quoted. The name of the group that matched is the value's tag.
PLAIN_SCALAR = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _SPELLINGS.items()), re.ASCII)

Entries = list[tuple[yaml.Node, yaml.Node]]


class Limits(NamedTuple):
    """Keys count as values."""

    written_values: int
    aliased_values: int
    aliased_characters: int


class TooLarge(yaml.MarkedYAMLError):
    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class NodeReader(Composer, CParser, BaseResolver):
    """Composing in Python turns deep nesting into a RecursionError. In C it would overflow the stack."""

    def __init__(self, text: str, limits: Limits) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)
        self._most_values = limits.written_values
        self._values = 0

    def documents(self) -> Iterator[yaml.Node]:
        while self.check_node():
            node = self.get_node()
            if node and node.tag != TAG + "null":
                yield node

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        # YAML lets an anchor be defined again.
        event = self.peek_event()
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            self.anchors.pop(event.anchor, None)
        node = super().compose_node(parent, index)
        self._values += 1
        if self._values > self._most_values:
            raise TooLarge(node, f"it has more than {self._most_values:,} keys and values")
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0] and (match := PLAIN_SCALAR.fullmatch(value)):
            return f"{TAG}{match.lastgroup}"
        return super().resolve(kind, value, implicit)


class ValueBuilder:
    """Builds one document. An alias gives a copy of its anchor's value, which counts against the limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._seen: set[yaml.Node] = set()
        # The entries of each mapping so far. Without them, merges of merges would take exponential time.
        self._merged: dict[yaml.Node, Entries] = {}
        self._aliased_values = 0
        self._aliased_characters = 0

    def value(self, node: yaml.Node) -> Json:
        if node in self._seen:
            self._count_aliased(node, 1)
        self._seen.add(node)
        if isinstance(node, yaml.MappingNode):
            return {self._key(key): self.value(value) for key, value in self.entries(node)}
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item) for item in node.value]
        try:
            return _scalar(node.tag.removeprefix(TAG), node.value)
        except ValueError:
            raise _problem(node, "this value does not fit its tag") from None

    def entries(self, mapping: yaml.MappingNode) -> Entries:
        if mapping in self._merged:
            return self._merged[mapping]
        pairs = []
        for key, value in mapping.value:
            if key.tag != TAG + "merge":
                pairs.append((key, value))
                continue
            sources = [value]
            if isinstance(value, yaml.SequenceNode):
                sources = value.value
            for merged in reversed(sources):
                if not isinstance(merged, yaml.MappingNode):
                    raise _problem(merged, "only a mapping can be merged with <<")
                more = self.entries(merged)
                self._count_aliased(merged, 1 + len(more))
                pairs += more
        latest = {_identity(key): (key, value) for key, value in pairs}
        self._merged[mapping] = list(latest.values())
        return self._merged[mapping]

    def _count_aliased(self, node: yaml.Node, values: int) -> None:
        self._aliased_values += values
        if self._aliased_values > self._limits.aliased_values:
            raise TooLarge(node, f"aliases expand to more than {self._limits.aliased_values:,} values")
        if isinstance(node, yaml.ScalarNode):
            self._aliased_characters += len(node.value)
        if self._aliased_characters > self._limits.aliased_characters:
            raise TooLarge(node, f"aliases expand to more than {self._limits.aliased_characters >> 20} MiB")

    def _key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise _problem(node, "a key is not text; if this is a template, render it first")
        key = self.value(node)
        if isinstance(key, str):
            return key
        return json.dumps(key).removesuffix(".0")


def _problem(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _identity(key: yaml.Node) -> object:
    if isinstance(key, yaml.ScalarNode):
        return key.value
    return key


def _scalar(kind: str, text: str) -> Json:
    match kind:
        case "null":
            return None
        case "bool":
            return text in _TRUE.split("|")
        case "int":
            return _integer(text)
        case "float":
            number = float(text.replace("_", ""))
            # A commit hash such as 1234e567 is out of range, and so stays text.
            if math.isinf(number):
                return text
            return number
        case "binary":
            return b64decode(text).decode(errors="replace")
    return text


def _integer(text: str) -> int | str:
    """A number that is out of range for kubectl stays text, as does a long key or address that begins with 0x."""
    digits = text.replace("_", "")
    if not digits.lstrip("+-").isdigit():
        # A prefix such as 0x gives the base.
        number = int(digits, 0)
        if -(1 << 63) <= number < 1 << 64:
            return number
        return text
    if math.isinf(float(digits)):
        return text
    if re.fullmatch("[-+]?0[0-7]+", digits):
        return int(digits, 8)
    return int(digits)
