"""Old meanings that the differential test cannot show: refusals, and objects that use what only the successor has."""

import pytest

from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, at
from kubeshim.lab.waiting import wait_for
from tests.repairs.removed_versions.samples import WEBHOOKS, signing_request, template, webhook

OLD_DEFINITIONS = "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions"
NEW_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
SELECTOR = {"matchLabels": {"app": "x"}}


def deployment(**spec):
    body = {"apiVersion": "extensions/v1beta1", "kind": "Deployment", "metadata": {"name": "x"}}
    return body | {"spec": {"template": template(), **spec}}


def old_deployments(ns, tail=""):
    return at(ns, f"deployments{tail}", "extensions/v1beta1")


@pytest.mark.parametrize(
    ("query", "options", "finalizers"),
    [
        ("", None, ["orphan"]),
        ("", {}, ["orphan"]),
        ("", b"null", ["orphan"]),
        ("?propagationPolicy=Background", {"gracePeriodSeconds": 0}, ["orphan"]),
        ("?propagationPolicy=Foreground", None, ["foregroundDeletion"]),
        ("", {"propagationPolicy": "Foreground"}, ["foregroundDeletion"]),
        ("?orphanDependents=false", None, None),
        ("", {"orphanDependents": False}, None),
    ],
)
def test_a_delete_orphans_unless_the_server_reads_a_policy(shim, direct, ns, query, options, finalizers):
    shim.create(old_deployments(ns), deployment())
    shim.request("DELETE", old_deployments(ns, f"/x{query}"), options).ok()
    assert direct.request("GET", at(ns, "deployments/x", "apps/v1")).json["metadata"].get("finalizers") == finalizers


def test_a_second_delete_does_not_undo_a_foreground_deletion(shim, direct, cluster_of, ns):
    old_server = cluster_of("1.17").api
    old_server.create("/api/v1/namespaces", {"metadata": {"name": ns}})
    for api in (old_server, shim):
        api.create(old_deployments(ns), deployment())
        api.delete(old_deployments(ns, "/x?propagationPolicy=Foreground"))
        api.delete(old_deployments(ns, "/x"))
        assert api.get(at(ns, "deployments/x", "apps/v1"))["metadata"]["finalizers"] == ["foregroundDeletion"]


def test_delete_options_may_be_yaml(shim, direct, ns):
    shim.create(old_deployments(ns), deployment())
    shim.request("DELETE", old_deployments(ns, "/x"), b"gracePeriodSeconds: 0\n", "application/yaml").ok()
    assert direct.get(at(ns, "deployments/x", "apps/v1"))["metadata"]["finalizers"] == ["orphan"]


def test_a_replace_keeps_the_selector(shim, ns):
    shim.create(old_deployments(ns), deployment())
    relabelled = deployment()
    relabelled["spec"]["template"]["metadata"]["labels"]["version"] = "2"
    assert shim.replace(old_deployments(ns, "/x"), relabelled)["spec"]["selector"] == SELECTOR
    relabelled["spec"]["selector"] = {"matchLabels": {"version": "2"}}
    answer = shim.request("PUT", old_deployments(ns, "/x"), relabelled)
    assert answer.code == 422
    assert answer.json["message"].startswith("kubeshim: apps/v1 cannot change spec.selector")


@pytest.mark.parametrize("content_type", [MERGE, APPLY])
def test_a_patch_gives_no_old_defaults_to_an_object_that_has_its_own(shim, direct, ns, content_type):
    spec = {"selector": SELECTOR, "template": template()}
    made = direct.create(at(ns, "deployments", "apps/v1"), {"metadata": {"name": "x"}, "spec": spec})
    patch = deployment() | {"spec": {"paused": True, "strategy": {"type": "RollingUpdate"}}}
    shim.patch(old_deployments(ns, "/x?fieldManager=pauser"), patch, content_type)
    stored = direct.get(at(ns, "deployments/x", "apps/v1"))
    assert stored["spec"] == made["spec"] | {"paused": True}
    assert "labels" not in stored["metadata"]


