"""The two annotations that a view gains. They travel with a copy of the view, and are taken out of a write.

Both stand on the metadata nearest to the changed field. The object or template that has this metadata is their scope.
ANNOTATION holds what was hidden or replaced, as a JSON object whose keys are paths from the scope:

    {"status.conditions": {"hidden": [{"type": "example.com/ready", "status": "True"}]},
     "spec.readinessGates[].conditionType": {"standIn": "PodScheduled", "values": ["example.com/ready"]}}

Where the stand-ins are in entries that have names, "entries" lists those, so that a change of order does no harm.

GUARD stands beside every stand-in. The server rejects its key, so an export of the view cannot be stored around
kubeshim. Its value is a checksum of ANNOTATION, which shows that the two still belong together.
"""

import re
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from kubeshim.api.documents import FieldPath, Json, Object, dig, encode, take_annotation
from kubeshim.config.rules import read_path, spell_path
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import Pattern, pattern_of

ANNOTATION = "kubeshim/true-values"
# The server's 422 quotes this key, so it says what to do.
GUARD = "kubeshim/stand-ins inside, so write this object through kubeshim to get the true values back"

_EITHER_KEY = re.compile(rb"kubeshim(/|\\/|~1)(true-values|stand-ins)")
_OWN_PATH = ("metadata", "annotations", ANNOTATION)
_NAMING_FIELDS = ("name", "key", "type")
# That of a qualified name. Every stand-in below an entry repeats the entry's name.
_LONGEST_NAME = 317


class Record(Struct, rename="camel", forbid_unknown_fields=True):
    """What the annotation says of one path."""

    hidden: Raw = Raw()
    stand_in: str = ""
    values: list[str] = []
    entries: list[str] = []


_decode_records = Decoder(dict[str, Record]).decode
_decode_one_text = Decoder(tuple[str]).decode


class Annotator:
    """Collects the changes made to one object, and then writes them into its annotations."""

    def __init__(self, view: Object, shape: Shape) -> None:
        self._view = view
        self._shape = shape
        self._records_by_scope: dict[FieldPath, Object] = {}
        self._scopes: dict[FieldPath, Object] = {}
        self._with_stand_ins: set[FieldPath] = set()

    def hid(self, path: FieldPath, values: list[Json]) -> None:
        self._record(self._scope_of(path), path).setdefault("hidden", []).extend(values)

    def stood_in(self, path: FieldPath, stand_in: str, value: Json) -> None:
        at = self._scope_of(path)
        record = self._record(at, path)
        values = record.setdefault("values", [])
        name = entry_name(self._scopes[at], path[len(at) :])
        if name and "entries" not in record:
            record["entries"] = [""] * len(values)
        if "entries" in record:
            record["entries"].append(name)
        values.append(value)
        record["standIn"] = stand_in
        self._with_stand_ins.add(at)

    def annotate(self) -> None:
        guarded = self._with_stand_ins
        if not all(server_checks_keys(self._shape, at) for at in guarded):
            guarded = {*guarded, ()}
            _annotations_of(self._view)[GUARD] = ""
        for at, records in self._records_by_scope.items():
            annotations = _annotations_of(self._scopes[at])
            if ANNOTATION in annotations:
                # The object has a stored annotation of this name. It is hidden like any other field.
                records[spell_path(_OWN_PATH)] = {"hidden": [annotations[ANNOTATION]]}
            annotations[ANNOTATION] = encode(records).decode()
            if at in guarded:
                annotations[GUARD] = checksum(annotations[ANNOTATION])

    def _scope_of(self, path: FieldPath) -> FieldPath:
        scope, depth = self._view, 0
        here: Json = self._view
        for number, step in enumerate(path[:-1], 1):
            here = here[step]
            if type(here) is dict and type(here.get("metadata")) is dict:
                scope, depth = here, number
        self._scopes[path[:depth]] = scope
        return path[:depth]

    def _record(self, at: FieldPath, path: FieldPath) -> Object:
        records = self._records_by_scope.setdefault(at, {})
        record: Object = records.setdefault(_key_for(path[len(at) :]), {})
        return record


@lru_cache(maxsize=1024)
def _key_for(path: FieldPath) -> str:
    return spell_path(pattern_of(path))


def mentions_annotation(body: bytes) -> bool:
    return bool(_EITHER_KEY.search(body))


def annotations_in(scope: Object) -> tuple[str | None, str | None]:
    """Return the values of ANNOTATION and GUARD. A value that is not text, such as a patch's null, counts as absent."""
    return _text_of(scope, ANNOTATION), _text_of(scope, GUARD)


def checksum(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def server_checks_keys(shape: Shape, scope: FieldPath) -> bool:
    """Whether the server would reject GUARD here. It does not look into a custom object's templates, for one."""
    return not scope or shape.at(scope).name.endswith(".PodTemplateSpec")


def read_records(text: str) -> dict[Pattern, Record]:
    """Return nothing for a text that kubeshim cannot have written."""
    try:
        records = _decode_records(text)
    except DecodeError, RecursionError:
        return {}
    by_pattern = {}
    for path, record in records.items():
        pattern = read_path(path)
        if pattern is None or not (record.hidden or record.stand_in):
            return {}
        by_pattern[pattern] = record
    return by_pattern


def remove_annotation(scope: Object, records: dict[Pattern, Record]) -> None:
    """Take out a view's annotation, and give its place back to a stored one that it hid."""
    try:
        (stored,) = _decode_one_text(records.get(_OWN_PATH, Record()).hidden)
    except DecodeError:
        take_annotation(scope, ANNOTATION)
    else:
        scope["metadata"]["annotations"][ANNOTATION] = stored


def entry_name(document: Json, path: FieldPath) -> str:
    """Name the list entries that a path goes through."""
    names = []
    for step, following in pairwise(path):
        document = document[step]
        if type(step) is not int or type(document) is not dict:
            continue
        for key in _NAMING_FIELDS:
            if key != following and isinstance(document.get(key), str | int):
                names.append(str(document[key])[:_LONGEST_NAME])
                break
    return "/".join(names)


def _text_of(scope: Object, name: str) -> str | None:
    value = dig(scope, "metadata", "annotations", name)
    if isinstance(value, str):
        return value
    return None


def _annotations_of(scope: Object) -> Object:
    metadata = scope.setdefault("metadata", {})
    if not isinstance(metadata.get("annotations"), dict):
        metadata["annotations"] = {}
    annotations: Object = metadata["annotations"]
    return annotations
