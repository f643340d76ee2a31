"""JSON: objects, lists, Tables, events and patches alike. The rules go by keys, at any depth and in any resource."""

import re
from functools import lru_cache

from kubeshim.api.documents import FieldPath, Json, Object, dig
from kubeshim.api.limits import OverLimit, parse_limited
from kubeshim.capture.redact import REDACTED
from kubeshim.capture.redact.credentials import LONGEST_NAME, credential_start, is_credential_name, is_reference_name
from kubeshim.capture.redact.http import Endpoint
from kubeshim.capture.redact.keys import is_ordinary, rule_for, shown_key
from kubeshim.capture.redact.manifests import holds_manifest
from kubeshim.capture.redact.messages import MessageRedactor
from kubeshim.capture.redact.placeholders import Location, placeholder
from kubeshim.capture.redact.skeletons import path_of, skeleton, value_in
from kubeshim.config.rules import read_path

# Redaction runs between other requests, so its work on one document is bounded. Text counts by its length.
MOST_VALUES = 50_000
_CHARACTERS_PER_VALUE = 32
# A capture could not show a longer string whole, so it is hidden without being searched.
_LONGEST_SEARCHED = 32 << 10
# Images, paths and reasons recur in object after object, so the result for a short string is kept.
_LONGEST_CACHED = 256

# Most strings are like these, and too short and plain for any pattern to match.
_PLAIN = re.compile(r"[\w.-]{0,14}|[a-z\d.-]{0,19}|[\d:TZ.-]*+")

_DELETE_OPTIONS = ("dryRun", "gracePeriodSeconds", "orphanDependents", "preconditions", "propagationPolicy")
_SHOWN_IN_SECRET = frozenset({"apiVersion", "kind", "type", "immutable", "columnDefinitions", *_DELETE_OPTIONS})
# The fields in which a list, a Table or a Table's row holds its objects.
_SECRET_HOLDERS = frozenset({"items", "rows", "object"})
_SHOWN_IN_ENV = frozenset({"name", "valueFrom", "value_from", "$patch"})
_SHOWN_IN_CREDENTIAL = frozenset({"apiVersion", "kind", "uid", "audience", "optional", "$patch"})
_SHOWN_IN_OPERATION = frozenset({"op", "path", "from"})


