"""JSON: objects, lists, Tables, events and patches alike. The rules go by keys, at any depth and in any resource.

A value that is known only by its path, in a JSON patch or a note, is put into a skeleton document at that path, so that
the same rules judge it.
"""

import re
from functools import lru_cache
from typing import Literal

from kubeshim.api.documents import FieldPath, Json, Object, dig, parse
from kubeshim.capture.redact import REDACTED
from kubeshim.capture.redact.heads import Place
from kubeshim.capture.redact.messages import Cleaner
from kubeshim.config.rules import read_path
from kubeshim.view.true_values import ANNOTATION

Rule = Literal["env", "hide", "hide-scalar", "message", "data", "items", "ledger", "skip", "walk"]

_RULES: dict[Rule, re.Pattern[str]] = {
    "env": re.compile(r"(?i)(.*(env|environment)_?(s|vars?|variables)?)"),
    "hide": re.compile(r"(?i)string_?data|command|args|.*(last-applied.*|/original|/applied)"),
    "hide-scalar": re.compile(
        r"(?i).*(token|password|passwd|passphrase|(api|private|secret|access|client)_?(key|secret))"
    ),
    "message": re.compile("message|note|error"),
    "data": re.compile("data"),
    "items": re.compile("items"),
    "ledger": re.compile(ANNOTATION),
    # Field names only, and half of a typical object.
    "skip": re.compile("fieldsV1"),
}
# A manifest inside a string: as JSON or YAML, in base64 (a JWT too), gzipped or zipped. Or a key. Not `env: prod`.
_EMBEDS = re.compile(
    r"""[eE]nv[\\"']*\s*:(?![ \\"']*\w[\w.-]*[ \\"']*([,}\r\n]|$))|(?<!/bin)/env\b|"value\\*":"""
    r"""|kind[\\"']*\s*:[\s\\"']*Secret|stringData|eyJ[\w+/-]{12}|YXBpVmVyc2lvbj|H4sI|UEsDB|PRIVATE KEY-"""
)
_SHORTEST_EMBEDDING = 16

_DELETE_OPTIONS = ("dryRun", "gracePeriodSeconds", "orphanDependents", "preconditions", "propagationPolicy")
_SHOWN_IN_SECRET = frozenset({"apiVersion", "kind", "type", "immutable", "columnDefinitions", *_DELETE_OPTIONS})
_SECRET_HOLDERS = frozenset({"items", "rows", "object"})
_SHOWN_IN_ENV = frozenset({"name", "valueFrom", "value_from", "$patch"})
_OPERATION = frozenset({"op", "path", "from"})