def test_an_apply_returns_a_field_that_it_gives_up_to_the_old_default(shim, ns):
    path = old_deployments(ns, "/x?fieldManager=m")
    shim.patch(path, deployment(revisionHistoryLimit=5), APPLY)
    assert shim.patch(path, deployment(), APPLY)["spec"]["revisionHistoryLimit"] == 2**31 - 1


def test_a_manifest_replace_keeps_the_successors_fields(shim, direct, ns):
    newer = template(hostUsers=False, securityContext={"seccompProfile": {"type": "RuntimeDefault"}})
    direct.create(
        at(ns, "deployments", "apps/v1"), {"metadata": {"name": "x"}, "spec": {"selector": SELECTOR, "template": newer}}
    )
    shim.replace(old_deployments(ns, "/x"), deployment(replicas=3))
    stored = direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]
    assert stored["replicas"] == 3
    assert (
        stored["template"]["spec"].items()
        >= {key: newer["spec"][key] for key in ("hostUsers", "securityContext")}.items()
    )


def test_a_replace_can_change_a_newer_field_that_it_names(shim, direct, ns):
    shim.create(old_deployments(ns), deployment(template=template(hostUsers=False)))
    shim.replace(old_deployments(ns, "/x"), deployment(template=template(hostUsers=True)))
    assert direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["template"]["spec"]["hostUsers"] is True


def test_an_autoscaler_keeps_its_behavior(shim, direct, ns):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}
    spec = {"scaleTargetRef": target, "maxReplicas": 2, "behavior": {"scaleDown": {"selectPolicy": "Disabled"}}}
    old, new = (at(ns, "horizontalpodautoscalers", f"autoscaling/{version}") for version in ("v2beta1", "v2"))
    made = direct.create(new, {"metadata": {"name": "x"}, "spec": spec})
    view = shim.get(f"{old}/x")
    assert "behavior" not in view["spec"]
    shim.replace(f"{old}/x", view | {"spec": view["spec"] | {"maxReplicas": 5}})
    shim.patch(f"{old}/x", [{"op": "replace", "path": "/spec", "value": view["spec"] | {"maxReplicas": 6}}], JSON_PATCH)
    assert direct.get(f"{new}/x")["spec"] == made["spec"] | {"maxReplicas": 6}


def test_a_patch_of_all_webhooks_keeps_their_match_conditions(shim, direct, tidy, ns):
    conditions = [{"name": "never", "expression": "false"}]
    hooks = [webhook(matchConditions=conditions, admissionReviewVersions=["v1"])]
    direct.create(WEBHOOKS.format("v1"), {"metadata": {"name": ns}, "webhooks": hooks})
    path = tidy(f"{WEBHOOKS.format('v1')}/{ns}")
    shim.patch(f"{WEBHOOKS.format('v1beta1')}/{ns}", {"webhooks": [webhook(timeoutSeconds=3)]})
    (stored,) = direct.get(path)["webhooks"]
    assert (stored["timeoutSeconds"], stored["matchConditions"]) == (3, conditions)


def test_a_budget_for_all_pods_stays_one(shim, direct, ns):
    old, new = (at(ns, "poddisruptionbudgets", f"policy/{version}") for version in ("v1beta1", "v1"))
    direct.create(new, {"metadata": {"name": "x"}, "spec": {"minAvailable": 1, "selector": {}}})
    view = shim.get(f"{old}/x")
    shim.create(old, {"metadata": {"name": "copy"}, "spec": view["spec"]})
    assert view["spec"]["selector"] != {}
    assert [item["spec"]["selector"] for item in direct.get(new)["items"]] == [{}, {}]


def test_a_priority_level_keeps_zero_shares(shim, direct, tidy, ns):
    levels = "/apis/flowcontrol.apiserver.k8s.io/{}/prioritylevelconfigurations"
    spec = {"type": "Limited", "limited": {"nominalConcurrencyShares": 0, "limitResponse": {"type": "Reject"}}}
    direct.create(levels.format("v1"), {"metadata": {"name": ns}, "spec": spec})
    path = tidy(f"{levels.format('v1')}/{ns}")
    for version in ("v1beta1", "v1beta2", "v1beta3"):
        shim.replace(f"{levels.format(version)}/{ns}", shim.get(f"{levels.format(version)}/{ns}"))
        stored = direct.get(path)
        assert stored["spec"]["limited"]["nominalConcurrencyShares"] == 0
        assert "annotations" not in stored["metadata"]