class DocumentRedactor:
    """Makes redacted copies of one exchange's documents, and tells the redactor of its messages what it hid.

    In the methods, `key` is the name under which a value stands.
    """

    def __init__(self, endpoint: Endpoint, location: Location, messages: MessageRedactor) -> None:
        self._holds_secrets = endpoint not in (Endpoint.OBJECTS, Endpoint.TOKENS)
        self._holds_config_maps = endpoint is Endpoint.CONFIG_MAPS
        self._location = location
        self._messages = messages
        self._values_left = MOST_VALUES

    def document(self, value: Json) -> Json:
        """Redact a body, or a watch event's object."""
        self._values_left = MOST_VALUES
        return self._document(value)

    def at(self, path: FieldPath, value: Json) -> Json:
        """Redact a value that stands at a path of the request's object."""
        self._values_left = MOST_VALUES
        return self._at(path, value)

    def name_in(self, metadata: Json) -> str:
        """Return an object's name, with its namespace where the request named none."""
        name, namespace = dig(metadata, "name"), dig(metadata, "namespace")
        if not isinstance(name, str):
            return ""
        if isinstance(namespace, str) and namespace and not self._location.namespace:
            name = f"{namespace}/{name}"
        return shown_key(name)

    def _document(self, value: Json) -> Json:
        if isinstance(value, list):
            self._count(len(value))
            return [self._document(entry) for entry in value]
        if not isinstance(value, dict):
            return self._hide(value, "")
        if _is_pair(value):
            return self._pair(value, self._holds_secrets)
        is_status = value.get("kind") == "Status" and "data" not in value
        return self._object(value, self._holds_secrets and not is_status, top=True)

    def _at(self, path: FieldPath, value: Json) -> Json:
        self._count(len(path))
        return value_in(self._document(skeleton(path, value)), len(path))

    def _count(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise OverLimit("the document is too large to redact")

    def _walk(self, value: Json, key: str) -> Json:
        if type(value) is str:
            if _PLAIN.fullmatch(value) or not self._is_sensitive(value):
                return value
            return self._hide(value, key)
        if type(value) is dict:
            return self._object(value)
        if type(value) is list:
            self._count(len(value))
            return [self._entry(entry, key) for entry in value]
        return value

    def _is_sensitive(self, text: str) -> bool:
        if len(text) > _LONGEST_SEARCHED:
            return True
        self._count(len(text) // _CHARACTERS_PER_VALUE)
        if len(text) <= _LONGEST_CACHED:
            return _may_hold_secret_cached(text)
        return _may_hold_secret(text)

    def _entry(self, entry: Json, key: str) -> Json:
        if _is_pair(entry):
            return self._pair(entry)
        return self._walk(entry, key)

    def _pair(self, pair: Object, secret: bool = False) -> Object:
        """Variables, headers and parameters are name and value pairs."""
        shown = self._object(pair | {"value": None}, secret)
        return shown | {"value": self._hide(pair["value"], _name_of_pair(pair))}

    def _object(self, fields: Object, secret: bool = False, top: bool = False) -> Object:
        """`top` is true for the request's own object, and false for one inside another."""
        self._count(len(fields))
        if ("value" in fields or "op" in fields) and isinstance(fields.get("path"), str):
            return self._operation(fields, top)
        outer = self._location
        if "metadata" in fields:
            self._location = outer.within(fields["metadata"])
        try:
            if secret or ("kind" in fields and _is_secret(fields)):
                with_size = self._holds_config_maps or fields.get("kind") == "ConfigMap"
                return {shown_key(key): self._in_secret(key, value, with_size) for key, value in fields.items()}
            shown = {}
            for key, value in fields.items():
                if len(key) <= LONGEST_NAME and is_ordinary(key):
                    shown[key] = self._walk(value, key)
                else:
                    shown[shown_key(key)] = self._field(key, fields, top)
            return shown
        finally:
            self._location = outer

    def _field(self, key: str, fields: Object, top: bool) -> Json:
        """Apply the key's rule. A value that the rule does not fit is redacted like any other."""
        value = fields[key]
        match rule_for(key):
            case "ordinary" if key == "value" and _names_credential(fields):
                return self._hide(value, _name_of_pair(fields))
            case "keep":
                return value
            case "items" if top and isinstance(value, list):
                return self._document(value)
            case "hide":
                return self._hide(value, key)
            case "true-values" if not self._has_only_harmless_values(value):
                return self._hide(value, key)
            case "env" if isinstance(value, list):
                return [self._variable(entry, index) for index, entry in enumerate(value)]
            case "env" if is_credential_name(key) or not _is_one_word(value):
                return self._hide(value, key)
            case "credential":
                return self._credential(value, key)
            # A patch need not say that the nested object which it changes is a Secret.
            case "data" if isinstance(value, dict) and not top and "kind" not in fields:
                return self._hide(value, key)
            # A container's termination message is taken from its log.
            case "message" if "exitCode" in fields:
                return self._hide(value, key)
            case "message" if isinstance(value, str):
                self._count(len(value[:_LONGEST_SEARCHED]) // _CHARACTERS_PER_VALUE)
                return self._messages.message(value, about=str(fields.get("field", "")))
        return self._walk(value, key)

    def _credential(self, value: Json, key: str) -> Json:
        """Under a credential's name, keep only what refers to one: a volume's `secret: {secretName: db}`."""
        if isinstance(value, bool):
            return value
        if isinstance(value, list):
            self._count(len(value))
            return [self._credential(entry, f"{key[:LONGEST_NAME]}[{index}]") for index, entry in enumerate(value)]
        if not isinstance(value, dict):
            return self._hide(value, key)
        self._count(len(value))
        shown = {}
        for name, part in value.items():
            selects_key = name == "key" and ("name" in value or "path" in value)
            if selects_key or name in _SHOWN_IN_CREDENTIAL or is_reference_name(name):
                shown[shown_key(name)] = self._walk(part, name)
            elif rule_for(name) in ("env", "hide", "data"):
                # The keys in there are the user's own, so one such as key-file does not mark a reference.
                shown[shown_key(name)] = self._hide(part, name)
            else:
                shown[shown_key(name)] = self._credential(part, name)
        return shown

    def _has_only_harmless_values(self, true_values: Json) -> bool:
        """A rule in the config file can move any field's value into kubeshim's annotation."""
        if not isinstance(true_values, str) or len(true_values) > _LONGEST_SEARCHED:
            return False
        self._count(len(true_values) // _CHARACTERS_PER_VALUE)
        records = parse_limited(true_values)
        if not isinstance(records, dict):
            return False
        moved = [
            skeleton(read_path(path) or (path,), dig(record, part))
            for path, record in records.items()
            for part in ("hidden", "values")
        ]
        return bool(self._walk(moved, "") == moved)

    def _operation(self, fields: Object, top: bool) -> Object:
        shown = {}
        for key, value in fields.items():
            if key in _SHOWN_IN_OPERATION:
                shown[key] = self._walk(value, key)
            elif key == "value" and top and (path := path_of(fields["path"])) is not None:
                shown[key] = self._at(path, value)
            else:
                # An operation that lies inside an object is meant for some other one, which may be a Secret.
                shown[shown_key(key)] = self._hide(value, fields["path"])
        return shown

    def _in_secret(self, key: str, value: Json, with_size: bool) -> Json:
        """Redact a field of a Secret or a ConfigMap, or of a list or a Table of them."""
        if key in _SECRET_HOLDERS and isinstance(value, list):
            self._count(len(value))
            return [self._in_secret(key, entry, with_size) for entry in value]
        if key in _SECRET_HOLDERS and isinstance(value, dict):
            return self._object(value, secret=True)
        if key == "metadata" and isinstance(value, dict):
            if "annotations" not in value:
                return self._object(value)
            # Tools keep copies of the data in annotations, each under a name of its own.
            return self._object(value | {"annotations": None}) | {"annotations": self._hide(value["annotations"], key)}
        if key in _SHOWN_IN_SECRET:
            return self._walk(value, key)
        return self._hide(value, key, with_size)

    def _variable(self, entry: Json, index: int) -> Json:
        if not isinstance(entry, dict):
            return self._hide(entry, f"env[{index}]")
        self._count(1 + len(entry))
        name = str(entry.get("name"))
        shown = {}
        for key, value in entry.items():
            if key in _SHOWN_IN_ENV:
                shown[key] = self._walk(value, key)
            else:
                shown[shown_key(key)] = self._hide(value, name)
        return shown

    def _hide(self, value: Json, key: str, with_size: bool = False) -> Json:
        """Put placeholders for the values. Keys, nulls and types stay, since they are what a request gets wrong."""
        self._count(1)
        key = key[:LONGEST_NAME]
        if isinstance(value, dict):
            # In YAML, `{password:hunter2}` is a key.
            return {
                re.sub("(?s)[:=].+", f":{REDACTED}", shown_key(name)): self._hide(part, name, with_size)
                for name, part in value.items()
            }
        if isinstance(value, list):
            return [self._hide(entry, f"{key}[{index}]", with_size) for index, entry in enumerate(value)]
        if value is None or value == "":
            return value
        if not isinstance(value, bool):
            self._messages.seek(str(value))
        return placeholder(value, self._location, key, with_size)


def _may_hold_secret(text: str) -> bool:
    return holds_manifest(text) or credential_start(text) is not None


_may_hold_secret_cached = lru_cache(maxsize=4096)(_may_hold_secret)


def _is_pair(entry: Json) -> bool:
    """A `value` that stands alone counts too: the skeleton for a path to a pair's value has no name."""
    return type(entry) is dict and "value" in entry and ("name" in entry or len(entry) == 1)


def _name_of_pair(pair: Object) -> str:
    return str(pair.get("name", pair.get("key")))


def _is_one_word(value: Json) -> bool:
    """Such as the label `env: prod`, which is no variable."""
    return not isinstance(value, dict) and bool(re.fullmatch(r"[\w.-]*", str(value)))


def _names_credential(fields: Object) -> bool:
    return any(isinstance(name, str) and is_credential_name(name) for name in (fields.get("name"), fields.get("key")))


def _is_secret(fields: Object) -> bool:
    is_reference = "name" in fields and "data" not in fields
    return str(fields["kind"]).lower() in ("secret", "secretlist", "configmap", "configmaplist") and not is_reference
