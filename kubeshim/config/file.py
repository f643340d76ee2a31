"""The config file as a document that fits the schema, and the line on which each of its values stands.

YAML guesses a value's type from its spelling, and would turn `True`, `on` and `1.10` into something else. Here every
value is text, except in the two places that take other types. There only JSON's spellings are accepted.
"""

import json
from pathlib import Path

import yaml

from kubeshim.api import yaml_files
from kubeshim.api.documents import FieldPath, Json, Object, parse
from kubeshim.config.validation import faults_in
from kubeshim.errors import UserError

MAX_CONFIG_BYTES = 1 << 20

_TYPED_KEYS = ("version", "missing")


class ConfigFile:
    def __init__(self, path: Path, schema: Object) -> None:
        self.path = path
        self._lines: dict[FieldPath, int] = {}
        text = yaml_files.read_text(path)
        if len(text.encode(errors="replace")) > MAX_CONFIG_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_CONFIG_BYTES >> 20} MiB for a config file")
        # This refuses the aliases and the nesting that the walk below could not finish.
        yaml_files.load(text, str(path))
        documents = yaml_files.compose(text, str(path))
        if not documents:
            raise UserError(f"{path}:1: the file is empty; start it with `version: 1`, or give no config file")
        if len(documents) > 1:
            raise self._error_at(documents[1], "a second YAML document starts here; merge it into the first")
        self.document: Object = self._read(documents[0], ())
        if faults := faults_in(self.document, schema):
            first = min(faults, key=lambda fault: (fault.rank, self._line(fault.place)))
            raise self.error(first.place, first.message)

    def error(self, place: FieldPath, message: str) -> UserError:
        return UserError(f"{self.path}:{self._line(place)}: {message}")

    def _line(self, place: FieldPath) -> int:
        return self._lines.get(place) or self._line(place[:-1])

    def _error_at(self, node: yaml.Node, message: str) -> UserError:
        return UserError(f"{self.path}:{node.start_mark.line + 1}: {message}")

    def _read(self, node: yaml.Node, place: FieldPath) -> Json:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if not node.tag.startswith("tag:yaml.org,"):
            raise self._error_at(node, f"YAML reads {node.tag!r} as a tag; put the value in quotes")
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            self._refuse_repeats(node)
            pairs = {key.value: (key, value) for key, value in yaml_files.entries(node)}
            self._lines |= {(*place, name): key.start_mark.line + 1 for name, (key, _) in pairs.items()}
            return {name: self._read(value, (*place, name)) for name, (_, value) in pairs.items()}
        if "\0" in node.value:
            raise self._error_at(node, f"this value {yaml_files.HAS_NUL}")
        if node.tag.endswith(":null"):
            return None
        if node.tag.endswith(":str") or not any(key in place for key in _TYPED_KEYS):
            return node.value
        return self._typed_value(node)

    def _typed_value(self, node: yaml.Node) -> Json:
        value = parse(node.value)
        if json.dumps(value) != node.value:
            plain = "a number in its plainest form"
            if node.tag.endswith(":bool"):
                plain = "true or false for a boolean"
            raise self._error_at(node, f'{node.value} is ambiguous; write "{node.value}" for text, or {plain}')
        return value

    def _refuse_repeats(self, mapping: yaml.MappingNode) -> None:
        first: dict[str, yaml.Node] = {}
        for key, value in mapping.value:
            if key.value in first:
                line = first[key.value].start_mark.line + 1
                fix = "merge the two, or start a new list entry with a dash"
                raise self._error_at(key, f"the key {key.value!r} repeats the one on line {line}; {fix}")
            first[key.value] = key
            if key.tag.endswith(":merge") and isinstance(value, yaml.SequenceNode):
                for merged in value.value:
                    self._refuse_repeats(merged)
            elif key.tag.endswith(":merge"):
                self._refuse_repeats(value)
