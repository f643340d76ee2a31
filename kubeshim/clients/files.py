"""Profile files, which users derive and keep. Each is one JSON document that refers to nothing outside itself."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from kubeshim.api.documents import Json, Object, dig, spell
from kubeshim.api.yaml_files import read_text
from kubeshim.clients.profile import Profile
from kubeshim.errors import UserError
from kubeshim.schema.archive import TABLES
from kubeshim.schema.models import Models

FORMAT = 2

_SCHEMA = Path(__file__).with_name("profile.schema.json")
_LONGEST_COMPLAINT = 200


def read_profile(path: Path) -> Profile:
    try:
        document = json.loads(read_text(path))
        fault = _fault_in(document)
    except ValueError as error:
        fault = f"it is not JSON ({error})"
    except RecursionError:
        fault = "it is nested too deeply"
    if fault:
        raise UserError(f"{path} is not a usable profile: {fault}; write one with `kubeshim profile derive`")
    return Profile(path.name.removesuffix(".json"), document)


def as_text(profile: Profile) -> str:
    """Give each resource and each model a line, so that two profiles can be compared with diff."""
    about = {"format": FORMAT} | {key: value for key, value in profile.document.items() if key not in TABLES}
    members = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(about.items())]
    for table in TABLES:
        lines = (f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in profile.document[table].items())
        members.append(f'"{table}": {{\n' + ",\n".join(lines) + "\n  }")
    return "{\n  " + ",\n  ".join(members) + "\n}\n"


def _fault_in(document: Json) -> str:
    written_in = dig(document, "format")
    if isinstance(written_in, int) and written_in > FORMAT:
        return f"it has format {written_in}, and this kubeshim reads formats up to {FORMAT}"
    if error := best_match(Draft202012Validator(json.loads(_SCHEMA.read_bytes())).iter_errors(document)):
        # The message quotes the value, which may be most of the file.
        complaint = error.message
        if len(complaint) > _LONGEST_COMPLAINT:
            complaint = f"fails the check {error.validator}: {error.validator_value}"
        return f"{spell(tuple(error.absolute_path)) or 'the top level'}: {complaint}"
    return _broken_reference_in(document)


def _broken_reference_in(document: Object) -> str:
    for name, model in document["models"].items():
        if strays := {*model.get("required", ()), *model.get("allowed", ())} - model["fields"].keys():
            return f"the model {name!r} has a rule for {min(strays)!r}, which is not among its fields"
    models = Models(document["models"])
    try:
        for answers in document["resources"].values():
            for name in answers.values():
                models[name]
    except KeyError as error:
        return f"it refers to the model {error}, which it does not describe"
    return ""
