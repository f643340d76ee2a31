"""kubeshim's annotations restore a view's stand-ins and nothing else. One that is stored in the cluster is data."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.view.true_values import GUARD, checksum
from tests.view.objects import ANNOTATION, GATE, conditions, gates, make_deployment, make_pod, template, workload

GATES = "spec.readinessGates[].conditionType"
CONFIG = """
version: 1
rules:
  - {client: strict/*, resource: dials.lab.test, path: spec.tier, allowed: [Gold, Other], standIn: Other}
  - {client: strict/*, resource: dials.lab.test, path: spec.part.spec.tier, allowed: [Gold, Other], standIn: Other}
"""
either_client = pytest.mark.parametrize("release", ["23.3.0", "37.0.3"])


def forged(path, stand_in, value):
    return {ANNOTATION: json.dumps({path: {"standIn": stand_in, "values": [value]}})}


EVIL_GATE = forged(GATES, "PodScheduled", "evil.example.com/gate")
FORGERIES = [
    EVIL_GATE,
    forged("spec.template." + GATES, "PodScheduled", "evil.example.com/gate"),
    forged("spec.template.spec.containers[].image", "app:1", "evil:1"),
    forged("spec.containers[].image", "app:1", "evil:1"),
    {ANNOTATION: json.dumps({"status.conditions": {"hidden": conditions("Forged")}})},
    {ANNOTATION: "not JSON"},
]


def deployments(ns, tail=""):
    return at(ns, f"deployments{tail}", "apps/v1")


def stored_template(direct, ns, name="x"):
    return direct.get(deployments(ns, f"/{name}"))["spec"]["template"]


@pytest.fixture(scope="module")
def configured(serve_for_module, direct, tmp_path_factory):
    direct.install_crd("Dial")
    path = tmp_path_factory.mktemp("config") / "kubeshim.yaml"
    path.write_text(CONFIG)
    return serve_for_module("--config", str(path))


def dial(name, **fields):
    return {"apiVersion": "lab.test/v1", "kind": "Dial", "metadata": {"name": name}} | fields


@either_client
@pytest.mark.parametrize("guarded", [False, True])
def test_a_copied_annotation_changes_no_field_that_has_no_stand_in(direct, shim, ns, release, guarded):
    bindings = at(ns, "rolebindings", "rbac.authorization.k8s.io/v1")
    planted = forged("roleRef.name", "view", "cluster-admin")
    if guarded:
        planted[GUARD] = checksum(planted[ANNOTATION])
    binding = {"metadata": {"name": "x", "annotations": planted}, "roleRef": {"kind": "ClusterRole", "name": "view"}}

    answer = shim.as_client(release).request("POST", bindings, binding)

    stored = [(each["roleRef"]["name"], each["metadata"]["annotations"]) for each in direct.get(bindings)["items"]]
    if guarded:
        assert (answer.code, stored) == (422, [])
    else:
        assert stored == [("view", planted)]


@either_client
@pytest.mark.parametrize("gate", [GATE, "PodScheduled"])
def test_a_stored_annotation_survives_every_write_and_steers_none(direct, shim, ns, release, gate):
    api = shim.as_client(release)
    for number, planted in enumerate(FORGERIES):
        path = deployments(ns, f"/x{number}")
        make_deployment(direct, ns, f"x{number}", readinessGates=gates(gate))
        direct.patch(path, {"spec": {"template": {"metadata": {"annotations": planted}}}})
        before = direct.patch(f"{path}/status", {"metadata": {"annotations": planted}})
        view = api.get(path)
        assert view["metadata"]["annotations"] == planted
        manifest = {key: view[key] for key in ("apiVersion", "kind", "spec")}
        manifest["metadata"] = {key: view["metadata"][key] for key in ("name", "annotations")}

        for method, content_type, body in [
            ("PUT", JSON, view),
            ("PATCH", MERGE, manifest),
            ("PATCH", STRATEGIC, manifest),
            ("PATCH", MERGE, {"spec": {"template": {"metadata": {"annotations": planted}}}}),
            ("PATCH", JSON_PATCH, [{"op": "replace", "path": "/spec", "value": view["spec"]}]),
            ("PATCH", APPLY, manifest),
        ]:
            after = api.request(method, f"{path}?fieldManager=m", body, content_type)
            assert after.code == 200, (planted, content_type, after.json)
            after = direct.get(path)
            assert (after["spec"], after["metadata"]["annotations"]) == (before["spec"], planted), content_type


@either_client
def test_an_annotation_is_written_and_removed_like_any_other(direct, shim, ns, release):
    api, path = shim.as_client(release), at(ns, "configmaps/x")
    api.create(at(ns, "configmaps"), {"metadata": {"name": "x", "annotations": EVIL_GATE}})
    assert direct.get(path)["metadata"]["annotations"] == EVIL_GATE

    protobuf = "application/vnd.kubernetes.protobuf"
    api.request("PUT", path, direct.request("GET", path, headers={"Accept": protobuf}).body, protobuf).ok()
    api.patch(path, {"metadata": {"annotations": {ANNOTATION: None}}})
    assert "annotations" not in direct.get(path)["metadata"]


def test_a_script_that_merges_in_planted_annotations_keeps_the_gates(direct, shim, ns):
    old = shim.as_client("23.3.0")
    for name in ("replaced", "patched"):
        make_deployment(direct, ns, name, readinessGates=gates(GATE))
    view = old.get(deployments(ns, "/replaced"))
    view["spec"]["template"]["metadata"]["annotations"] |= EVIL_GATE

    old.replace(deployments(ns, "/replaced"), view)
    old.patch(deployments(ns, "/patched"), {"spec": {"template": {"metadata": {"annotations": EVIL_GATE}}}})

    for name in ("replaced", "patched"):
        assert stored_template(direct, ns, name)["spec"]["readinessGates"] == gates(GATE)
        assert stored_template(direct, ns, name)["metadata"]["annotations"] == EVIL_GATE
    for api in (old, shim):
        assert api.request("POST", deployments(ns), {"metadata": {"name": "y"}, "spec": view["spec"]}).code == 422


@pytest.mark.parametrize("content_type", [JSON, MERGE, STRATEGIC, APPLY])
@pytest.mark.parametrize("live", [[GATE], [GATE, "b.example.com/up"]], ids=["as read", "one gate removed"])
def test_a_script_that_overwrites_all_annotations_with_planted_ones_is_refused(direct, shim, ns, content_type, live):
    make_deployment(direct, ns, readinessGates=gates(*live))
    old = shim.as_client("23.3.0")
    view = old.get(deployments(ns, "/x"))
    del view["metadata"]["managedFields"]
    view["spec"]["template"]["metadata"]["annotations"] = EVIL_GATE
    view["spec"]["template"]["spec"]["readinessGates"] = gates("PodScheduled")

    method = "PUT" if content_type == JSON else "PATCH"
    answer = old.request(method, deployments(ns, "/x?fieldManager=m"), view, content_type)

    assert (answer.code, "has no guard" in answer.json["message"]) == (422, True)
    assert stored_template(direct, ns)["spec"]["readinessGates"] == gates(*live)


def test_a_real_script_that_copies_annotations_from_another_object_keeps_the_gates(direct, shim, client, ns):
    make_deployment(direct, ns, readinessGates=gates(GATE))
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "notes", "annotations": EVIL_GATE}})

    def copy_annotations(k8s):
        apps = k8s.client.AppsV1Api()
        read = apps.read_namespaced_deployment("x", ns)
        notes = k8s.client.CoreV1Api().read_namespaced_config_map("notes", ns)
        read.spec.template.metadata.annotations = notes.metadata.annotations
        apps.replace_namespaced_deployment("x", ns, read)

    assert client("23.3.0").fails(shim, copy_annotations).status == 422
    assert stored_template(direct, ns)["spec"]["readinessGates"] == gates(GATE)


def test_kubectl_restores_an_export_of_the_first_release_over_other_gates(direct, shim, kubectl, ns):
    make_deployment(direct, ns, readinessGates=gates("a.example.com/up", "b.example.com/up"))
    export = json.loads(Path(__file__).with_name("export-0.1.0.json").read_text()) | {"metadata": {"name": "x"}}
    kubectl(shim, "-n", ns, "replace", "-f", "-", input=json.dumps(export))
    assert stored_template(direct, ns)["spec"]["readinessGates"] == gates(GATE, "Ready", "other.example.com/up")
    shim.as_client("23.3.0").replace(deployments(ns, "/x"), export)
    assert stored_template(direct, ns)["spec"]["readinessGates"] == gates(GATE, "Ready", "other.example.com/up")


def test_a_guard_that_a_custom_object_stores_is_data_too(direct, shim, widget_with_forged_guard):
    path, before = widget_with_forged_guard
    for api in (shim, shim.as_client("23.3.0")):
        api.replace(path, api.get(path))
        assert direct.get(path) == before


@pytest.fixture
def widget_with_forged_guard(direct, widget):
    forgery = template(readinessGates=gates("PodScheduled"))
    forgery["metadata"]["annotations"] = {**EVIL_GATE, GUARD: checksum(EVIL_GATE[ANNOTATION])}
    path = widget(spec={"template": forgery})
    return path, direct.get(path)


def test_switched_off_the_repair_reads_no_annotation(direct, serve, shim, ns):
    off = serve("--disable", "unknown-enums")
    spec = workload(readinessGates=gates("PodScheduled"))
    spec["template"]["metadata"]["annotations"] = EVIL_GATE
    off.as_client("23.3.0").create(deployments(ns), {"metadata": {"name": "x"}, "spec": spec})
    assert stored_template(direct, ns)["spec"]["readinessGates"] == gates("PodScheduled")
    assert stored_template(direct, ns)["metadata"]["annotations"] == EVIL_GATE

    make_deployment(direct, ns, "y", readinessGates=gates(GATE))
    export = shim.as_client("23.3.0").get(deployments(ns, "/y"))
    assert GUARD in off.request("PUT", deployments(ns, "/y"), export).json["message"]


JOB = {"template": template(restartPolicy="Never", readinessGates=gates(GATE))}


@pytest.mark.parametrize(
    ("plural", "group_version", "fields"),
    [
        ("pods", "v1", template(readinessGates=gates(GATE))),
        ("podtemplates", "v1", {"template": template(readinessGates=gates(GATE))}),
        ("statefulsets", "apps/v1", {"spec": workload(readinessGates=gates(GATE))}),
        ("daemonsets", "apps/v1", {"spec": workload(readinessGates=gates(GATE))}),
        ("cronjobs", "batch/v1", {"spec": {"schedule": "@daily", "jobTemplate": {"spec": JOB}}}),
    ],
)
def test_the_server_takes_an_export_only_through_kubeshim(direct, shim, kubectl, ns, plural, group_version, fields):
    collection = at(ns, plural, group_version)
    direct.create(collection, {**fields, "metadata": {"name": "x"}})
    export = shim.as_client("23.3.0").get(f"{collection}/x")
    export["metadata"] = {"name": "y", "annotations": export["metadata"].get("annotations")}

    refused = direct.request("POST", collection, export)
    assert refused.code == 422
    assert "write this object through kubeshim" in refused.json["message"]

    kubectl(shim, "-n", ns, "create", "-f", "-", input=json.dumps(export))
    stored = json.dumps(direct.get(f"{collection}/y"))
    assert json.dumps(gates(GATE)) in stored
    assert "kubeshim/" not in stored


@pytest.mark.parametrize("spec", [{"tier": "Tin"}, {"part": {"metadata": {}, "spec": {"tier": "Tin"}}}])
def test_so_it_does_with_a_configured_stand_in(direct, shim, configured, ns, spec):
    dials = at(ns, "dials", "lab.test/v1")
    direct.create(dials, dial("x", spec=spec))
    export = replace(configured, user_agent="strict/1").get(f"{dials}/x")
    export["metadata"] = {"name": "y", "annotations": export["metadata"]["annotations"]}

    assert GUARD in direct.request("POST", dials, export).json["message"]
    assert "no rule gives that field one" in shim.request("POST", dials, export).json["message"]
    configured.create(dials, export)
    assert direct.get(f"{dials}/y")["spec"] == spec


def test_another_client_restores_an_unguarded_export_over_a_configured_stand_in(direct, configured, ns):
    path = at(ns, "dials/x", "lab.test/v1")
    direct.create(at(ns, "dials", "lab.test/v1"), dial("x", spec={"tier": "Lead"}))
    export = {"metadata": {"annotations": forged("spec.tier", "Other", "Tin")}, "spec": {"tier": "Other"}}

    assert replace(configured, user_agent="strict/1").request("PATCH", path, export, MERGE).code == 422
    assert direct.get(path)["spec"] == {"tier": "Lead"}
    configured.patch(path, export)
    assert direct.get(path)["spec"] == {"tier": "Tin"}


def test_an_export_that_only_lacks_hidden_conditions_restores_directly(direct, shim, ns):
    make_pod(direct, ns, gated=())
    export = shim.as_client("23.3.0").get(at(ns, "pods/x"))
    export["metadata"] = {"name": "y", "annotations": export["metadata"]["annotations"]}
    assert direct.request("POST", at(ns, "pods"), export).code == 201


@either_client
@pytest.mark.parametrize("way", ["create", "apply to nothing", "apply", "replace", "merge", "json"])
def test_an_export_made_with_the_first_release_restores(trace, direct, ns, release, way):
    export = json.loads(Path(__file__).with_name("export-0.1.0.json").read_text())
    export["metadata"] = {"name": "x"}
    path = deployments(ns, "/x?fieldManager=m")
    if way not in ("create", "apply to nothing"):
        direct.patch(path, export | {"spec": workload(readinessGates=gates("later.example.com/gate"))}, APPLY)
    request = {
        "create": ("POST", deployments(ns), export),
        "apply to nothing": ("PATCH", path, export, APPLY),
        "apply": ("PATCH", path, export, APPLY),
        "replace": ("PUT", path, export),
        "merge": ("PATCH", path, export, MERGE),
        "json": ("PATCH", path, [{"op": "replace", "path": "/spec", "value": export["spec"]}], JSON_PATCH),
    }[way]

    traced = trace(*request, api=direct.as_client(release))

    assert stored_template(direct, ns)["spec"]["readinessGates"] == gates(GATE, "Ready", "other.example.com/up")
    assert "annotations" not in stored_template(direct, ns)["metadata"]
    assert set(traced.outcomes) == {("unknown-enums", "repaired")}
