"""A server-side apply sets an atomic list as a whole. What the client could not see in that list stays."""

import json
from dataclasses import replace

import pytest

from kubeshim.lab.api import APPLY, MERGE, at
from tests.support.manifests import EXTENSIONS, NETWORKING
from tests.view.objects import conditions, make_pod, template

RANGE = {"port": 8000, "endPort": 9000}
CONFIG = """
version: 1
rules:
  - {client: strict/*, resource: widgets.lab.test, path: "spec.parts[].type", allowed: [A, B], otherwise: hide}
"""


def policy(version, *ports):
    spec = {"podSelector": {}, "ingress": [{"ports": [each]} for each in ports]}
    return {"apiVersion": version, "kind": "NetworkPolicy", "metadata": {"name": "x"}, "spec": spec}


def old_policy(ns, query="&force=true"):
    return at(ns, f"networkpolicies/x?fieldManager=old{query}", EXTENSIONS)


@pytest.fixture
def ports(direct, ns):
    """Store a policy with a range and a single port, and return a function that reads its ports."""
    direct.create(at(ns, "networkpolicies", NETWORKING), policy(NETWORKING, RANGE, {"port": 80}))

    def read():
        rules = direct.get(at(ns, "networkpolicies/x", NETWORKING))["spec"]["ingress"]
        return [{key: value for key, value in rule["ports"][0].items() if key != "protocol"} for rule in rules]

    return read


@pytest.mark.parametrize(
    ("applied", "stored"),
    [
        pytest.param([8000, 80], [RANGE, {"port": 80}], id="unchanged"),
        pytest.param([443, 80, 8000], [{"port": 443}, {"port": 80}, RANGE], id="added and reordered"),
        pytest.param([8001, 80], [RANGE | {"port": 8001}, {"port": 80}], id="changed"),
        pytest.param([80], [{"port": 80}], id="removed"),
    ],
)
def test_kubectl_applies_an_old_manifest_and_keeps_a_port_range(kubectl, shim, ns, ports, applied, stored):
    manifest = json.dumps(policy(EXTENSIONS, *({"port": each} for each in applied)))
    for flags in (["--force-conflicts"], []):
        kubectl(shim, "-n", ns, "apply", "--server-side", *flags, "-f", "-", input=manifest)
        assert ports() == stored


def test_an_apply_that_changes_nothing_visible_has_no_conflict_and_any_other_has(shim, ns, ports):
    view = shim.get(at(ns, "networkpolicies/x", EXTENSIONS))
    manifest = policy(EXTENSIONS) | {"spec": view["spec"]}
    assert shim.request("PATCH", old_policy(ns, ""), manifest, APPLY).code == 200
    conflict = shim.request("PATCH", old_policy(ns, ""), policy(EXTENSIONS, {"port": 80}), APPLY)
    assert (conflict.code, ".spec.ingress" in conflict.json["message"]) == (409, True)
    assert ports() == [RANGE, {"port": 80}]


def test_an_apply_that_does_not_show_which_rule_became_which_is_refused(shim, ns, ports):
    answer = shim.request("PATCH", old_policy(ns), policy(EXTENSIONS, {"port": 1}, {"port": 2}), APPLY)
    assert (answer.code, "endPort" in answer.json["message"]) == (422, True)
    assert ports() == [RANGE, {"port": 80}]


@pytest.mark.parametrize("content_type", [APPLY, MERGE])
def test_a_caller_who_may_not_get_the_object_cannot_drop_a_port_range(trace, user_who_may, ns, ports, content_type):
    caller = user_who_may(networkpolicies=["patch"])
    traced = trace("PATCH", old_policy(ns, ""), policy(EXTENSIONS, {"port": 8000}), content_type, api=caller)
    assert (traced.code, traced.outcomes[0]) == (403, ("removed-versions", "refused"))
    assert ports() == [RANGE, {"port": 80}]


def test_a_range_that_is_widened_after_the_look_up_is_kept(trace, direct, ns, ports):
    wider = [policy(NETWORKING, RANGE | {"endPort": 9999})]

    def widen_once(request):
        if request.method == "PATCH" and wider:
            direct.patch(at(ns, "networkpolicies/x", NETWORKING), wider.pop())

    manifest = policy(EXTENSIONS, {"port": 8000}, {"port": 443})
    assert trace("PATCH", old_policy(ns), manifest, APPLY, before_each=widen_once).code == 200
    assert ports() == [RANGE | {"endPort": 9999}, {"port": 443}]


def test_an_apply_creates_a_policy(shim, direct, ns):
    shim.patch(old_policy(ns), policy(EXTENSIONS, {"port": 80, "protocol": "UDP"}), APPLY)
    (rule,) = direct.get(at(ns, "networkpolicies/x", NETWORKING))["spec"]["ingress"]
    assert rule == {"ports": [{"port": 80, "protocol": "UDP"}]}


