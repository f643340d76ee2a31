"""The config file's JSON Schema, and what to tell a user whose file does not fit it."""

import json
from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

from jsonschema import Draft7Validator, ValidationError

from kubeshim.api.documents import FieldPath, Json, Object, clone, spell
from kubeshim.config.spelling import suggest

SCHEMA = json.loads(files(__package__).joinpath("schema.json").read_bytes())

_TYPE_NAMES = {"object": "a mapping of keys to values", "array": "a list", "string": "a single value"}


class Fault(NamedTuple):
    # Causes rank before their effects: a misspelt key also leaves the right one missing.
    rank: int
    place: FieldPath
    message: str


def schema_for(repair_names: Iterable[str]) -> Object:
    """Return the schema with these repairs. The names in schema.json are a copy for editors."""
    schema: Object = clone(SCHEMA)
    schema["definitions"]["repair"]["enum"] = sorted(repair_names)
    return schema


def faults_in(document: Json, schema: Object) -> list[Fault]:
    return [_explain(error) for error in Draft7Validator(schema).iter_errors(document)]


def _explain(error: ValidationError) -> Fault:
    place = tuple(error.absolute_path)
    value: Json = error.instance
    schema: Json = error.schema
    wanted: Json = error.validator_value
    name = spell(place) or "the file"
    match error.validator:
        case "const":
            return Fault(0, place, f"this kubeshim reads format version 1, not {value!r}; write `version: 1`")
        case "additionalProperties":
            key = next(key for key in value if key not in schema["properties"])
            return Fault(1, (*place, key), f"unknown key {key!r}; {suggest(key, schema['properties'])}")
        case "type" | "not" | "enum" if value is None:
            return Fault(2, place, f"{name} has no value; give it one, in quotes if it is the text null or empty")
        case "type":
            if isinstance(wanted, str):
                wanted = [wanted]
            expected = " or ".join(_TYPE_NAMES[kind] for kind in wanted if kind != "null")
            if "examples" in schema:
                expected += f", such as {json.dumps(schema['examples'][0])}"
            return Fault(2, place, f"{name} must be {expected}")
        case "enum":
            return Fault(3, place, f"unknown {schema['title']} {value!r}; {suggest(str(value), wanted)}")
        case "minItems" | "minLength":
            return Fault(3, place, f"{name} is empty; fill it in or remove it")
        case "required":
            key = next(key for key in wanted if key not in value)
            example = json.dumps(SCHEMA["definitions"][key]["examples"][0])
            return Fault(3, place, f"{name} lacks {key!r}; add a line such as `{key}: {example}`")
    return Fault(4, place, f"{name}: {schema['errorMessage']}")
