import pytest

from kubeshim.lab.api import JSON_PATCH, MERGE, at
from kubeshim.lab.waiting import wait_for


def test_a_dropped_key_is_logged_and_the_pod_is_stored_as_it_would_be(cluster, shim, direct, client, ns):
    def script(k8s, name):
        spec = {"host_ipc": True, "containers": [{"name": "app", "image": "app:1"}]}
        k8s.client.CoreV1Api().create_namespaced_pod(ns, {"metadata": {"name": name}, "spec": spec})

    client("32.0.1").run(cluster, script, "direct")
    client("32.0.1").run(shim, script, "shimmed")
    assert direct.get(at(ns, "pods/direct"))["spec"] == direct.get(at(ns, "pods/shimmed"))["spec"]
    wait_for(lambda: "the server drops spec.host_ipc: the field is hostIPC" in shim.log)


@pytest.mark.parametrize(
    ("method", "body", "label", "field"),
    [
        ("PATCH", {"spec": {"min_ready_seconds": 5}}, MERGE, ("spec", "min_ready_seconds")),
        (
            "PATCH",
            [{"op": "add", "path": "/spec/min_ready_seconds", "value": 5}],
            JSON_PATCH,
            ("spec", "min_ready_seconds"),
        ),
        (
            "PATCH",
            [{"op": "add", "path": "/spec/template/spec/containers/1/securityContext", "value": {"run_as_user": 1}}],
            JSON_PATCH,
            ("spec", "template", "spec", "containers", 1, "securityContext", "run_as_user"),
        ),
        ("DELETE", {"propagation_policy": "Orphan"}, "application/json", ("propagation_policy",)),
    ],
)
def test_it_is_reported_and_nothing_changes(trace, deployment, method, body, label, field):
    traced = trace(method, deployment, body, label)
    assert (traced.code, traced.sent) == (200, [traced.request])
    assert [(note.repair, note.outcome, note.field) for note in traced.notes] == [("snake-case", "reported", field)]


def test_only_the_metadata_of_a_custom_object_is_judged(trace, widget):
    patch = {"metadata": {"owner_references": []}, "spec": {"node_name": "n"}}
    assert [note.field for note in trace("PATCH", widget(), patch, MERGE).notes] == [("metadata", "owner_references")]


def test_free_keys_and_nulls_are_not_reported(trace, config_map):
    patch = {"metadata": {"labels": {"generate_name": "a"}}, "data": {"api_version": "1"}, "binary_data": None}
    assert trace("PATCH", config_map, patch, MERGE).untouched
