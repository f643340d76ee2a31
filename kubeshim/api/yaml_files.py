"""YAML that people write: kubeconfigs, manifests, config and request bodies. It means here what it means to kubectl.

PyYAML's own reading differs from kubectl's: to PyYAML `12:30` is a number and `2024-01-01` a date, and `y` and `1e3`
are text.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from kubeshim.api.documents import MAX_REQUEST_BYTES, Json, encode
from kubeshim.api.limits import OverLimit, check_limits, too_deep
from kubeshim.errors import UserError

MAX_FILE_BYTES = 64 << 20


class _Limits(NamedTuple):
    """Keys count as values."""

    written_values: int
    aliased_values: int
    aliased_characters: int


_FILE_LIMITS = _Limits(MAX_FILE_BYTES, 200_000, MAX_FILE_BYTES)
# YAML takes far longer to read than JSON, and other requests wait meanwhile.
_BODY_LIMITS = _Limits(50_000, 50_000, MAX_REQUEST_BYTES)

_Entries = list[tuple[yaml.Node, yaml.Node]]

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_PLAIN_SCALARS = {
    "null": "|~|null|Null|NULL",
    "bool": f"{_TRUE}|n|N|no|No|NO|false|False|FALSE|off|Off|OFF",
    "int": r"[-+]?(0[xX]_*[\da-fA-F][\da-fA-F_]*|0[bB]_*[01][01_]*|0[oO]_*[0-7][0-7_]*|\d[\d_]*)",
    "float": r"[-+]?(\.\d[\d_]*|\d[\d_]*(\.[\d_]*)?)([eE][-+]?\d+)?",
    "merge": "<<",
}
_PLAIN_SCALAR = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _PLAIN_SCALARS.items()), re.ASCII)
_TAG_DIRECTIVE = re.compile(r"%TAG(?<![^\n\r\x85\u2028\u2029\ufeff]%TAG)[ \t]")

# What the parser's own message does not name, in lines that were pasted from elsewhere.
_USUAL_SLIPS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"\xa0": "replace the no-break space with a plain one",
    r"^\s*```": "remove the Markdown fence",
    r"^\s*//": "a comment starts with #, not //",
}


def read_text(file: str | Path | int, name: str = "") -> str:
    """Return the text of a file, given by path or by descriptor."""
    name = name or str(file)
    try:
        with open(file, "rb", closefd=not isinstance(file, int)) as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UserError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}:{line}: the text is not UTF-8; save the file as UTF-8") from error


def compose(text: str, name: str) -> list[yaml.Node]:
    """Return the node of each document that is not empty. A node's `start_mark.line` counts from 0."""
    with _explained(text, name):
        return list(_Composer(text, _FILE_LIMITS).documents())


def load(text: str, name: str) -> list[Json]:
    """Return each document that is not empty. No two places in the result share a value."""
    with _explained(text, name):
        return json_documents(text) or [_Builder(_FILE_LIMITS).value(node) for node in compose(text, name)]


def load_body(body: bytes) -> Json:
    """Return the first document, which is the one that the server reads, or None if it is not YAML."""
    try:
        text = body.decode()
        # The parser compares each directive with every other, and copies its prefix into each value that uses it.
        if _TAG_DIRECTIVE.search(text):
            raise OverLimit("the body has a %TAG directive, and so is not read for a repair; send JSON", 400)
        node = next(_Composer(text, _BODY_LIMITS).documents(), None)
        if node is None:
            return None
        document = _Builder(_BODY_LIMITS).value(node)
        check_limits(encode(document), "the body")
    except _TooLarge as error:
        raise OverLimit(f"the body's YAML is too large to be read for a repair: {error.problem}; send JSON") from None
    except RecursionError:
        raise too_deep("the body") from None
    except (yaml.YAMLError, ValueError):
        return None
    return document


def dump(document: Json, in_one_line: bool = False) -> str:
    """Write a document so that kubectl and PyYAML both read it back unchanged."""
    return yaml.dump(
        document, Dumper=_Dumper, default_flow_style=in_one_line, sort_keys=False, allow_unicode=True, width=1 << 20
    )


def entries(mapping: yaml.MappingNode) -> _Entries:
    """Return keys and values, with each `<<` resolved in its place. Of two equal keys, the later one counts."""
    return _Builder(_FILE_LIMITS).entries(mapping)


def json_documents(text: str) -> list[Json]:
    """Not all JSON is YAML: surrogate pairs are not, nor is one document after another."""
    documents, position, gap = [], 0, re.compile(r"\s*(?=\{)")
    while start := gap.match(text, position):
        try:
            document, position = json.JSONDecoder().raw_decode(text, start.end())
        except ValueError:
            return []
        documents.append(document)
    if text[position:].strip():
        return []
    return documents


