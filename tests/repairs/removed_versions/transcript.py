"""One script of calls for any removed kind, played against any server, with what came back."""

import json
from contextlib import closing

from kubeshim.api.documents import dig
from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC
from kubeshim.lab.waiting import wait_for
from tests.repairs.removed_versions.samples import NAMESPACED, collection

# A controller inside the apiserver writes the status of these, and would race with the script.
SETTLES = {
    "CustomResourceDefinition": ("Established", "True"),
    "APIService": ("Available", "True"),
    "FlowSchema": ("Dangling", "False"),
}
SERVER_SET = {"uid", "resourceVersion", "selfLink", "managedFields"}
TIMES = {"creationTimestamp", "deletionTimestamp", "lastTransitionTime", "lastUpdateTime"}


class Transcript:
    """`steps` maps the name of each call to its answer. `reader`, if given, reads back through the successor."""

    def __init__(self, api, reader, row, ns, applies=True, patches=True):
        self.api, self.reader, self.row, self.ns = api, reader, row, ns
        self.applies, self.patches = applies, patches
        self.collection = collection(row, ns)
        self.steps = {}
        self.warnings = {}

    def play(self, samples):
        reader = self.reader or self.api
        with closing(self.api.connect()) as self._connection, closing(reader.connect()) as self._reading:
            for number, sample in enumerate(samples):
                self._begin(number, sample)
                if self.row.kind.endswith("Review"):
                    self._call("review", "POST", self.collection, self._object(sample.fields, named=False))
                else:
                    self._write(sample)
                    if number == 0:
                        self._replace(sample)
                        self._use_subresources(sample)
                        self._read()
                    self._delete(sample, thoroughly=number == 0)
        return self

    def create(self, number, sample):
        """Create the sample and no more, and return its name."""
        with closing(self.api.connect()) as self._connection:
            self._begin(number, sample)
            self.api.create(self.collection, self._object(sample.fields))
            self._settle()
        return self._name

    def _begin(self, number, sample):
        self._own_name = f"{self.ns}-{number}"
        self._name = self._filled(sample.name)
        self._path = f"{self.collection}/{self._name}"

    def _write(self, sample):
        body = self._object(sample.fields)
        if sample.invalid:
            self._call("invalid create", "POST", self.collection, self._object(sample.invalid))
        self._call("create", "POST", self.collection, body)
        self._settle()
        self._read_back("create")
        for number, patch in enumerate(sample.patches if self.patches else ()):
            for content_type in (JSON_PATCH,) if isinstance(patch, list) else (STRATEGIC, MERGE):
                self._call(f"patch {number} {content_type}", "PATCH", self._path, patch, content_type)
            self._read_back(f"patch {number}")

    def _replace(self, sample):
        body = self._object(sample.fields)
        self._call("second create", "POST", self.collection, body)

        def annotated(read):
            return read | {"metadata": read["metadata"] | {"annotations": {"edited": "yes"}}}

        def manifest(read):
            return body | {"metadata": body["metadata"] | {"resourceVersion": read["metadata"]["resourceVersion"]}}

        self._call("stale replace", "PUT", self._path, self._read_and_replace("replace", annotated))
        self._read_and_replace("replace from the manifest", manifest)
        self._read_back("replace")

    def _read_and_replace(self, step, edit):
        """Return what was sent. Like any script, try again where a controller got in between."""
        while True:
            body = edit(self._call(f"get to {step}", "GET", self._path))
            if self._call(step, "PUT", self._path, body).get("code") != 409 or self.row.kind not in SETTLES:
                return body

    def _use_subresources(self, sample):
        if sample.status:
            read = self._call("get status", "GET", f"{self._path}/status")
            read["status"] = read.get("status", {}) | sample.status
            self._call("replace status", "PUT", f"{self._path}/status", read)
            self._call("patch status", "PATCH", f"{self._path}/status", {"status": sample.status}, MERGE)
            self._read_back("status")
        if self.row.kind == "CertificateSigningRequest":
            read = self._send("GET", self._path)[1] | {"status": {"conditions": [{"type": "Approved"}]}}
            self._call("approve", "PUT", f"{self._path}/approval", read)
            self._read_back("approve")

    def _scale(self):
        scale = self._call("get scale", "GET", f"{self._path}/scale")
        self._call("replace scale", "PUT", f"{self._path}/scale", scale | {"spec": {"replicas": 4}})
        self._call("patch scale", "PATCH", f"{self._path}/scale", {"spec": {"replicas": 5}}, STRATEGIC)
        test = {"op": "test", "path": "/status/targetSelector", "value": scale["status"]["targetSelector"]}
        operations = [test, {"op": "replace", "path": "/spec/replicas", "value": 6}]
        self._call("JSON patch scale", "PATCH", f"{self._path}/scale", operations, JSON_PATCH)

    def _read(self):
        if self.patches:
            self._call("label", "PATCH", self._path, {"metadata": {"labels": {"of": self._own_name}}}, MERGE)
            test = [{"op": "test", "path": "/apiVersion", "value": self.row.api_version}]
            self._call("test the version", "PATCH", self._path, test, JSON_PATCH)
        self._call("list", "GET", f"{self.collection}?labelSelector=of%3D{self._own_name}")
        by_name = f"{self.collection}?fieldSelector=metadata.name%3D{self._name}"
        self._call("list by field", "GET", by_name)
        with self.api.stream(f"{by_name}&watch=1") as events:
            # A watch may start from a cache that has yet to see the label.
            objects = (json.loads(line)["object"] for line in events)
            labelled = (each for each in objects if not self.patches or dig(each, "metadata", "labels", "of"))
            self._record("watch", events.status, next(labelled))
        self._call("get a missing one", "GET", f"{self._path}x")

    def _delete(self, sample, thoroughly):
        if self.row.kind in ("Deployment", "ReplicaSet", "StatefulSet"):
            self._scale()
        if thoroughly:
            options = {"apiVersion": self.row.api_version, "kind": "DeleteOptions", "propagationPolicy": "Background"}
            self._call("delete in the background", "DELETE", self._path, options)
            wait_for(lambda: self._send("GET", self._path)[0].status == 404, "the deletion")
            body = self._object(sample.fields)
            if self.applies:
                for step in ("apply to create", "apply again"):
                    self._call(step, "PATCH", f"{self._path}?fieldManager=script", body, APPLY)
                    self._settle()
            else:
                self._call("create again", "POST", self.collection, body)
            self._read_back("apply")
            self._call("delete collection", "DELETE", f"{self.collection}?fieldSelector=metadata.name%3D{self._name}")
        else:
            self._call("delete", "DELETE", self._path)
        if self.row.kind not in SETTLES:
            self._read_back("delete")

    def _object(self, fields, named=True):
        metadata = {"name": self._name, **fields.get("metadata", {})} if named else {}
        if self.row.kind in NAMESPACED:
            metadata["namespace"] = self.ns
        return {"apiVersion": self.row.api_version, "kind": self.row.kind, **self._filled(fields), "metadata": metadata}

    def _filled(self, value):
        return json.loads(json.dumps(value).replace("{name}", self._own_name).replace("{ns}", self.ns))

    def _settle(self):
        def settled():
            conditions = self._send("GET", self._path)[1].get("status", {}).get("conditions") or ()
            return any((each["type"], each["status"]) == SETTLES[self.row.kind] for each in conditions)

        if self.row.kind in SETTLES:
            wait_for(settled, f"the status of {self._name}")

    def _read_back(self, step):
        if self.reader:
            path = f"{collection(self.row, self.ns, self.row.successor)}/{self._name}"
            response = self.reader.send(self._reading, "GET", path)
            self._record(f"stored after {step}", response.status, json.loads(response.read()))

    def _call(self, step, *request):
        response, document = self._send(*request)
        self._record(step, response.status, document)
        self.warnings[step] = response.headers.get_all("Warning") or []
        return document

    def _send(self, method, path, body=None, content_type=JSON):
        response = self.api.send(self._connection, method, path, body, content_type)
        return response, json.loads(response.read())

    def _record(self, step, code, document):
        self.steps[f"{self._own_name.rpartition('-')[2]} {step}"] = {"code": code, "body": comparable(document)}


def comparable(value, parent=None):
    """Leave out server-set metadata, and nulls, which Go writes for some absent fields."""
    if isinstance(value, list):
        # Only a beta CRD could be stored with a schema that is not structural.
        return [comparable(entry) for entry in value if dig(entry, "type") != "NonStructuralSchema"]
    if not isinstance(value, dict):
        return value
    # A Status names the deleted object in its details.
    left_out = SERVER_SET if parent in ("metadata", "details") else ()
    kept = {key: each for key, each in value.items() if each is not None and key not in left_out}
    return {key: "a time" if key in TIMES else comparable(each, key) for key, each in kept.items()}


def differences(old, new, path=""):
    """Yield the path and both values of each difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from differences(*pair, f"{path}[]")
    elif old != new:
        yield path, old, new
