"""Client 23.3.0 rejects enum values that a current cluster is full of."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubeshim.api.wildcards import EACH
from kubeshim.config.rules import EnumRule
from kubeshim.config.settings import Scoped, Settings
from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, STRATEGIC, at
from tests.repairs.removed_versions.samples import signing_request
from tests.view.objects import (
    ANNOTATION,
    GATE,
    conditions,
    gates,
    make_deployment,
    make_pod,
    pod_spec,
    template,
    workload,
)

OTHER = "other.example.com/up"
PROTOBUF = "application/vnd.kubernetes.protobuf"
STAND_IN = gates("PodScheduled")
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture
def old(client):
    return client("23.3.0")


@pytest.fixture
def as_old(shim):
    return shim.as_client("23.3.0")


def types_of(entries):
    return [entry["type"] for entry in entries]


def every_read(k8s, api, noun, name, scope):
    api = getattr(k8s.client, api)()
    listing = getattr(api, f"list_{noun}")
    only = {"field_selector": f"metadata.name={name}"}
    return [
        getattr(api, f"read_{noun}")(name, *scope),
        listing(*scope, **only).items[0],
        next(k8s.watch.Watch().stream(listing, *scope, resource_version="0", timeout_seconds=20, **only))["object"],
        getattr(api, f"patch_{noun}")(name, *scope, {"metadata": {"labels": {"seen": "yes"}}}),
    ]


def replace_status(k8s, api, noun, name, scope):
    api = getattr(k8s.client, api)()
    return getattr(api, f"replace_{noun}_status")(name, *scope, getattr(api, f"read_{noun}")(name, *scope))


JOB = {"template": template(restartPolicy="Never")}
ADDRESSES = [{"type": "Overlay", "address": "a"}, {"type": "Hostname", "address": "b"}]


@pytest.mark.parametrize(
    ("api", "noun", "collection", "spec", "field", "entries"),
    [
        ("CoreV1Api", "namespaced_pod", "/api/v1/{}pods", pod_spec(), "conditions", conditions(GATE, "Ready")),
        ("BatchV1Api", "namespaced_job", "/apis/batch/v1/{}jobs", JOB, "conditions", conditions(GATE, "Suspended")),
        ("CoreV1Api", "node", "/api/v1/nodes", {}, "conditions", conditions("KernelDeadlock", "Ready")),
        ("CoreV1Api", "node", "/api/v1/nodes", {}, "addresses", ADDRESSES),
        (
            "CoreV1Api",
            "namespace",
            "/api/v1/namespaces",
            {},
            "conditions",
            conditions(GATE, "NamespaceContentRemaining"),
        ),
        (
            "CoreV1Api",
            "namespaced_persistent_volume_claim",
            "/api/v1/{}persistentvolumeclaims",
            CLAIM,
            "conditions",
            conditions("ModifyingVolume", "Resizing"),
        ),
        (
            "CertificatesV1Api",
            "certificate_signing_request",
            "/apis/certificates.k8s.io/v1/certificatesigningrequests",
            {"request": signing_request("a", "b"), "signerName": "example.com/a", "usages": ["client auth"]},
            "conditions",
            conditions("Queued", "Failed"),
        ),
    ],
)
def test_status_entries_are_hidden_and_come_back(
    cluster, direct, shim, old, ns, api, noun, collection, spec, field, entries
):
    name, scope = f"{ns}-x", [ns] if "{}" in collection else []
    path = f"{collection.format(f'namespaces/{ns}/')}/{name}"
    direct.create(path.rpartition("/")[0], {"metadata": {"name": name}, "spec": spec})
    direct.patch(f"{path}/status", {"status": {field: entries}})
    assert old.fails(cluster, every_read, api, noun, name, scope).type == "ValueError"

    for view in old.run(shim, every_read, api, noun, name, scope):
        assert types_of(view["status"][field]) == types_of(entries[1:])
        record = json.loads(view["metadata"]["annotations"][ANNOTATION])
        assert types_of(record[f"status.{field}"]["hidden"]) == types_of(entries[:1])
    before = direct.get(path)
    old.run(shim, replace_status, api, noun, name, scope)

    assert direct.get(path) == before
    assert types_of(before["status"][field]) == types_of(entries)


GATED = {"readinessGates": gates(GATE, "Ready", OTHER)}
GATED_JOB = {"template": template(restartPolicy="Never", **GATED)}


@pytest.mark.parametrize(
    ("api", "noun", "group_version", "fields"),
    [
        ("CoreV1Api", "pod", "v1", {"spec": pod_spec(**GATED)}),
        ("CoreV1Api", "pod_template", "v1", {"template": template(**GATED)}),
        ("CoreV1Api", "replication_controller", "v1", {"spec": {"template": template(**GATED)}}),
        ("AppsV1Api", "deployment", "apps/v1", {"spec": workload(**GATED)}),
        ("AppsV1Api", "replica_set", "apps/v1", {"spec": workload(**GATED)}),
        ("AppsV1Api", "daemon_set", "apps/v1", {"spec": workload(**GATED)}),
        ("AppsV1Api", "stateful_set", "apps/v1", {"spec": workload(**GATED)}),
        ("BatchV1Api", "job", "batch/v1", {"spec": GATED_JOB}),
        ("BatchV1Api", "cron_job", "batch/v1", {"spec": {"schedule": "@daily", "jobTemplate": {"spec": GATED_JOB}}}),
    ],
)
def test_gates_get_stand_ins_and_come_back(cluster, direct, shim, old, ns, api, noun, group_version, fields):
    collection = at(ns, noun.replace("_", "") + "s", group_version)
    direct.create(collection, {"metadata": {"name": "x"}, **fields})
    assert old.fails(cluster, every_read, api, f"namespaced_{noun}", "x", [ns]).type == "ValueError"

    for view in old.run(shim, every_read, api, f"namespaced_{noun}", "x", [ns]):
        assert json.dumps(gates("PodScheduled", "Ready", "PodScheduled")) in json.dumps(view)
    before = direct.get(f"{collection}/x")

    def write_back(k8s):
        calls = getattr(k8s.client, api)()
        for verb in ("replace", "patch"):
            getattr(calls, f"{verb}_namespaced_{noun}")("x", ns, getattr(calls, f"read_namespaced_{noun}")("x", ns))

    old.run(shim, write_back)
    assert direct.get(f"{collection}/x") == before


@pytest.mark.parametrize(
    ("noun", "spec"),
    [
        ("limit_range", {"limits": [{"type": "example.com/gpu", "max": {"cpu": "1"}}]}),
        (
            "resource_quota",
            {"scopeSelector": {"matchExpressions": [{"scopeName": "VolumeAttributesClass", "operator": "Exists"}]}},
        ),
    ],
)
def test_other_spec_entries_stay_until_the_logged_rule_hides_them(direct, serve, old, ns, tmp_path, noun, spec):
    path = at(ns, noun.replace("_", "") + "s/x")
    before = direct.create(path.removesuffix("/x"), {"metadata": {"name": "x"}, "spec": spec})

    def write_back(k8s):
        api = k8s.client.CoreV1Api()
        getattr(api, f"replace_namespaced_{noun}")("x", ns, getattr(api, f"read_namespaced_{noun}")("x", ns))

    plain = serve()
    assert old.fails(plain, write_back).type == "ValueError"
    rule = next(line for line in plain.log.splitlines() if "- {client" in line)
    config = tmp_path / "kubeshim.yaml"
    config.write_text("\n".join([*re.findall("`(.+?)`", rule), rule[rule.index("- {client") :]]))

    old.run(serve("--config", str(config)), write_back)
    assert direct.get(path) == before


def test_other_clients_get_the_bytes_that_the_server_sent(direct, shim, ns):
    make_pod(direct, ns)
    for api in (shim, shim.as_client("24.2.0")):
        assert api.request("GET", at(ns, "pods/x")).body == direct.request("GET", at(ns, "pods/x")).body


def test_the_view_can_be_switched_off(direct, serve, ns):
    live = make_pod(direct, ns)
    assert serve("--disable", "unknown-enums").as_client("23.3.0").get(at(ns, "pods/x")) == live


def test_a_clone_with_its_annotation_keeps_its_gates_whoever_creates_it(direct, shim, as_old, ns):
    make_pod(direct, ns)
    view = as_old.get(at(ns, "pods/x"))
    for name, api in (("y", as_old), ("z", shim)):
        metadata = {"name": name, "annotations": view["metadata"]["annotations"]}
        api.create(at(ns, "pods"), {"metadata": metadata, "spec": view["spec"]})
        stored = direct.get(at(ns, f"pods/{name}"))
        assert stored["spec"]["readinessGates"] == gates(GATE)
        assert "annotations" not in stored["metadata"]


def test_a_clone_with_fresh_metadata_is_refused(direct, as_old, ns):
    make_pod(direct, ns)
    clone = {"metadata": {"name": "y"}, "spec": as_old.get(at(ns, "pods/x"))["spec"]}

    answer = as_old.request("POST", at(ns, "pods"), clone)

    assert answer.code == 422
    assert answer.json["message"].startswith("kubeshim: spec.readinessGates[].conditionType")
    assert direct.request("GET", at(ns, "pods/y")).code == 404


def test_a_template_copied_into_a_custom_object_is_resolved_or_refused(direct, as_old, ns):
    direct.install_crd("Runner")
    make_deployment(direct, ns, readinessGates=gates(GATE))
    copied = as_old.get(at(ns, "deployments/x", "apps/v1"))["spec"]["template"]
    runners = at(ns, "runners", "lab.test/v1")
    runner = {"apiVersion": "lab.test/v1", "kind": "Runner", "metadata": {"name": "x"}}

    assert as_old.request("POST", runners, {**runner, "spec": {"pod": copied["spec"]}}).code == 422
    as_old.create(runners, {**runner, "spec": {"pods": [copied]}})
    as_old.patch(f"{runners}/x", [{"op": "add", "path": "/spec/pods/-", "value": copied}], JSON_PATCH)
    as_old.patch(f"{runners}/x", {"spec": {"spare": copied}}, MERGE)

    true_template = direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["template"]
    assert direct.get(f"{runners}/x")["spec"] == {"pods": [true_template] * 2, "spare": true_template}


class TestEditsOfAGatedDeployment:
    @pytest.fixture(autouse=True)
    def deployment(self, direct, as_old, ns):
        make_deployment(direct, ns, readinessGates=gates(GATE, OTHER))
        self.path = at(ns, "deployments/x", "apps/v1")
        self.view = as_old.get(self.path)
        self.template = self.view["spec"]["template"]
        self.direct = direct

    def stored_gates(self):
        stored = self.direct.get(self.path)
        assert "kubeshim/" not in json.dumps(stored)
        return [gate["conditionType"] for gate in stored["spec"]["template"]["spec"].get("readinessGates", [])]

    def test_overwritten_annotations_fall_back_on_the_live_object(self, as_old):
        self.template["metadata"]["annotations"] = {"restartedAt": "now"}
        as_old.replace(self.path, self.view)
        assert self.stored_gates() == [GATE, OTHER]

    def test_so_do_annotations_from_a_template_whose_gates_do_not_fit(self, direct, as_old, ns):
        make_deployment(direct, ns, "canary", readinessGates=gates("a.io/1"))
        canary = as_old.get(at(ns, "deployments/canary", "apps/v1"))["spec"]["template"]
        self.template["metadata"]["annotations"] = canary["metadata"]["annotations"]
        as_old.replace(self.path, self.view)
        assert self.stored_gates() == [GATE, OTHER]

    def test_a_rollback_takes_the_gates_of_the_template_that_it_copies(self, direct, as_old, ns):
        make_deployment(direct, ns, "earlier", readinessGates=gates("a.io/1", "a.io/2"))
        earlier = as_old.get(at(ns, "deployments/earlier", "apps/v1"))["spec"]["template"]
        as_old.patch(self.path, [{"op": "replace", "path": "/spec/template", "value": earlier}], JSON_PATCH)
        assert self.stored_gates() == ["a.io/1", "a.io/2"]

    def test_removing_all_is_deliberate(self, as_old):
        del self.template["spec"]["readinessGates"]
        as_old.replace(self.path, self.view)
        assert self.stored_gates() == []

    @pytest.mark.parametrize("keeps_annotation", [True, False])
    def test_removing_one_of_two_is_refused(self, as_old, keeps_annotation):
        self.template["spec"]["readinessGates"].pop()
        if not keeps_annotation:
            del self.template["metadata"]["annotations"]
        assert as_old.request("PUT", self.path, self.view).code == 422
        assert self.stored_gates() == [GATE, OTHER]

    def test_removing_one_by_its_index_is_clear(self, as_old):
        as_old.patch(self.path, [{"op": "remove", "path": "/spec/template/spec/readinessGates/0"}], JSON_PATCH)
        assert self.stored_gates() == [OTHER]

    @pytest.mark.parametrize("content_type", [MERGE, STRATEGIC])
    def test_a_patch_that_repeats_the_stand_ins(self, as_old, content_type):
        patch = {"spec": {"template": {"spec": {"readinessGates": gates("Ready") + STAND_IN * 2}}}}
        as_old.patch(self.path, patch, content_type)
        assert self.stored_gates() == ["Ready", GATE, OTHER]

    def test_a_json_patch_may_lean_on_the_annotations_that_only_the_view_has(self, direct, as_old):
        as_old.patch(
            self.path, [{"op": "add", "path": "/spec/template/metadata/annotations/a", "value": "1"}], JSON_PATCH
        )
        assert direct.get(self.path)["spec"]["template"]["metadata"]["annotations"] == {"a": "1"}

    @pytest.mark.parametrize("keeps_annotation", [True, False])
    def test_apply_stays_an_apply(self, direct, as_old, keeps_annotation):
        if not keeps_annotation:
            del self.template["metadata"]["annotations"]
        body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "x"}, "spec": self.view["spec"]}
        as_old.patch(f"{self.path}?fieldManager=mine", body, APPLY)
        assert self.stored_gates() == [GATE, OTHER]
        managers = direct.get(self.path)["metadata"]["managedFields"]
        assert [entry["operation"] for entry in managers if entry["manager"] == "mine"] == ["Apply"]


class TestWritesOfHiddenConditions:
    @pytest.fixture(autouse=True)
    def pod(self, direct, as_old, ns):
        make_pod(direct, ns)
        self.path = at(ns, "pods/x/status")
        self.view = as_old.get(self.path)
        self.direct = direct

    def stored(self):
        return [(entry["type"], entry["status"]) for entry in self.direct.get(self.path)["status"]["conditions"]]

    def test_an_index_means_what_the_script_saw(self, as_old):
        as_old.patch(
            self.path, [{"op": "replace", "path": "/status/conditions/0/status", "value": "False"}], JSON_PATCH
        )
        assert self.stored() == [(GATE, "True"), ("Ready", "False"), ("DisruptionTarget", "True")]

    @pytest.mark.parametrize(
        ("content_type", "patch"),
        [
            (MERGE, {"status": {"conditions": []}}),
            (MERGE, {"status": None}),
            (STRATEGIC, {"status": {"conditions": None}}),
            (STRATEGIC, {"status": {"conditions": [{"$patch": "replace"}]}}),
            (JSON_PATCH, [{"op": "remove", "path": "/status/conditions"}]),
        ],
    )
    def test_clearing_the_list_clears_only_what_was_shown(self, as_old, content_type, patch):
        as_old.patch(self.path, patch, content_type)
        assert self.stored() == [(GATE, "True"), ("DisruptionTarget", "True")]

    def test_the_scripts_own_entry_replaces_the_hidden_one(self, as_old):
        self.view["status"]["conditions"].append({"type": GATE, "status": "False"})
        as_old.replace(self.path, self.view)
        assert sorted(self.stored()) == [("DisruptionTarget", "True"), ("Ready", "True"), (GATE, "False")]

    def test_a_stale_write_gets_the_servers_conflict(self, direct, as_old):
        live = direct.patch(self.path, {"status": {"reason": "Moved"}})
        answer = as_old.request("PUT", self.path, self.view)
        assert (answer.code, answer.json["reason"], answer.json["details"]["name"]) == (409, "Conflict", "x")
        assert direct.get(self.path) == live

    def test_a_dry_run_stays_one(self, as_old):
        before = self.stored()
        answer = as_old.patch(f"{self.path}?dryRun=All", {"status": {"conditions": []}})
        assert answer["status"]["conditions"] == []
        assert self.stored() == before

    def test_writes_that_do_not_depend_on_the_view_cost_no_look_up(self, as_old, audit, ns):
        with audit.requests() as seen:
            as_old.patch(self.path, {"status": {"conditions": [{"type": GATE, "status": "False"}]}}, STRATEGIC)
            as_old.patch(
                at(ns, "pods/x"), [{"op": "replace", "path": "/spec/containers/0/image", "value": "b"}], JSON_PATCH
            )
            view = as_old.patch(at(ns, "pods/x"), {"metadata": {"labels": {"a": "b"}}})
            as_old.replace(at(ns, "pods/x"), view)
        assert [event["verb"] for event in seen if ns in event["requestURI"]] == ["patch", "patch", "patch", "update"]
        assert (GATE, "False") in self.stored()

    @pytest.mark.parametrize(
        ("rights", "code"),
        [
            ({"pods_status": ["update"]}, 403),
            ({"pods_status": ["update"], "pods": ["get"]}, 200),
            ({"pods_status": ["update", "get"]}, 200),
        ],
    )
    def test_the_look_up_has_only_the_callers_rights(self, as_old, user_who_may, rights, code):
        viewer = as_old.as_user(token=user_who_may(**rights).token)
        before = self.stored()

        answer = viewer.request("PUT", self.path, self.view)

        assert answer.code == code
        assert code == 200 or answer.json["message"].startswith("kubeshim:")
        assert self.stored() == before

    def test_twenty_writers_lose_no_update(self, as_old):
        def append(number):
            entry = {"type": f"w.io/{number}", "status": "True"}
            as_old.patch(self.path, [{"op": "add", "path": "/status/conditions/-", "value": entry}], JSON_PATCH)

        with ThreadPoolExecutor(20) as pool:
            list(pool.map(append, range(20)))
        assert len(set(self.stored())) == 23


def test_protobuf_is_refused_only_if_it_is_unreadable_and_may_hold_the_view(direct, shim, serve, kubectl, ns, tmp_path):
    kubectl(
        shim, "-n", ns, "create", "configmap", "x", f"--from-literal=note=see {ANNOTATION}", "--from-literal=tier=z"
    )
    rule = {"client": "*", "resource": "configmaps", "path": "data.mode", "allowed": ["a", "other"]}
    rules = [rule | {"standIn": "other"}, rule | {"path": "data.tier", "otherwise": "hide"}]
    config = tmp_path / "kubeshim.json"
    config.write_text(json.dumps({"version": 1, "rules": rules}))
    strict = serve("--config", str(config))
    kubectl(strict, "-n", ns, "create", "configmap", "plain", "--from-literal=mode=a")

    path = at(ns, "configmaps/x")
    body = direct.request("GET", path, headers={"Accept": PROTOBUF}).body
    # A field that no release has, as a client newer than kubeshim would write it.
    newer = body + b"\x7a\x00"
    assert [via.request("PUT", path, newer, PROTOBUF).code for via in (strict, shim, direct)] == [415, 200, 200]
    # The client writes another key in place of the one that it cannot see.
    strict.request("PUT", path, body.replace(b"\x04tier\x12", b"\x04size\x12"), PROTOBUF).ok()
    assert direct.get(path)["data"] == {"note": f"see {ANNOTATION}", "size": "z", "tier": "z"}


def test_a_strategic_patch_of_an_unknown_kind_never_carries_the_view(trace, direct, as_old, widget, ns):
    """A custom resource turns it down, but an aggregated API would store it."""
    true_template = make_deployment(direct, ns, readinessGates=gates(GATE))["spec"]["template"]
    copied = as_old.get(at(ns, "deployments/x", "apps/v1"))["spec"]["template"]
    path = widget(spec={"modes": [{"mode": "new"}]})

    traced = trace("PATCH", path, {"spec": {"template": copied}}, STRATEGIC)
    strategic, retried = (request for request in traced.sent if request.body)
    assert strategic.json()["spec"] == {"template": true_template}
    assert b"kubeshim/" not in retried.body
    assert direct.get(path)["spec"]["template"] == true_template

    hiding = Settings(rules=[Scoped(EnumRule(("spec", "modes", EACH, "mode"), frozenset({"old"}), "hide"))])
    traced = trace("PATCH", path, {"spec": {"modes": [{"mode": "old"}]}}, STRATEGIC, settings=hiding)
    assert (traced.code, [request.method for request in traced.sent]) == (415, ["GET"])