@contextmanager
def _explained(text: str, name: str) -> Iterator[None]:
    # PyYAML's own messages quote the line, which may hold a credential.
    try:
        yield
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser stops on the line of a slip, or on the next one that is not blank or a comment.
        lines = [line for line in text.splitlines()[:number] if not re.fullmatch(r" *(#.*)?", line)]
        nearby = "\n".join(lines[-2:])
        remarks = [advice for slip, advice in _USUAL_SLIPS.items() if re.search(slip, nearby, re.MULTILINE)]
        if not remarks and error.context and error.context_mark:
            remarks = [f"{error.context} that starts on line {error.context_mark.line + 1}"]
        raise UserError("; ".join([f"{name}:{number}: not valid YAML: {error.problem}", *remarks])) from error
    except yaml.reader.ReaderError as error:
        raise UserError(f"{name}: not valid YAML: {error.reason} (at byte {error.position})") from error
    except RecursionError as error:
        raise UserError(f"{name}: nested too deeply, or an alias refers to itself") from error


def _problem(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _TooLarge(yaml.MarkedYAMLError):
    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class _Composer(Composer, CParser, BaseResolver):
    """Composing in Python turns deep nesting into a RecursionError. In C it would overflow the stack."""

    def __init__(self, text: str, limits: _Limits) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)
        self._most_values = limits.written_values
        self._values = 0

    def documents(self) -> Iterator[yaml.Node]:
        while self.check_node():
            node = self.get_node()
            if node and node.tag != _TAG + "null":
                yield node

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        # YAML lets an anchor be defined again.
        event = self.peek_event()
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            self.anchors.pop(event.anchor, None)
        node = super().compose_node(parent, index)
        self._values += 1
        if self._values > self._most_values:
            raise _TooLarge(node, f"it has more than {self._most_values:,} keys and values")
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0] and (match := _PLAIN_SCALAR.fullmatch(value)):
            return f"{_TAG}{match.lastgroup}"
        return super().resolve(kind, value, implicit)


class _Builder:
    def __init__(self, limits: _Limits) -> None:
        self._limits = limits
        self._seen: set[yaml.Node] = set()
        # Without these, merges of merges would take exponential time.
        self._merged: dict[yaml.Node, _Entries] = {}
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
            return _scalar(node.tag.removeprefix(_TAG), node.value)
        except ValueError:
            raise _problem(node, "this value does not fit its tag") from None

    def entries(self, mapping: yaml.MappingNode) -> _Entries:
        if mapping in self._merged:
            return self._merged[mapping]
        pairs = []
        for key, value in mapping.value:
            if key.tag != _TAG + "merge":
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
        latest = {key.value if isinstance(key, yaml.ScalarNode) else key: (key, value) for key, value in pairs}
        self._merged[mapping] = list(latest.values())
        return self._merged[mapping]

    def _count_aliased(self, node: yaml.Node, values: int) -> None:
        self._aliased_values += values
        if self._aliased_values > self._limits.aliased_values:
            raise _TooLarge(node, f"aliases expand to more than {self._limits.aliased_values:,} values")
        if isinstance(node, yaml.ScalarNode):
            self._aliased_characters += len(node.value)
        if self._aliased_characters > self._limits.aliased_characters:
            raise _TooLarge(node, f"aliases expand to more than {self._limits.aliased_characters >> 20} MiB")

    def _key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise _problem(node, "a key is not text; if this is a template, render it first")
        key = self.value(node)
        if isinstance(key, str):
            return key
        return json.dumps(key).removesuffix(".0")


def _scalar(kind: str, text: str) -> Json:
    match kind:
        case "null":
            return None
        case "bool":
            return text in _TRUE.split("|")
        case "int":
            return _integer(text.replace("_", ""))
        case "float":
            number = float(text.replace("_", ""))
            # A commit hash such as 1234e567 is out of range, and so stays text.
            if abs(number) == float("inf"):
                return text
            return number
        case "binary":
            return b64decode(text).decode(errors="replace")
    return text


def _integer(digits: str) -> int:
    if re.fullmatch("[-+]?0[0-7]+", digits):
        return int(digits, 8)
    if digits.lstrip("+-").isdigit():
        return int(digits)
    # A prefix such as 0x gives the base.
    return int(digits, 0)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if "\n" in text:
            style = "|"
        elif _PLAIN_SCALAR.fullmatch(text.replace("_", "")):
            style = '"'
        return self.represent_scalar(_TAG + "str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