def test_a_beta_crd_keeps_its_selectable_fields(shim, direct, ns):
    name, path = f"things.{ns}.lab.test", "/apis/apiextensions.k8s.io/{}/customresourcedefinitions"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"colour": {"type": "string"}}}}
    selectable = [{"jsonPath": ".colour"}]
    version = {"name": "v1", "served": True, "storage": True}
    spec = {"group": f"{ns}.lab.test", "scope": "Namespaced", "names": {"plural": "things", "kind": "Thing"}}
    versions = [version | {"schema": schema, "selectableFields": selectable}]
    direct.create(path.format("v1"), {"metadata": {"name": name}, "spec": spec | {"versions": versions}})
    manifest = {
        "apiVersion": "apiextensions.k8s.io/v1beta1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": spec | {"version": "v1", "validation": schema, "subresources": {"status": {}}},
    }
    shim.patch(f"{path.format('v1beta1')}/{name}?fieldManager=old&force=true", manifest, APPLY)
    (stored,) = direct.delete(f"{path.format('v1')}/{name}")["spec"]["versions"]
    assert (stored["selectableFields"], stored["subresources"]) == (selectable, {"status": {}})


def test_an_entry_that_a_rule_hides_stays_in_a_custom_objects_list(serve, direct, widget, tmp_path):
    (tmp_path / "kubeshim.yaml").write_text(CONFIG)
    strict = replace(serve("--config", str(tmp_path / "kubeshim.yaml")), user_agent="strict/1")
    path = widget(spec={"parts": [{"type": "New"}, {"type": "A"}]})
    manifest = {"apiVersion": "lab.test/v1", "kind": "Widget", "spec": {"parts": [{"type": "B"}]}}
    strict.patch(f"{path}?fieldManager=old&force=true", manifest, APPLY)
    assert direct.get(path)["spec"]["parts"] == [{"type": "New"}, {"type": "B"}]


def test_a_jobs_hidden_condition_stays_though_a_strategic_patch_would_merge_that_list(shim, direct, ns):
    path = at(ns, "jobs/x/status", "batch/v1")
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "x"}}
    direct.create(at(ns, "jobs", "batch/v1"), job | {"spec": {"template": template(restartPolicy="Never")}})
    direct.patch(path, {"status": {"conditions": conditions("example.com/audited")}})
    applied = job | {"status": {"conditions": conditions("Suspended")}}
    shim.as_client("23.3.0").patch(f"{path}?fieldManager=old&force=true", applied, APPLY)
    stored = direct.get(path)["status"]["conditions"]
    assert [each["type"] for each in stored] == ["example.com/audited", "Suspended"]


@pytest.mark.parametrize("verbs", [["patch"], ["get", "patch"]])
def test_an_apply_takes_no_share_in_the_hidden_entries_of_a_list_with_keys(trace, direct, user_who_may, ns, verbs):
    make_pod(direct, ns, gated=(), having=["example.com/up"])
    caller = user_who_may(pods_status=verbs).as_client("23.3.0")
    applied = {"apiVersion": "v1", "kind": "Pod", "status": {"conditions": conditions("Ready")}}
    assert trace("PATCH", at(ns, "pods/x/status?fieldManager=old"), applied, APPLY, api=caller).code == 200
    stored = direct.get(at(ns, "pods/x"))
    (owned,) = (each for each in stored["metadata"]["managedFields"] if each["manager"] == "old")
    assert {each["type"] for each in stored["status"]["conditions"]} == {"example.com/up", "Ready"}
    assert "example.com/up" not in json.dumps(owned)


def test_a_field_newer_than_the_clients_models_stays(shim, direct, client, ns):
    term = {"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "x"}}}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    pod = template(affinity={"podAffinity": {required: [term]}})
    direct.create(at(ns, "podtemplates"), {"metadata": {"name": "x"}, "template": pod})

    def apply(k8s):
        api = k8s.client.CoreV1Api()
        read = api.read_namespaced_pod_template("x", ns)
        read.metadata.managed_fields = None
        affinity = read.template.spec.affinity.pod_affinity
        affinity.required_during_scheduling_ignored_during_execution[0].topology_key = "rack"
        body = json.dumps(api.api_client.sanitize_for_serialization(read))
        api.api_client.call_api(
            f"/api/v1/namespaces/{ns}/podtemplates/x",
            "PATCH",
            query_params=[("fieldManager", "old"), ("force", "true")],
            header_params={"Content-Type": "application/apply-patch+yaml"},
            body=body,
            auth_settings=["BearerToken"],
        )

    client("11.0.0").run(shim, apply)
    stored = direct.get(at(ns, "podtemplates/x"))["template"]["spec"]["affinity"]["podAffinity"][required]
    assert stored == [term | {"topologyKey": "rack"}]


def test_an_apply_that_repeats_a_stored_owner_does_not_wake_the_garbage_collector(shim, direct, ns):
    owners = [{"apiVersion": "batch/v1beta1", "kind": "CronJob", "name": "gone", "uid": "1"}]
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "ownerReferences": owners}}
    direct.patch(at(ns, "configmaps/x?fieldManager=m"), manifest, APPLY)
    stored = shim.patch(at(ns, "configmaps/x?fieldManager=m"), manifest | {"data": {"a": "b"}}, APPLY)
    assert (stored["metadata"]["ownerReferences"], stored["data"]) == (owners, {"a": "b"})
