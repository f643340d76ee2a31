"""A cluster filled with the objects in objects/, and kept as it was filled."""

import json
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from kubeshim.api import yaml_files
from kubeshim.api.documents import encode, spell
from kubeshim.api.paths import api_root
from kubeshim.lab.api import MERGE
from kubeshim.repairs.removed_versions.table import REMOVED
from tests.repairs.removed_versions.samples import signing_request

NAMESPACE = "matrix"
LABEL = "matrix.example.com/object"

# In the objects' namespace these would change or refuse the others.
POLICING_KINDS = ("LimitRange", "ResourceQuota")
# Components are not stored, and listing them makes the server dial a scheduler.
NOT_CREATED = ("ComponentStatus",)

FULL_METADATA = {
    "annotations": {"example.com/note": 'a <b> & "é"\n', "example.com/empty": ""},
    "finalizers": ["example.com/keep"],
    "ownerReferences": [
        {"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "1", "controller": True, "blockOwnerDeletion": False}
    ],
}


@dataclass(frozen=True)
class Resource:
    """One version of a kind: served, or translated by kubeshim."""

    api_version: str
    kind: str
    plural: str
    namespace: str | None
    has_status: bool
    translated: bool = False

    def path(self, *tail):
        scope = ["namespaces", self.namespace] if self.namespace else []
        return "/".join([api_root(self.api_version), *scope, self.plural, *tail])


@dataclass
class Item:
    resource: Resource
    case: str
    sample: dict
    stored: dict = None

    @property
    def name(self):
        return self.sample["metadata"]["name"]

    @property
    def path(self):
        return self.resource.path(self.name)


class Stock:
    def __init__(self, cluster):
        self.minor = int(cluster.version.split(".")[1])
        self._api = cluster.api
        self._connection = cluster.api.connect()
        served = list(served_resources(cluster.api.get))
        self._call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        self.items = {}
        for (api_version, kind), cases in _samples(self.minor):
            if resource := next((r for r in served if (r.api_version, r.kind) == (api_version, kind)), None):
                self.items[kind] = [Item(resource, case, sample) for case, sample in cases.items()]
                for item in self.items[kind]:
                    self._create(item)
        if unstocked := {resource.kind for resource in served} - self.items.keys():
            raise AssertionError(f"tests/matrix/objects has no {', '.join(sorted(unstocked))} for 1.{self.minor}")
        self.resources = served + list(self._translated(served))
        self._settle()

    def close(self):
        self._connection.close()

    def undo(self, item):
        """Put the object back as it was stocked, and return the paths at which it had changed."""
        now = self._call("GET", item.path)
        if now == item.stored:
            return []
        changes = list(differences(_content(item.stored), _content(now))) or ["metadata.resourceVersion"]
        wanted = {**item.stored, "metadata": {**item.stored["metadata"]}}
        for path in (item.path, f"{item.path}/status"):
            wanted["metadata"]["resourceVersion"] = now["metadata"]["resourceVersion"]
            now = self._call("PUT", path, wanted, may_fail=True) or now
            if _substance(now) == _substance(item.stored):
                item.stored = now
                return changes
        self._call("PATCH", item.path, {"metadata": {"finalizers": None}}, MERGE)
        self._call("DELETE", f"{item.path}?gracePeriodSeconds=0&propagationPolicy=Background")
        self._create(item)
        return changes

    def _call(self, method, path, body=None, content_type="application/json", may_fail=False):
        # As compact as a controller writes it. The server keeps the bytes of an embedded document.
        body = None if body is None else encode(body)
        try:
            answer = self._api.send(self._connection, method, path, body, content_type)
        except ConnectionError:
            # The server closes a connection that has been idle.
            self._connection.close()
            answer = self._api.send(self._connection, method, path, body, content_type)
        document = json.load(answer)
        if answer.status >= 300 and not may_fail:
            raise AssertionError(f"1.{self.minor}: {method} {path}: {document['message']}")
        return document if answer.status < 300 else None

    def _create(self, item):
        body = dict(item.sample)
        patches = body.pop("$then", {}) | ({"status": {"status": body["status"]}} if "status" in body else {})
        item.stored = self._call("POST", item.resource.path(), body)
        for subresource, patch in patches.items():
            item.stored = self._call("PATCH", f"{item.path}/{subresource}", patch, MERGE)
        # The first update of some kinds stores defaults, whoever makes it.
        item.stored = self._call("PUT", item.path, item.stored, may_fail=True) or item.stored

    def _settle(self):
        """The apiserver's own controllers write to some objects soon after they are created."""
        items = [item for items in self.items.values() for item in items]
        while True:
            time.sleep(0.3)
            before = [item.stored for item in items]
            for item in items:
                item.stored = self._call("GET", item.path)
            if before == [item.stored for item in items]:
                return

    def _translated(self, served):
        versions = {resource.api_version for resource in served}
        for row in REMOVED:
            if versions.intersection(row.successors) and row.life.gone <= self.minor and row.kind in self.items:
                yield replace(self.items[row.kind][0].resource, api_version=row.api_version, translated=True)


def served_resources(get):
    """Yield each version of each built-in kind that can be listed."""
    groups = [group for group in get("/apis")["groups"] if re.fullmatch(r"\w+|.*\.k8s\.io", group["name"])]
    for api_version in ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]:
        entries = {entry["name"]: entry for entry in get(api_root(api_version))["resources"]}
        for plural, entry in entries.items():
            if "list" in entry["verbs"] and entry["kind"] not in NOT_CREATED:
                namespace = "default" if entry["kind"] in POLICING_KINDS else NAMESPACE
                scope = namespace if entry["namespaced"] else None
                yield Resource(api_version, entry["kind"], plural, scope, f"{plural}/status" in entries)


def differences(before, after, path=()):
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from differences(before.get(key), after.get(key), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from differences(old, new, (*path, index))
    elif before != after:
        yield spell(path)


def _content(stored, without=("resourceVersion",)):
    return {**stored, "metadata": {key: value for key, value in stored["metadata"].items() if key not in without}}


def _substance(stored):
    return _content(stored, ("resourceVersion", "generation", "managedFields"))


def _samples(minor):
    # Pods need their PriorityClass and RuntimeClass, so cluster.yaml comes first.
    for path in sorted(Path(__file__).with_name("objects").glob("*.yaml")):
        text = path.read_text("utf-8").replace("$request", signing_request("matrix", "matrix"))
        (document,) = yaml_files.load(text, path.name)
        del document["$parts"]
        for title, cases in _for_release(document, minor).items():
            api_version, kind = title.split()
            yield (api_version, kind), {case: _whole(api_version, kind, case, body) for case, body in cases.items()}


def _whole(api_version, kind, case, body):
    metadata = {"name": case, "labels": {LABEL: case}, **(FULL_METADATA if case == "full" else {})}
    return {**body, "apiVersion": api_version, "kind": kind, "metadata": metadata | body.get("metadata", {})}


def _for_release(value, minor):
    def kept(part):
        return not isinstance(part, dict) or part.get("$since", 0) <= minor

    if isinstance(value, dict):
        return {key: _for_release(part, minor) for key, part in value.items() if key != "$since" and kept(part)}
    return [_for_release(part, minor) for part in value if kept(part)] if isinstance(value, list) else value