@pytest.mark.parametrize("field", ["nodeName", "topology/kubernetes.io~1hostname"])
def test_an_endpoint_moves_by_either_name_of_its_node(shim, direct, ns, field):
    old, new = (at(ns, "endpointslices", f"discovery.k8s.io/{version}") for version in ("v1beta1", "v1"))
    endpoint = {"addresses": ["10.0.0.1"], "topology": {"kubernetes.io/hostname": "a"}}
    shim.create(old, {"metadata": {"name": "x"}, "addressType": "IPv4", "endpoints": [endpoint]})
    shim.patch(f"{old}/x", [{"op": "replace", "path": f"/endpoints/0/{field}", "value": "b"}], JSON_PATCH)
    assert direct.get(f"{new}/x")["endpoints"] == [{"addresses": ["10.0.0.1"], "conditions": {}, "nodeName": "b"}]


def definition(ns, schema):
    spec = {"group": f"{ns}.lab.test", "version": "v1", "names": {"plural": "things", "kind": "Thing"}}
    return {"metadata": {"name": f"things.{ns}.lab.test"}, "spec": spec | {"validation": {"openAPIV3Schema": schema}}}


def test_a_beta_crd_prunes_nothing_and_still_validates(shim, direct, tidy, ns):
    fields = {
        "size": {"type": "integer", "minimum": 1},
        "port": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
        "parts": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "string"}}}},
        "untyped": {"type": "array"},
        "byName": {"type": "object", "additionalProperties": {"type": "object"}},
        "open": {"type": "object", "additionalProperties": True},
        "anything": {},
    }
    owner = {"type": "object", "required": ["uid"], "properties": {"uid": {"type": "string"}}}
    generated = {
        "name": {"type": "string", "maxLength": 1},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "ownerReferences": {"type": "array", "description": "Its owners.", "items": owner},
    }
    metadata = {"type": "object", "description": "The usual metadata.", "properties": generated}
    schema = {"properties": {"kind": {"description": "Thing"}, "metadata": metadata, "spec": {"properties": fields}}}
    made = shim.create(OLD_DEFINITIONS, definition(ns, schema))
    tidy(f"{NEW_DEFINITIONS}/{made['metadata']['name']}")
    assert made["spec"]["preserveUnknownFields"] is True

    extra = {"deep": {"er": [{"still": 1}]}}
    spec = {"size": 1, "port": "web", "parts": [extra], "untyped": [extra], "byName": {"a": extra}, "open": extra}
    thing = {"apiVersion": f"{ns}.lab.test/v1", "kind": "Thing", "spec": spec | extra | {"anything": None}, **extra}
    things = at(ns, "things", thing["apiVersion"])
    wait_for(lambda: direct.request("GET", things).code == 200, "the CRD")
    stored = direct.create(things, thing | {"metadata": {"name": "x"}})
    assert {key: stored[key] for key in thing} == thing
    assert direct.request("POST", things, thing | {"metadata": {"name": "y"}, "spec": {"size": 0}}).code == 422
    assert direct.request("POST", things, thing | {"metadata": {"name": "long"}}).code == 422


def test_a_beta_crd_without_a_schema_keeps_everything(shim, direct, tidy, ns):
    body = definition(ns, None)
    body["spec"] |= {"validation": None, "subresources": {"status": {}}}
    tidy(f"{NEW_DEFINITIONS}/{shim.create(OLD_DEFINITIONS, body)['metadata']['name']}")
    thing = {"apiVersion": f"{ns}.lab.test/v1", "kind": "Thing", "metadata": {"name": "x"}, "spec": {"a": [{"b": 1}]}}
    things = at(ns, "things", thing["apiVersion"])
    wait_for(lambda: direct.request("GET", things).code == 200, "the CRD")
    direct.patch(f"{things}/x?fieldManager=m", thing, APPLY)
    stored = direct.patch(f"{things}/x/status", {"status": {"c": {"d": 2}}})
    assert (stored["spec"], stored["status"]) == (thing["spec"], {"c": {"d": 2}})


