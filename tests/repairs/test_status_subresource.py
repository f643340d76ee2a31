"""The oracle is a twin CRD that has the real subresource."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.lab.waiting import wait_for

GROUP = "status.test"
VERSION = f"{GROUP}/v1"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
PHASE = {"type": "object", "properties": {"phase": {"type": "string"}}}
RUNNING = {"phase": "running", "items": [1, 2]}
GONE = object()

KINDS = {
    "Plain": {},
    "Twin": {"status": True},
    "Wide": {"scope": "Cluster"},
    "Widetwin": {"scope": "Cluster", "status": True},
    "Typed": {"schema": {"type": "object", "properties": {"spec": FREE, "status": PHASE}}},
    "Typedtwin": {"schema": {"type": "object", "properties": {"spec": FREE, "status": PHASE}}, "status": True},
    "Pruning": {"schema": {"type": "object", "properties": {"spec": FREE}}},
    "Early": {},
    "Late": {},
}


@pytest.fixture(scope="module", autouse=True)
def crds(direct):
    with ThreadPoolExecutor(len(KINDS)) as pool:
        list(pool.map(lambda kind: direct.install_crd(kind, GROUP, **KINDS[kind]), KINDS))


@pytest.fixture
def make(direct, ns):
    def create(kind, name=None, status=RUNNING):
        plural, is_wide = f"{kind.lower()}s", "scope" in KINDS[kind]
        collection = f"/apis/{VERSION}/{plural}" if is_wide else at(ns, plural, VERSION)
        body = {"apiVersion": VERSION, "kind": kind, "metadata": {"name": name or ns}, "spec": {"count": 1}}
        created = direct.create(collection, body | ({"status": status} if status else {}))
        path = f"{collection}/{name or ns}"
        if status and "status" in KINDS[kind]:
            direct.replace(f"{path}/status", created | {"status": status})
        return path

    return create


def edited(document, **changes):
    return {key: value for key, value in (document | changes).items() if value is not GONE}


def put(query="", metadata=None, **changes):
    def call(live):
        return "PUT", query, edited(live, metadata=edited(live["metadata"], **metadata or {}), **changes), JSON

    return call


def patch(body, query=""):
    return lambda live: ("PATCH", query, body, JSON_PATCH if isinstance(body, list) else MERGE)


def current(live):
    return {"resourceVersion": live["metadata"]["resourceVersion"]}


DONE = {"phase": "done"}
CALLS = {
    "get": lambda live: ("GET", "", None, None),
    "put": put(status=DONE),
    "put ignores the rest": put(status=DONE, spec={"count": 9}, extra=1, metadata={"labels": {"a": "b"}}),
    "put without spec": put(status=DONE, spec=GONE),
    "put without status": put(status=GONE),
    "put null": put(status=None),
    "put unchanged": put(),
    "put dry run": put("?dryRun=All", status=DONE),
    "put stale": put(status=DONE, metadata={"resourceVersion": "1"}),
    "put without version": put(status=DONE, metadata={"resourceVersion": GONE}),
    "put other uid": put(status=DONE, metadata={"uid": "1"}),
    "put without uid": put(status=DONE, metadata={"uid": GONE}),
    "put other name": put(status=DONE, metadata={"name": "other"}),
    "put without name": put(status=DONE, metadata={"name": GONE}),
    "put without kind": put(status=DONE, kind=GONE),
    "put other kind": put(status=DONE, kind="Other"),
    "put other version": put(status=DONE, apiVersion=f"{GROUP}/v2"),
    "put yaml": lambda live: ("PUT", "", yaml.safe_dump(live | {"status": DONE}).encode(), "application/yaml"),
    "put text": lambda live: ("PUT", "", live | {"status": DONE}, "text/plain"),
    "merge": patch({"status": DONE}),
    "merge ignores the rest": patch({"status": DONE, "spec": None, "metadata": {"finalizers": ["a.test/a"]}}),
    "merge without status": patch({"spec": {"count": 9}}),
    "merge null": patch({"status": None}),
    "merge removes a key": patch({"status": {"phase": None, "new": {"a": None, "b": "<é>"}}}),
    "merge nulls in a list": patch({"status": {"items": [{"a": None, "b": [{"c": None}]}, None]}}),
    "merge wrong type": patch({"status": {"phase": 5}}),
    "merge dry run": patch({"status": DONE}, "?dryRun=All"),
    "merge stale": patch({"status": DONE, "metadata": {"resourceVersion": "1"}}),
    "merge current": lambda live: patch({"status": DONE, "metadata": current(live)})(live),
    "merge null version": patch({"status": DONE, "metadata": {"resourceVersion": None}}),
    "merge null kind": patch({"status": DONE, "kind": None}),
    "merge other uid": patch({"status": DONE, "metadata": {"uid": "1"}}),
    "merge other name": patch({"status": DONE, "metadata": {"name": "other"}}),
    "merge broken": patch(b"{"),
    "json": patch([{"op": "add", "path": "/status/items/-", "value": 3}]),
    "json whole": patch([{"op": "add", "path": "/status", "value": DONE}]),
    "json remove": patch([{"op": "remove", "path": "/status"}]),
    "json move": patch([{"op": "move", "from": "/spec", "path": "/status"}]),
    "json tilde": patch([{"op": "add", "path": "/status/a~b", "value": 1}]),
    "json empty": patch([]),
    "json test": patch(
        [{"op": "test", "path": "/spec/count", "value": 1}, {"op": "add", "path": "/status", "value": {}}]
    ),
    "json false test": patch([{"op": "test", "path": "/metadata/uid", "value": "1"}]),
    "json stale": patch([{"op": "replace", "path": "/metadata/resourceVersion", "value": "1"}]),
}
SOME = ["get", "put", "put other uid", "merge", "merge removes a key", "merge wrong type", "json", "json remove"]


def comparable(document):
    if document["kind"] == "Status":
        return document["reason"]
    set_by_server = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
    return edited(document, kind=GONE, metadata=edited(document["metadata"], **dict.fromkeys(set_by_server, GONE)))


@pytest.mark.parametrize(
    ("kinds", "status", "calls"),
    [
        (("Plain", "Twin"), RUNNING, CALLS),
        (("Plain", "Twin"), None, CALLS),
        (("Wide", "Widetwin"), RUNNING, SOME),
        (("Typed", "Typedtwin"), RUNNING, SOME),
    ],
    ids=["namespaced", "no status yet", "cluster-scoped", "with a schema"],
)
def test_each_call_does_what_it_does_to_the_twin(shim, direct, make, ns, kinds, status, calls):
    def outcome(api, kind, call):
        path = make(kind, f"{ns}-{call.replace(' ', '-')}", status)
        method, query, body, content_type = CALLS[call](direct.get(path))
        answer = api.request(method, f"{path}/status{query}", body, content_type)
        return answer.code, comparable(answer.json), comparable(direct.get(path))

    emulated = {call: outcome(shim, kinds[0], call) for call in calls}
    assert emulated == {call: outcome(direct, kinds[1], call) for call in calls}


@pytest.mark.parametrize("release", ["11.0.0", "32.0.1", "37.0.3"])
def test_a_client_reads_replaces_and_patches_the_status(cluster, shim, direct, client, make, ns, release):
    path = make("Plain", "status")

    def script(k8s):
        api, ref = k8s.client.CustomObjectsApi(), (GROUP, "v1", ns, "plains", "status")
        read = api.get_namespaced_custom_object_status(*ref)
        api.replace_namespaced_custom_object_status(*ref, dict(read, spec={}, status=dict(read["status"], put=1)))
        api.patch_namespaced_custom_object_status(*ref, {"status": DONE})
        api.patch_namespaced_custom_object_status(*ref, [{"op": "remove", "path": "/status/items/0"}])

    assert client(release).fails(cluster, script).status == 404
    client(release).run(shim, script)
    stored = direct.get(path)
    assert (stored["spec"], stored["status"]) == ({"count": 1}, {"phase": "done", "items": [2], "put": 1})


@pytest.mark.parametrize("call", [put, lambda query, status: patch({"status": status}, query)], ids=["put", "patch"])
def test_a_write_keeps_its_verb_and_field_manager(trace, direct, make, call):
    path = make("Plain")
    method, query, body, content_type = call("?fieldManager=me", status=DONE)(direct.get(path))
    traced = trace(method, f"{path}/status{query}", body, content_type)
    assert [request.method for request in traced.sent] == [method, "GET", "GET", method]
    owned = {entry["manager"]: entry["fieldsV1"] for entry in direct.get(path)["metadata"]["managedFields"]}
    assert owned["me"] == {"f:status": {"f:phase": {}}}
    [note] = traced.notes
    assert (note.field, note.before, note.after["phase"]) == (("status",), RUNNING, "done")
    assert f"plains.{GROUP}:\n  subresources:\n    status: {{}}" in note.fix


@pytest.mark.parametrize("content_type", [STRATEGIC, JSON, JSON_PATCH])
@pytest.mark.parametrize("conditions", [None, [{"type": "Ready"}]])
def test_a_patch_that_is_retyped_takes_four_requests_too(trace, direct, make, content_type, conditions):
    path = make("Plain")
    traced = trace("PATCH", f"{path}/status", {"status": DONE | {"conditions": conditions}}, content_type)
    assert [request.path for request in traced.sent] == [f"{path}/status", f"/apis/{VERSION}", path, path]
    stored = direct.get(path)["status"]
    assert (stored["phase"], stored.get("conditions")) == ("done", conditions)


def test_a_patch_that_does_not_apply_is_refused_by_this_repair(trace, make):
    traced = trace("PATCH", f"{make('Plain')}/status", [{"op": "test", "path": "/spec/count", "value": 2}], JSON_PATCH)
    assert (traced.code, traced.outcomes) == (422, [("status-subresource", "refused")])


def test_calls_that_need_no_emulation_are_left_alone(trace, make, config_map, ns):
    assert trace("PATCH", f"{make('Twin')}/status", {"status": DONE}, MERGE).untouched
    assert trace("PATCH", make("Plain", "status"), {"spec": {"count": 2}}, MERGE).untouched
    assert trace("GET", at(ns, "pods/absent/status")).untouched
    for path in (f"{config_map}/status", at(ns, "plains/absent/status", VERSION), at(ns, "others/x/status", VERSION)):
        for method, body in (("GET", b""), ("PATCH", {"status": DONE})):
            traced = trace(method, path, body, MERGE)
            assert (traced.code, traced.notes) == (404, [])


@pytest.mark.parametrize(
    ("status", "content_type", "cause"),
    [
        (DONE, APPLY, "apply"),
        ({"observedGeneration": 1}, MERGE, "observedGeneration"),
        ({"conditions": [{"type": "Ready", "observedGeneration": 1}]}, MERGE, "observedGeneration"),
    ],
)
def test_a_refusal_keeps_the_404_and_shows_the_lines_to_add(shim, direct, make, status, content_type, cause):
    path = make("Plain")
    before, body = direct.get(path), {"apiVersion": VERSION, "kind": "Plain", "status": status}
    answer = shim.request("PATCH", f"{path}/status?fieldManager=me", body, content_type)
    assert (answer.code, answer.json["reason"]) == (404, "NotFound")
    assert answer.json["message"].startswith("kubeshim: ")
    assert cause in answer.json["message"]
    assert "subresources:\n    status: {}" in answer.json["message"]
    assert direct.get(path) == before


def test_a_pruned_status_is_not_reported_as_success(shim, direct, make):
    path = make("Pruning")
    for method, body, content_type in (("PATCH", {}, MERGE), ("PUT", direct.get(path), JSON)):
        answer = shim.request(method, f"{path}/status", body | {"status": DONE}, content_type)
        assert (answer.code, "dropped the status" in answer.json["message"]) == (422, True)


def test_the_caller_needs_rights_on_both_the_subresource_and_the_object(shim, direct, make, user_who_may):
    path = make("Plain")

    def patch_as(**rights):
        return shim.as_user(user_who_may(**rights).token).request("PATCH", f"{path}/status", {"status": DONE}, MERGE)

    for answer in (patch_as(plains_status=["patch"]), patch_as(plains_status=["patch"], plains=["get", "update"])):
        assert (answer.code, answer.json["reason"]) == (403, "Forbidden")
        assert "needs get and patch on plains" in answer.json["message"]
    assert patch_as(plains=["get", "patch"]).code == 403
    assert direct.get(path)["status"] == RUNNING
    assert patch_as(plains_status=["patch"], plains=["get", "patch"]).code == 200


def gain_subresource(direct, path):
    plural = path.split("/")[-2]
    gain = [{"op": "add", "path": "/spec/versions/0/subresources", "value": {"status": {}}}]
    direct.patch(f"{CRDS}/{plural}.{GROUP}", gain, JSON_PATCH)
    wait_for(lambda: direct.request("GET", f"{path}/status").code == 200)


def test_a_subresource_is_used_as_soon_as_the_crd_has_it(trace, direct, make):
    path = make("Early")
    assert trace("PATCH", f"{path}/status", {"status": {"first": 1}}, MERGE).code == 200
    gain_subresource(direct, path)
    assert trace("PATCH", f"{path}/status", {"status": DONE}, MERGE).untouched
    assert direct.get(path)["status"] == RUNNING | DONE | {"first": 1}


def test_a_subresource_gained_during_the_write_does_not_swallow_it(trace, direct, make):
    path = make("Late")

    def interfere(request):
        if request.media_type == JSON_PATCH:
            gain_subresource(direct, path)

    assert trace("PATCH", f"{path}/status", {"status": DONE}, MERGE, before_each=interfere).code == 200
    assert direct.get(path)["status"] == RUNNING | DONE


def test_an_edit_of_the_spec_during_the_write_survives(trace, direct, make):
    path = make("Plain")

    def interfere(request):
        if request.media_type == JSON_PATCH:
            direct.patch(path, {"spec": {"count": 2}})

    stored = trace("PATCH", f"{path}/status", {"status": DONE}, MERGE, before_each=interfere).json
    assert (stored["spec"], stored["status"]) == ({"count": 2}, RUNNING | DONE)


def test_twenty_concurrent_writers_lose_no_update(shim, direct, make):
    path = make("Plain", status={"items": []})

    def write(number):
        shim.patch(f"{path}/status", [{"op": "add", "path": "/status/items/-", "value": number}], JSON_PATCH)
        shim.patch(f"{path}/status", {"status": {f"writer{number}": True}})

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(write, range(20)))
    status = direct.get(path)["status"]
    assert sorted(status.pop("items")) == list(range(20))
    assert status == {f"writer{number}": True for number in range(20)}


def test_a_whole_number_passes_a_test_as_a_float(shim, make):
    test = [{"op": "test", "path": "/spec/count", "value": 1.0}]
    assert [shim.request("PATCH", f"{make(kind)}/status", test, JSON_PATCH).code for kind in ("Plain", "Twin")] == [
        200
    ] * 2