class Redactor:
    """Makes redacted copies of one exchange's documents, and tells the cleaner of messages what it hid."""

    def __init__(self, place: Place, cleaner: Cleaner) -> None:
        self._secrets = place not in (Place.OBJECTS, Place.CONFIG_MAPS, Place.TOKENS)
        self._config_maps = place is Place.CONFIG_MAPS
        self._cleaner = cleaner

    def document(self, value: Json) -> Json:
        """Redact a body, or a watch event's object."""
        if isinstance(value, list):
            return [self.document(entry) if isinstance(entry, dict) else self._hide(entry) for entry in value]
        if not isinstance(value, dict):
            return self._hide(value)
        is_status = value.get("kind") == "Status" and "data" not in value
        return self._as_pair(value, self._object(value, self._secrets and not is_status, whole=True))

    def at(self, path: FieldPath, value: Json) -> Json:
        """Redact a value that stands at a path of the request's object."""
        value = self.document(skeleton(path, value))
        for _ in path:
            value = value[0] if isinstance(value, list) else next(iter(value.values()))
        return value

    def _walk(self, value: Json) -> Json:
        if type(value) is str:
            return self._hide(value) if len(value) >= _SHORTEST_EMBEDDING and _EMBEDS.search(value) else value
        if type(value) is dict:
            return self._object(value)
        if type(value) is list:
            return [self._as_pair(entry, self._walk(entry)) for entry in value]
        return value

    def _as_pair(self, entry: Json, shown: Json) -> Json:
        """Variables, headers and parameters are lists of name and value pairs. A path to a value leaves no name."""
        is_pair = type(entry) is dict and "value" in entry and ("name" in entry or len(entry) == 1)
        return shown | {"value": self._hide(entry["value"])} if is_pair else shown

    def _object(self, fields: Object, secret: bool = False, whole: bool = False) -> Object:
        if ("value" in fields or "op" in fields) and isinstance(fields.get("path"), str):
            return self._operation(fields, whole)
        if secret or ("kind" in fields and _is_secret(fields)):
            return {key: self._in_secret(key, value) for key, value in fields.items()}
        return {
            key: self._walk(value) if (rule := _rule(key)) == "walk" else self._field(rule, key, fields, whole)
            for key, value in fields.items()
        }

    def _field(self, rule: Rule, key: str, fields: Object, whole: bool) -> Json:
        value = fields[key]
        match rule:
            case "skip":
                return value
            case "items" if whole and isinstance(value, list):
                return self.document(value)
            case "hide":
                return self._hide(value)
            case "ledger" if not self._is_harmless_ledger(value):
                return self._hide(value)
            case "env" if isinstance(value, list):
                return [self._variable(entry) for entry in value]
            # The label `env: prod` is no variable.
            case "env" if isinstance(value, dict) or not re.fullmatch(r"[\w.-]*", str(value)):
                return self._hide(value)
            case "hide-scalar" if not isinstance(value, dict | bool):
                return self._hide(value)
            case "data" if isinstance(value, dict) and (
                fields.get("kind") == "ConfigMap" or (whole and self._config_maps)
            ):
                return {name: self._setting(name, part) for name, part in value.items()}
            # A patch need not say that the nested object which it changes is a Secret.
            case "data" if isinstance(value, dict) and not whole and "kind" not in fields:
                return self._hide(value)
            # A container's last words are taken from its log.
            case "message" if "exitCode" in fields:
                return self._hide(value)
            case "message" if isinstance(value, str):
                return self._cleaner.message(value, about=str(fields.get("field", "")))
        return self._walk(value)

    def _is_harmless_ledger(self, text: Json) -> bool:
        """A rule in the config file can move any field's value into kubeshim's annotation."""
        records = parse(str(text))
        if not isinstance(records, dict):
            return False
        moved = [
            skeleton(read_path(path) or (path,), dig(record, part))
            for path, record in records.items()
            for part in ("hidden", "values")
        ]
        return bool(self._walk(moved) == moved)

    def _operation(self, fields: Object, whole: bool) -> Object:
        shown = {key: self._walk(value) if key in _OPERATION else None for key, value in fields.items()}
        for key in fields.keys() - _OPERATION:
            # An operation that lies inside an object is meant for some other one, which may be a Secret.
            judged = key == "value" and whole
            shown[key] = self.at(_steps(fields["path"]), fields[key]) if judged else self._hide(fields[key])
        return shown

    def _in_secret(self, key: str, value: Json) -> Json:
        if key in _SECRET_HOLDERS and isinstance(value, list):
            return [self._in_secret(key, entry) for entry in value]
        if key in _SECRET_HOLDERS and isinstance(value, dict):
            return self._object(value, secret=True)
        if key == "metadata" and isinstance(value, dict):
            # Tools keep copies of the data in annotations, each under a name of its own.
            return {
                name: self._hide(part) if name == "annotations" else self._walk(part) for name, part in value.items()
            }
        return self._walk(value) if key in _SHOWN_IN_SECRET else self._hide(value)

    def _setting(self, name: str, value: Json) -> Json:
        """A ConfigMap's keys are its author's: `command` or `env` there is no container's."""
        return self._hide(value) if _rule(name) == "hide-scalar" else self._walk(value)

    def _variable(self, entry: Json) -> Json:
        if not isinstance(entry, dict):
            return self._hide(entry)
        return {key: self._walk(value) if key in _SHOWN_IN_ENV else self._hide(value) for key, value in entry.items()}

    def _hide(self, value: Json) -> Json:
        """Keep keys, nulls and the fact that a value was no string: those are what a request gets wrong."""
        if isinstance(value, dict):
            # In YAML, `{password:hunter2}` is a key.
            return {re.sub("(?s)[:=].+", f":{REDACTED}", key): self._hide(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._hide(entry) for entry in value]
        if value is None or value == "":
            return value
        if isinstance(value, bool):
            return "[redacted boolean]"
        self._cleaner.seek(str(value))
        return REDACTED if isinstance(value, str) else "[redacted number]"


def skeleton(path: FieldPath, value: Json) -> Json:
    """Return the smallest document that has the value at the path, whatever the index."""
    for step in reversed(path):
        value = [value] if isinstance(step, int) or step in ("-", "[]") or step.isdigit() else {step: value}
    return value


def _is_secret(fields: Object) -> bool:
    is_reference = "name" in fields and "data" not in fields
    return str(fields["kind"]).lower() in ("secret", "secretlist") and not is_reference


@lru_cache(maxsize=4096)
def _rule(key: str) -> Rule:
    return next((rule for rule, keys in _RULES.items() if keys.fullmatch(key[-100:])), "walk")


def _steps(pointer: str) -> FieldPath:
    """Read a JSON pointer, or the dotted path that people write by mistake."""
    separators = "/" if re.fullmatch("/data/[^/]+", pointer) else r"[/.\[\]]"
    return tuple(step.replace("~1", "/") for step in re.split(separators, pointer) if step)
