import json

import pytest

from kubeshim.configure import load_settings
from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, at
from tests.view.objects import make_deployment

LABEL = [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
NEW_IMAGE = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:2"}]}}}}
WEB, DB = {"name": "web", "size": 1}, {"name": "db", "size": 1}


def images(deployment):
    return [container["image"] for container in deployment["spec"]["template"]["spec"]["containers"]]


@pytest.mark.parametrize("release", ["11.0.0", "24.2.0", "37.0.3"])
def test_a_list_patches_a_custom_object(cluster, shim, direct, client, ns, widget, release):
    path = widget(spec={"port": 80, "keep": True})

    def script(k8s):
        patch = [{"op": "replace", "path": "/spec/port", "value": 81}]
        return k8s.client.CustomObjectsApi().patch_namespaced_custom_object("lab.test", "v1", ns, "widgets", "x", patch)

    assert client(release).fails(cluster, script).status == 400
    assert client(release).run(shim, script)["spec"] == direct.get(path)["spec"] == {"port": 81, "keep": True}


@pytest.mark.parametrize("release", ["12.0.1", "32.0.1"])
def test_json_text_patches_one_container_and_keeps_the_other(cluster, shim, direct, client, ns, deployment, release):
    def script(k8s):
        k8s.client.AppsV1Api().patch_namespaced_deployment("x", ns, json.dumps(NEW_IMAGE))

    assert client(release).fails(cluster, script).status == 400
    client(release).run(shim, script)
    assert images(direct.get(deployment)) == ["app:2", "log:1"]


def test_the_dynamic_client_patches_a_custom_object(cluster, shim, direct, client, ns, widget):
    path = widget(spec={"size": 1, "keep": True})

    def script(k8s):
        from kubernetes import dynamic

        api = dynamic.DynamicClient(k8s.client.ApiClient())
        api.request("patch", path, body={"spec": {"size": 2}})

    assert client("32.0.1").fails(cluster, script).status == 415
    client("32.0.1").run(shim, script)
    assert direct.get(path)["spec"] == {"size": 2, "keep": True}


@pytest.mark.parametrize("label", [MERGE, STRATEGIC, APPLY, JSON, None])
@pytest.mark.parametrize("as_text", [False, True])
def test_operations_go_as_a_json_patch_with_their_own_bytes(trace, direct, config_map, label, as_text):
    text = json.dumps(LABEL, indent=3)
    traced = trace("PATCH", f"{config_map}?fieldManager=me", text if as_text else text.encode(), label)
    assert [(r.media_type, r.body, r.query) for r in traced.sent] == [(JSON_PATCH, text.encode(), "fieldManager=me")]
    assert direct.get(config_map)["metadata"]["labels"] == {"a": "b"}
    assert (traced.notes[-1].repair, traced.notes[-1].after) == ("patch-type", JSON_PATCH)


@pytest.mark.parametrize("label", [JSON, JSON_PATCH, None])
def test_an_object_goes_as_strategic_and_only_then_as_merge(trace, direct, deployment, widget, label):
    assert direct.request("PATCH", deployment, NEW_IMAGE, label).code in (400, 415)
    assert [r.media_type for r in trace("PATCH", deployment, NEW_IMAGE, label).sent] == [STRATEGIC]
    assert images(direct.get(deployment)) == ["app:2", "log:1"]
    assert trace("PATCH", f"{deployment}/scale", {"spec": {"replicas": 4}}, label).json["spec"] == {"replicas": 4}

    custom = widget(spec={"parts": [WEB, DB], "keep": 1})
    traced = trace("PATCH", custom, {"spec": {"parts": [WEB]}}, label)
    assert [r.media_type for r in traced.sent] == [STRATEGIC, MERGE]
    assert [note.after for note in traced.notes] == [MERGE]
    assert direct.get(custom)["spec"] == {"parts": [WEB], "keep": 1}


@pytest.mark.parametrize(
    ("body", "label"),
    [
        (LABEL, JSON_PATCH),
        ([], JSON_PATCH),
        ({"data": {"a": "é<"}}, f"{MERGE}; charset=utf-8"),
        ({"data": {"$patch": "replace"}}, STRATEGIC),
        ({"apiVersion": "v1", "kind": "ConfigMap"}, APPLY),
        (b"apiVersion: v1\nkind: ConfigMap\n", APPLY),
    ],
)
def test_what_the_server_accepts_is_left_alone(trace, config_map, body, label):
    traced = trace("PATCH", f"{config_map}?fieldManager=me", body, label)
    assert traced.code == 200
    assert traced.untouched


@pytest.mark.parametrize(
    ("body", "label", "words"),
    [
        ([], MERGE, "empty list"),
        ([{"spec": {}}], MERGE, "not a JSON patch"),
        ([1], JSON_PATCH, "not a JSON patch"),
        ([{"op": "remove", "path": "x/spec"}], MERGE, "starts with /"),
        (LABEL[0], JSON_PATCH, "put it in a list"),
        (LABEL[0], STRATEGIC, "put it in a list"),
        (json.dumps(LABEL[0]), MERGE, "put it in a list"),
        ({"operations": LABEL}, JSON, "list by itself"),
        ("spec: {}", MERGE, "JSON string"),
        (json.dumps(json.dumps(LABEL)), MERGE, "JSON string"),
    ],
)
def test_what_is_no_patch_keeps_its_error_and_gains_the_cause(trace, direct, widget, body, label, words):
    path = widget(spec={"a": 1})
    before, traced = direct.get(path), trace("PATCH", path, body, label)
    assert traced.sent == [traced.request]
    assert traced.code == direct.request("PATCH", path, body, label).code >= 400
    assert traced.json["message"].startswith("kubeshim: ")
    assert words in traced.json["message"]
    assert direct.get(path) == before


def test_a_lone_operation_that_the_server_ignores_is_reported(trace, config_map):
    traced = trace("PATCH", config_map, LABEL[0], STRATEGIC)
    assert (traced.code, traced.sent, traced.outcomes) == (200, [traced.request], [("patch-type", "reported")])


@pytest.mark.parametrize("label", [STRATEGIC, JSON])
@pytest.mark.parametrize(
    "spec", [{"$patch": "replace"}, {"parts": [{"name": "db", "$patch": "delete"}]}, {"$setElementOrder/parts": []}]
)
def test_a_directive_is_never_stored_as_data(trace, direct, widget, spec, label):
    path = widget(spec={"parts": [DB]})
    traced = trace("PATCH", path, {"spec": spec}, label)
    assert (traced.code, traced.outcomes) == (415, [("patch-type", "refused")])
    assert "as data" in traced.json["message"]
    assert direct.get(path)["spec"] == {"parts": [DB]}


@pytest.mark.parametrize(
    ("live", "sent", "lost"),
    [
        ([WEB, DB], [DB, WEB | {"size": 2}, {"name": "new"}], None),
        ([{"host": "a"}], [{"host": "a", "tls": True}, {"host": "b"}], None),
        (["a", "b"], [], None),
        ([], [WEB], None),
        ([WEB, DB], [WEB], 1),
        ([WEB], [], 0),
        ([WEB], [{"name": "web"}], 0),
        ([{"host": "a"}], [{"host": "b"}], 0),
        ([WEB, WEB | {"size": 2}], [WEB], 1),
        ([WEB | {"env": [DB]}], [WEB | {"env": [WEB]}], 0),
        ([{"name": "v", "mountPath": "/a"}], [{"name": "v", "mountPath": "/b"}], 0),
    ],
)
def test_strategic_goes_as_merge_only_where_nothing_live_is_dropped(trace, direct, widget, live, sent, lost):
    path = widget(spec={"parts": live})
    traced = trace("PATCH", path, {"spec": {"parts": sent}}, STRATEGIC)
    stored = direct.get(path)["spec"]["parts"]
    if lost is None:
        assert (traced.code, stored, traced.outcomes) == (200, sent, [("patch-type", "repaired")])
    else:
        assert (traced.code, stored, traced.outcomes) == (415, live, [("patch-type", "refused")])
        assert f"spec.parts[{lost}]" in traced.json["message"]


def test_finalizers_are_kept_and_other_plain_lists_need_no_look_up(trace, direct, widget):
    path = widget(metadata={"finalizers": ["a.test/a"]}, spec={"tags": ["a"]})
    assert trace("PATCH", path, {"metadata": {"finalizers": ["b.test/b"]}}, STRATEGIC).code == 415
    assert trace("PATCH", path, {"metadata": {"finalizers": ["a.test/a", "b.test/b"]}}, STRATEGIC).code == 200
    traced = trace("PATCH", path, b'{"spec": {"tags": ["b"], "$ref": "data"}}', STRATEGIC)
    assert [(r.media_type, r.body) for r in traced.sent] == [(t, traced.request.body) for t in (STRATEGIC, MERGE)]
    stored = direct.get(path)
    assert (stored["metadata"]["finalizers"], stored["spec"]["tags"]) == (["a.test/a", "b.test/b"], ["b"])


@pytest.mark.parametrize(("rival", "code"), [({"parts": [WEB, DB]}, 415), ({"other": 1}, 200)])
def test_a_write_between_the_check_and_the_merge_is_not_lost(trace, direct, widget, rival, code):
    path = widget(spec={"parts": [WEB]})

    def interfere(request):
        if request.media_type == MERGE:
            direct.patch(path, {"spec": rival})

    assert trace("PATCH", path, {"spec": {"parts": [WEB | {"size": 2}]}}, STRATEGIC, before_each=interfere).code == code
    assert direct.get(path)["spec"] == {"parts": [WEB | {"size": 2}]} | rival


def test_a_stale_resource_version_gets_its_conflict_at_once(trace, widget):
    patch = {"metadata": {"resourceVersion": "1"}, "spec": {"parts": []}}
    traced = trace("PATCH", widget(spec={"parts": [WEB]}), patch, STRATEGIC)
    assert (traced.code, [r.method for r in traced.sent]) == (409, ["PATCH", "GET", "PATCH"])


def test_a_list_that_the_caller_may_not_read_is_not_replaced(trace, direct, widget, user_who_may):
    path, blind = widget(spec={"parts": [WEB]}), user_who_may(widgets=["patch"])
    refused = trace("PATCH", path, {"spec": {"parts": [DB]}}, STRATEGIC, api=blind)
    assert (refused.code, "may not read" in refused.json["message"]) == (415, True)
    assert trace("PATCH", path, {"spec": {"size": 2}}, STRATEGIC, api=blind).code == 200
    assert direct.get(path)["spec"] == {"parts": [WEB], "size": 2}


def test_config_may_choose_plain_replacement(trace, direct, widget, tmp_path):
    config = tmp_path / "kubeshim.yaml"
    config.write_text("version: 1\npatches: [{resource: widgets.lab.test, lists: replace}]")
    path = widget(spec={"parts": [WEB, DB]})
    assert trace("PATCH", path, {"spec": {"parts": [DB]}}, STRATEGIC, settings=load_settings(config)).code == 200
    assert direct.get(path)["spec"] == {"parts": [DB]}


def test_strategic_reaches_an_emulated_status(trace, direct, widget):
    path = widget(spec={"parts": [WEB]}, status={"conditions": [{"type": "A", "status": "False"}]})
    ready = [{"type": "A", "status": "True"}]
    assert trace("PATCH", f"{path}/status", {"status": {"conditions": [{"type": "B"}]}}, STRATEGIC).code == 415
    assert (
        trace("PATCH", f"{path}/status", {"spec": {"parts": []}, "status": {"conditions": ready}}, STRATEGIC).code
        == 200
    )
    stored = direct.get(path)
    assert (stored["spec"], stored["status"]) == ({"parts": [WEB]}, {"conditions": ready})


@pytest.mark.parametrize("value", ["a<b && c>d", "é\u2028😀", {"deep": ["<"]}, 2.0])
def test_a_test_operation_passes_however_python_encodes_it(cluster, shim, direct, client, ns, widget, value):
    path = widget(spec={"value": value})

    def script(k8s, expected):
        patch = [{"op": "test", "path": "/spec/value", "value": expected}, *LABEL]
        api = k8s.client.CustomObjectsApi()
        api.api_client.set_default_header("Content-Type", JSON_PATCH)
        api.patch_namespaced_custom_object("lab.test", "v1", ns, "widgets", "x", patch)

    assert client("24.2.0").fails(cluster, script, value).status == 422
    assert client("24.2.0").fails(shim, script, "<other>").status == 422
    assert "labels" not in direct.get(path)["metadata"]
    client("24.2.0").run(shim, script, value)
    assert direct.get(path)["metadata"]["labels"] == {"a": "b"}


def test_a_test_that_is_simply_false_is_sent_once(trace, config_map):
    traced = trace("PATCH", config_map, b'[{"op": "test", "path": "/data", "value": {"keep": "2"}}]', JSON_PATCH)
    assert (traced.code, traced.untouched) == (422, True)


def test_an_old_server_never_sees_the_form_that_it_answers_with_500(trace, cluster_of):
    old = cluster_of("1.17").api
    name = old.create(at("default", "configmaps"), {"metadata": {"generateName": "patch-"}})["metadata"]["name"]
    path = at("default", f"configmaps/{name}")
    for body, label in (({"data": {"a": "1"}}, JSON_PATCH), (LABEL, MERGE), ('{"data": {"b": "2"}}', STRATEGIC)):
        assert old.request("PATCH", path, body, label).code >= 400
        traced = trace("PATCH", path, body, label, api=old)
        assert (traced.code, len(traced.sent)) == (200, 1)
    stored = old.get(path)
    assert (stored["data"], stored["metadata"]["labels"]) == ({"a": "1", "b": "2"}, {"a": "b"})
    explained = trace("PATCH", path, LABEL[0], JSON_PATCH, api=old)
    assert (explained.code, len(explained.sent)) == (old.request("PATCH", path, LABEL[0], JSON_PATCH).code, 1)
    assert "put it in a list" in explained.json["message"]


@pytest.mark.parametrize("where", ["new container", "new list", "new pod fields"])
def test_a_patch_read_against_the_view_keeps_entries_that_share_a_merge_key(shim, direct, ns, where):
    ports = [{"containerPort": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]
    spread = {"topologyKey": "zone", "maxSkew": 1}
    spec = {
        "new container": {"containers": [{"name": "dns", "image": "dns:1", "ports": ports}]},
        "new list": {"containers": [{"name": "app", "ports": ports}]},
        "new pod fields": {
            "hostAliases": [{"ip": "10.0.0.1", "hostnames": [name]} for name in "ab"],
            "topologySpreadConstraints": [
                {**spread, "whenUnsatisfiable": when} for when in ("DoNotSchedule", "ScheduleAnyway")
            ],
        },
    }[where]
    patch = {"spec": {"template": {"spec": spec}}}
    make_deployment(direct, ns)
    expected = direct.patch(at(ns, "deployments/x?dryRun=All", "apps/v1"), patch, STRATEGIC)
    shim.patch(at(ns, "deployments/x", "extensions/v1beta1"), patch, STRATEGIC)
    assert direct.get(at(ns, "deployments/x", "apps/v1"))["spec"] == expected["spec"]
