"""The config file as a document that fits the schema, and the line on which each of its values stands.

YAML guesses a value's type from its spelling, and would turn `True`, `on` and `1.10` into something else. Here every
value is text, except in the two places that take other types. There only JSON's spellings are accepted.
"""

import json
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import yaml
from jsonschema import Draft7Validator, ValidationError

from kubeshim.api import yaml_files
from kubeshim.api.documents import FieldPath, Json, Object, clone, parse, spell
from kubeshim.config.spelling import suggest
from kubeshim.errors import UserError

MAX_CONFIG_BYTES = 1 << 20
SCHEMA = json.loads(files(__package__).joinpath("schema.json").read_bytes())

_TYPED_KEYS = ("version", "missing")
_TYPE_NAMES = {"object": "a mapping of keys to values", "array": "a list", "string": "a single value"}


def schema_for(repair_names: Iterable[str]) -> Object:
    """Return the schema with these repairs. The names in schema.json are a copy for editors."""
    schema: Object = clone(SCHEMA)
    schema["definitions"]["repair"]["enum"] = sorted(repair_names)
    return schema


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
        if faults := [self._explain(error) for error in Draft7Validator(schema).iter_errors(self.document)]:
            _, place, message = min(faults, key=lambda fault: (fault[0], self._line(fault[1])))
            raise self.error(place, message)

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
        if node.tag.endswith(":null"):
            return None
        if node.tag.endswith(":str") or not any(key in place for key in _TYPED_KEYS):
            return node.value
        if json.dumps(value := parse(node.value)) != node.value:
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

    @staticmethod
    def _explain(error: ValidationError) -> tuple[int, FieldPath, str]:
        """Return a rank, a place and a message. Causes rank first: a misspelt key also leaves the right one missing."""
        place = tuple(error.absolute_path)
        value: Json = error.instance
        schema: Json = error.schema
        wanted: Json = error.validator_value
        name = spell(place) or "the file"
        match error.validator:
            case "const":
                return 0, place, f"this kubeshim reads format version 1, not {value!r}; write `version: 1`"
            case "additionalProperties":
                key = next(key for key in value if key not in schema["properties"])
                return 1, (*place, key), f"unknown key {key!r}; {suggest(key, schema['properties'])}"
            case "type" | "not" | "enum" if value is None:
                return 2, place, f"{name} has no value; give it one, in quotes if it is the text null or empty"
            case "type":
                if isinstance(wanted, str):
                    wanted = [wanted]
                expected = " or ".join(_TYPE_NAMES[kind] for kind in wanted if kind != "null")
                if "examples" in schema:
                    expected += f", such as {json.dumps(schema['examples'][0])}"
                return 2, place, f"{name} must be {expected}"
            case "enum":
                return 3, place, f"unknown {schema['title']} {value!r}; {suggest(str(value), wanted)}"
            case "minItems" | "minLength":
                return 3, place, f"{name} is empty; fill it in or remove it"
            case "required":
                key = next(key for key in wanted if key not in value)
                example = json.dumps(SCHEMA["definitions"][key]["examples"][0])
                return 3, place, f"{name} lacks {key!r}; add a line such as `{key}: {example}`"
        return 4, place, f"{name}: {schema['errorMessage']}"
