"""A client that kubeshim has never seen, described only by a config file."""

import json
from dataclasses import replace

import pytest

from kubeshim.lab.api import JSON_PATCH, MERGE, STRATEGIC, at

CONFIG = """
version: 1
repairs:
  - {client: python/23.3.0, resource: pods, disable: [unknown-enums]}
profiles:
  - {client: renamed/*, profile: kubernetes-23.3.0}
patches:
  - {client: strict-java/*, resource: gauges.config.test, lists: replace}
rules:
  - &gauges
    client: strict-java/*
    resource: gauges.config.test
    path: status.conditions[].type
    allowed: [Ready, Failed]
    otherwise: hide
  - {<<: *gauges, path: "spec.modes[]", allowed: [on, off]}
  - {client: strict-java/*, resource: gauges.config.test, path: spec.tier, allowed: [Gold, Other], standIn: Other}
  - {client: strict-java/*, resource: gauges.config.test, path: "spec.parts[].weight", missing: 1}
  - client: renamed/patient
    resource: pods
    path: spec.readinessGates[].conditionType
    allowed: [Ready]
    otherwise: hide
"""
SPEC = {"tier": "Tin", "modes": ["on", "eco", "off"], "parts": [{"name": "a"}, {"name": "b", "weight": 1}], "size": 1}
CONDITIONS = [{"type": name, "status": "True"} for name in ("Warm", "Ready", "Calibrated")]


@pytest.fixture(scope="module")
def configured(serve_for_module, direct, tmp_path_factory):
    direct.install_crd("Gauge", "config.test")
    path = tmp_path_factory.mktemp("config") / "kubeshim.yaml"
    path.write_text(CONFIG)
    return serve_for_module(env={"KUBESHIM_CONFIG": str(path)})


@pytest.fixture
def java(configured):
    return replace(configured, user_agent="strict-java/4.1 (linux)")


@pytest.fixture
def gauge(configured, direct, ns):
    """The path of a stored object."""
    body = {"apiVersion": "config.test/v1", "kind": "Gauge", "metadata": {"name": "x"}}
    direct.create(at(ns, "gauges", "config.test/v1"), {**body, "spec": SPEC, "status": {"conditions": CONDITIONS}})
    return at(ns, "gauges/x", "config.test/v1")


@pytest.fixture
def gated_pod(direct, ns):
    spec = {"containers": [{"name": "a", "image": "a"}], "readinessGates": [{"conditionType": "example.com/lb"}]}
    return direct.create(at(ns, "pods"), {"metadata": {"name": "x"}, "spec": spec})


def test_gets_lists_and_watches_follow_the_rules(java, gauge):
    collection = gauge.removesuffix("/x")
    with java.stream(f"{collection}?watch=true") as events:
        watched = json.loads(events.readline())["object"]
    for view in (java.get(gauge), java.get(collection)["items"][0], watched):
        parts = [{"name": "a", "weight": 1}, {"name": "b", "weight": 1}]
        assert view["spec"] == {"tier": "Other", "modes": ["on", "off"], "parts": parts, "size": 1}
        assert view["status"]["conditions"] == [CONDITIONS[1]]


def test_other_clients_see_the_truth(configured, direct, gauge):
    assert configured.request("GET", gauge).body == direct.request("GET", gauge).body


def test_only_the_edit_is_stored(java, direct, gauge):
    before = direct.get(gauge)
    java.replace(gauge, java.get(gauge))
    assert direct.get(gauge) == before

    view = java.get(gauge)
    view["spec"]["size"] = 2
    view["status"]["conditions"][0]["status"] = "False"
    assert java.replace(gauge, view)["spec"]["tier"] == "Other"
    stored = direct.get(gauge)
    assert stored["spec"] == {**SPEC, "size": 2}
    assert stored["status"]["conditions"] == [CONDITIONS[0], {"type": "Ready", "status": "False"}, CONDITIONS[2]]
    assert "annotations" not in stored["metadata"]


def test_patches_speak_of_the_view(java, direct, gauge):
    java.patch(gauge, [{"op": "replace", "path": "/status/conditions/0/status", "value": "False"}], JSON_PATCH)
    java.patch(gauge, {"spec": {**java.get(gauge)["spec"], "size": 2}}, MERGE)
    stored = direct.get(gauge)
    assert [condition["status"] for condition in stored["status"]["conditions"]] == ["True", "False", "True"]
    assert stored["spec"] == {**SPEC, "size": 2}


def test_a_value_that_the_client_chose_is_stored(java, direct, gauge):
    view = java.get(gauge)
    view["spec"]["tier"], view["spec"]["parts"][0]["weight"] = "Gold", 5
    java.replace(gauge, view)
    assert direct.get(gauge)["spec"] == {
        **SPEC,
        "tier": "Gold",
        "parts": [{"name": "a", "weight": 5}, SPEC["parts"][1]],
    }


def test_a_clone_gets_the_true_value_or_is_refused(java, direct, gauge):
    collection, view = gauge.removesuffix("/x"), java.get(gauge)
    java.create(collection, {**view, "metadata": {"name": "kept", "annotations": view["metadata"]["annotations"]}})
    assert direct.get(f"{collection}/kept")["spec"]["tier"] == "Tin"

    answer = java.request("POST", collection, {**view, "metadata": {"name": "fresh"}})
    assert (answer.code, answer.json["message"][:19]) == (422, "kubeshim: spec.tier")
    assert direct.request("GET", f"{collection}/fresh").code == 404


def test_plain_list_replacement_is_only_for_those_who_chose_it(configured, java, direct, gauge):
    patch = {"spec": {"parts": [{"name": "c"}]}}
    assert configured.request("PATCH", gauge, patch, STRATEGIC).code == 415
    assert direct.get(gauge)["spec"] == SPEC
    java.patch(gauge, patch, STRATEGIC)
    assert direct.get(gauge)["spec"] == {**SPEC, **patch["spec"]}


def gates_read_as(k8s, ns, user_agent):
    api = k8s.client.CoreV1Api()
    api.api_client.user_agent = user_agent or api.api_client.user_agent
    pod = api.read_namespaced_pod("x", ns)
    api.replace_namespaced_pod("x", ns, pod)
    return [gate.condition_type for gate in pod.spec.readiness_gates or ()]


@pytest.mark.parametrize(("user_agent", "seen"), [("renamed/1", ["PodScheduled"]), ("renamed/patient", [])])
def test_a_profile_for_a_user_agent_and_a_rule_over_it(
    configured, shim, client, direct, gated_pod, ns, user_agent, seen
):
    assert client("23.3.0").fails(shim, gates_read_as, ns, user_agent).type == "ValueError"
    assert client("23.3.0").run(configured, gates_read_as, ns, user_agent) == seen
    assert direct.get(at(ns, "pods/x")) == gated_pod


def test_a_repair_is_off_for_one_client_and_resource(configured, shim, direct, gated_pod, ns):
    template = {"metadata": {"name": "x"}, "template": {"spec": gated_pod["spec"]}}
    direct.create(at(ns, "podtemplates"), template)
    assert shim.as_client("23.3.0").get(at(ns, "pods/x")) != gated_pod
    assert configured.as_client("23.3.0").get(at(ns, "pods/x")) == gated_pod
    shown = configured.as_client("23.3.0").get(at(ns, "podtemplates/x"))
    assert shown["template"]["spec"]["readinessGates"] == [{"conditionType": "PodScheduled"}]
