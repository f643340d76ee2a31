import pytest

from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, STRATEGIC, at

WHOLE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "data": {"keep": "2"}}


def managers(stored):
    return {(entry["manager"], entry["operation"]) for entry in stored["metadata"]["managedFields"]}


@pytest.mark.parametrize("release", ["11.0.0", "24.2.0", "32.0.1"])
def test_a_forced_whole_object_is_applied_over_its_other_manager(
    cluster, shim, direct, client, config_map, ns, release
):
    def script(k8s):
        k8s.client.CoreV1Api().patch_namespaced_config_map("x", ns, WHOLE, field_manager="me", force=True)

    assert client(release).fails(cluster, script).status == 422
    client(release).run(shim, script)
    stored = direct.get(config_map)
    assert (stored["data"], ("me", "Apply") in managers(stored)) == ({"keep": "2"}, True)


def test_it_creates_a_custom_object_and_one_of_a_removed_version(cluster, shim, direct, client, widget, ns):
    def script(k8s):
        body = {"apiVersion": "lab.test/v1", "kind": "Widget", "metadata": {"name": "new"}, "spec": {"size": 1}}
        k8s.client.CustomObjectsApi().patch_namespaced_custom_object(
            "lab.test", "v1", ns, "widgets", "new", body, field_manager="me", force=True
        )
        body = {"apiVersion": "policy/v1beta1", "kind": "PodDisruptionBudget", "metadata": {"name": "new"}}
        k8s.client.PolicyV1beta1Api().patch_namespaced_pod_disruption_budget(
            "new", ns, dict(body, spec={"minAvailable": 1}), field_manager="me", force=True
        )

    assert client("24.2.0").fails(cluster, script).status == 422
    client("24.2.0").run(shim, script)
    for path in (at(ns, "widgets/new", "lab.test/v1"), at(ns, "poddisruptionbudgets/new", "policy/v1")):
        assert managers(direct.get(path)) == {("me", "Apply")}


@pytest.mark.parametrize("body", [{"data": {"new": "1"}}, [{"op": "add", "path": "/data/new", "value": "1"}]])
def test_force_false_is_dropped(cluster, shim, direct, client, config_map, ns, body):
    def script(k8s):
        k8s.client.CoreV1Api().patch_namespaced_config_map("x", ns, body, force=False)

    assert client("24.2.0").fails(cluster, script).status == 422
    client("24.2.0").run(shim, script)
    assert direct.get(config_map)["data"] == {"keep": "1", "new": "1"}


@pytest.mark.parametrize(
    ("query", "body", "content_type"),
    [
        ("force=true", WHOLE, STRATEGIC),
        ("force=true&fieldManager=me", {"data": {"keep": "2"}}, MERGE),
        ("force=true&fieldManager=me", WHOLE | {"data": {"$patch": "replace"}}, STRATEGIC),
        ("force=true&fieldManager=me", [{"op": "remove", "path": "/data"}], JSON_PATCH),
    ],
)
def test_anything_else_keeps_its_error_and_gains_the_cause(trace, direct, config_map, query, body, content_type):
    traced = trace("PATCH", f"{config_map}?{query}", body, content_type)
    assert (traced.code, traced.outcomes) == (422, [("patch-force", "refused")])
    assert direct.get(config_map)["data"] == {"keep": "1"}


def test_an_apply_is_left_alone(trace, config_map):
    for force, code in (("false", 409), ("true", 200)):
        traced = trace("PATCH", f"{config_map}?fieldManager=me&force={force}", WHOLE, APPLY)
        assert (traced.code, traced.untouched) == (code, True)