@pytest.mark.parametrize("prunes", [True, False])
def test_a_crd_that_comes_to_prune_keeps_the_marks_of_its_author(shim, direct, tidy, ns, prunes):
    free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = free if prunes else {"type": "object", "properties": {"spec": free, "status": {"type": "object"}}}
    body = definition(ns, schema)
    body["spec"]["preserveUnknownFields"] = not prunes
    made = shim.create(OLD_DEFINITIONS, body)
    name = made["metadata"]["name"]
    stored = tidy(f"{NEW_DEFINITIONS}/{name}")
    assert made["spec"].items() >= {key: body["spec"][key] for key in ("validation", "preserveUnknownFields")}.items()

    shim.patch(f"{OLD_DEFINITIONS}/{name}", {"metadata": {"annotations": None}})
    shim.patch(f"{OLD_DEFINITIONS}/{name}", {"spec": {"preserveUnknownFields": False}})
    assert direct.get(stored)["spec"]["versions"][0]["schema"]["openAPIV3Schema"] == schema
    assert "annotations" not in direct.get(stored)["metadata"]


def test_a_crd_in_a_protected_group_needs_no_approval(shim, direct, tidy, ns):
    body = definition(ns, {"type": "object"})
    name = body["metadata"]["name"] = f"things.{ns}.k8s.io"
    body["spec"]["group"] = f"{ns}.k8s.io"
    stored = tidy(f"{NEW_DEFINITIONS}/{name}")
    assert "annotations" not in shim.create(OLD_DEFINITIONS, body)["metadata"]
    assert direct.get(stored)["metadata"]["annotations"]["api-approved.kubernetes.io"].startswith("unapproved")
    approval = {"api-approved.kubernetes.io": "https://lab.test/review"}
    shim.patch(f"{OLD_DEFINITIONS}/{name}", {"metadata": {"annotations": approval}})
    body |= {"apiVersion": "apiextensions.k8s.io/v1beta1", "kind": "CustomResourceDefinition"}
    assert shim.patch(f"{OLD_DEFINITIONS}/{name}?fieldManager=m", body, APPLY)["metadata"]["annotations"] == approval


def refusals(ns):
    yield WEBHOOKS.format("v1beta1"), {"webhooks": [webhook(sideEffects=None)]}, "webhooks[0].sideEffects"
    yield WEBHOOKS.format("v1beta1"), {"webhooks": [webhook(sideEffects="Some")]}, "webhooks[0].sideEffects"
    yield WEBHOOKS.format("v1beta1"), {"webhooks": [webhook(), webhook()]}, "a different name"
    requests = "/apis/certificates.k8s.io/v1beta1/certificatesigningrequests"
    yield requests, {"spec": {"request": signing_request("u", "g")}}, "spec.signerName"
    yield requests, {"spec": {"request": "bm9uc2Vuc2U="}}, "spec.signerName"
    endpoints = [{"addresses": ["10.0.0.1"], "topology": {"topology.kubernetes.io/region": "r"}}]
    slices = at(ns, "endpointslices", "discovery.k8s.io/v1beta1")
    yield slices, {"addressType": "IPv4", "endpoints": endpoints}, "endpoints[0].topology"
    either = {"oneOf": [{"type": "array"}, {"type": "boolean"}]}
    yield OLD_DEFINITIONS, definition(ns, {"properties": {"spec": either}}), "structural schema"
    labelled = {"properties": {"labels": {"type": "object", "required": ["team"]}}}
    yield OLD_DEFINITIONS, definition(ns, {"properties": {"metadata": labelled}}), "structural schema"


def test_what_the_successor_cannot_express_is_refused(shim, ns):
    for path, fields, cause in refusals(ns):
        body = {"metadata": {"name": ns}, **fields}
        answer = shim.request("POST", path, body)
        assert answer.code == 422, answer.body
        assert answer.json["message"].startswith("kubeshim: ")
        assert cause in answer.json["message"]
        assert f"{path.split('/')[2]}/v1 " in answer.json["message"]
        assert shim.request("GET", f"{path}/{body['metadata']['name']}").code == 404
