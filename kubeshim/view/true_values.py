"""The annotation that holds what a view hid or replaced. It travels with a copy, and never reaches the server.

It stands on the metadata nearest to the field, and its value is a JSON object whose keys are paths from there:

    {"status.conditions": {"hidden": [{"type": "example.com/ready", "status": "True"}]},
     "spec.readinessGates[].conditionType": {"standIn": "PodScheduled", "values": ["example.com/ready"]}}

Where the stand-ins are in entries that have names, "entries" lists those, so that a change of order does no harm.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct, ValidationError, convert

from kubeshim.api.documents import FieldPath, Json, Object, dig, encode, parse, take_annotation
from kubeshim.config.rules import read_path, spell_path
from kubeshim.view.patterns import pattern_of

ANNOTATION = "kubeshim/true-values"

_AS_TEXT = re.compile(rb"kubeshim(/|\\/|~1)true-values")
_PROTOBUF_PREFIX = b"k8s\0"
# A map's key stands between its length and the tag of its value.
_AS_PROTOBUF_KEY = b"%c%s\x12" % (len(ANNOTATION), ANNOTATION.encode())
_NAMING_FIELDS = ("name", "key", "type")
_spell_path = lru_cache(maxsize=1024)(spell_path)


class StandIns(Struct, rename="camel"):
    stand_in: str
    values: list[Json]
    entries: list[str] = []


class Ledger:
    """Collects the changes made to one object, and then writes them into its annotations."""

    def __init__(self, view: Object) -> None:
        self._view = view
        self._scopes: dict[FieldPath, tuple[Object, Object]] = {}

    def hid(self, path: FieldPath, values: list[Json]) -> None:
        self._record(path)[0].setdefault("hidden", []).extend(values)

    def stood_in(self, path: FieldPath, stand_in: str, value: Json) -> None:
        record, scope, relative = self._record(path)
        values = record.setdefault("values", [])
        if (name := entry_name(scope, relative)) or "entries" in record:
            record.setdefault("entries", [""] * len(values)).append(name)
        values.append(value)
        record["standIn"] = stand_in

    def annotate(self) -> None:
        for scope, records in self._scopes.values():
            metadata = scope.setdefault("metadata", {})
            metadata["annotations"] = {**(metadata.get("annotations") or {}), ANNOTATION: encode(records).decode()}

    def _record(self, path: FieldPath) -> tuple[Object, Object, FieldPath]:
        scope, depth, here = self._view, 0, self._view
        for number, step in enumerate(path[:-1], 1):
            here = here[step]  # type: ignore[index]
            if type(here) is dict and type(here.get("metadata")) is dict:
                scope, depth = here, number
        records = self._scopes.setdefault(path[:depth], (scope, {}))[1]
        return records.setdefault(_spell_path(pattern_of(path[depth:])), {}), scope, path[depth:]


def mentions_annotation(body: bytes) -> bool:
    return _AS_PROTOBUF_KEY in body if body.startswith(_PROTOBUF_PREFIX) else bool(_AS_TEXT.search(body))


def take_stand_ins(scope: Object) -> Iterator[tuple[tuple[str, ...], StandIns]]:
    """Remove the annotation from this object or template, and yield what it says of stand-ins."""
    value = take_annotation(scope, ANNOTATION)
    records = None if value is None else parse(str(value))
    for text, record in records.items() if isinstance(records, dict) else ():
        try:
            stand_ins = convert(record, StandIns)
        except ValidationError:
            continue
        if pattern := read_path(text):
            yield pattern, stand_ins


def put_back(scope: Object, sites: list[FieldPath], truth: StandIns) -> bool:
    """Give each stand-in its true value. If it is unclear which is whose, change nothing and return False."""
    values = defaultdict(list)
    for name, value in zip(truth.entries or [""] * len(truth.values), truth.values, strict=False):
        values[name].append(value)
    names = [entry_name(scope, site) for site in sites]
    if any(len(values[name]) != count for name, count in Counter(names).items()):
        return False
    for site, name in zip(sites, names, strict=True):
        dig(scope, *site[:-1])[site[-1]] = values[name].pop(0)
    return True


def entry_name(document: Json, path: FieldPath) -> str:
    """Name the list entries that a path goes through."""
    names = []
    for step, following in pairwise(path):
        document = document[step]
        if type(step) is int and type(document) is dict:
            names += [str(document[key]) for key in _NAMING_FIELDS if key in document and key != following][:1]
    return "/".join(names)
