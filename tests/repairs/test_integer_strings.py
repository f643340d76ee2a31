import json

import pytest

from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, STRATEGIC, at


@pytest.mark.parametrize("release", ["11.0.0", "32.0.1"])
def test_integers_become_strings_only_where_the_schema_wants_them(cluster, shim, direct, client, ns, release):
    container = {
        "name": "app",
        "image": "app:1",
        "args": ["--port", 80],
        "env": [{"name": "PORT", "value": 80}],
        "livenessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 7},
    }

    def script(k8s):
        pod = {"metadata": {"name": "x", "labels": {"shard": 0}}, "spec": {"containers": [container]}}
        k8s.client.CoreV1Api().create_namespaced_pod(ns, pod)

    assert client(release).fails(cluster, script).status == 400
    client(release).run(shim, script)
    pod = direct.get(at(ns, "pods/x"))
    [stored] = pod["spec"]["containers"]
    assert (pod["metadata"]["labels"], stored["args"], stored["env"][0]["value"]) == (
        {"shard": "0"},
        ["--port", "80"],
        "80",
    )
    assert container["livenessProbe"].items() <= stored["livenessProbe"].items()


@pytest.mark.parametrize(
    ("patch", "label"),
    [
        ({"metadata": {"annotations": {"a/b": 7}}}, MERGE),
        ({"metadata": {"annotations": {"a/b": 7}}}, STRATEGIC),
        (json.dumps({"metadata": {"annotations": {"a/b": 7}}}), STRATEGIC),
        ([{"op": "add", "path": "/metadata/annotations", "value": {"a/b": 7}}], MERGE),
        (
            [
                {"op": "add", "path": "/metadata/annotations", "value": {}},
                {"op": "add", "path": "/metadata/annotations/a~1b", "value": 7},
            ],
            JSON_PATCH,
        ),
    ],
)
def test_metadata_of_any_kind_in_any_patch(trace, direct, config_map, widget, patch, label):
    for path in (config_map, widget()):
        assert direct.request("PATCH", path, patch, label).code >= 400
        [note] = [note for note in trace("PATCH", path, patch, label).notes if note.repair == "integer-strings"]
        assert (note.field, note.before, note.after) == (("metadata", "annotations", "a/b"), 7, "7")
        assert direct.get(path)["metadata"]["annotations"] == {"a/b": "7"}


def test_a_json_patch_path_leads_through_lists(trace, direct, deployment):
    patch = [
        {"op": "add", "path": "/spec/template/spec/containers/1/args", "value": [1]},
        {"op": "add", "path": "/spec/template/spec/containers/1/args/-", "value": 2},
        {"op": "replace", "path": "/spec/replicas", "value": 3},
    ]
    assert trace("PATCH", deployment, patch, JSON_PATCH).code == 200
    spec = direct.get(deployment)["spec"]
    assert (spec["template"]["spec"]["containers"][1]["args"], spec["replicas"]) == (["1", "2"], 3)


def test_apply_is_mended_before_it_is_sent(trace, direct, config_map):
    body, url = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"n": 2**70}}, f"{config_map}?fieldManager=me"
    assert direct.request("PATCH", url, body, APPLY).code == 500
    assert len(trace("PATCH", url, body, APPLY).sent) == 1
    assert direct.get(config_map)["data"]["n"] == str(2**70)


def test_the_rest_of_a_custom_object_keeps_its_integers(trace, direct, widget):
    path = widget(spec={"metadata": {"labels": {"n": 1}}})
    live = direct.get(path)
    live["metadata"]["labels"] = {"n": 1}
    stored = trace("PUT", path, live).json
    assert (stored["metadata"]["labels"], stored["spec"]) == ({"n": "1"}, live["spec"])


def test_a_secret_takes_digits_as_text_and_never_as_base64(trace, ns):
    secret = {"metadata": {"name": "x"}}
    rejected = trace("POST", at(ns, "secrets"), secret | {"data": {"pin": 1234}})
    assert (rejected.code, rejected.untouched) == (400, True)
    accepted = trace("POST", at(ns, "secrets"), secret | {"stringData": {"pin": 1234}})
    assert accepted.json["data"] == {"pin": "MTIzNA=="}
    assert "1234" not in accepted.notes[0].detail


@pytest.mark.parametrize(("value", "code"), [("1", 200), (True, 422), (1.10, 422)])
def test_other_values_are_left_alone(trace, config_map, value, code):
    traced = trace("PATCH", config_map, {"data": {"a": value}}, MERGE)
    assert (traced.code, traced.untouched) == (code, True)
