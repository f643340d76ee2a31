import json

import pytest

from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, at

OWNER = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "name": "x", "uid": "1"}
OTHER = {"apiVersion": "extensions/v1beta1", "kind": "Ingress", "name": "y", "uid": "2"}
TARGET = {"apiVersion": "extensions/v1beta1", "kind": "Deployment", "name": "x"}
OWNED = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "ownerReferences": [OWNER, OTHER]}}


def versions(stored):
    return [owner["apiVersion"] for owner in stored["metadata"]["ownerReferences"]]


def autoscaler(**spec):
    return {"metadata": {"name": "x"}, "spec": {"scaleTargetRef": TARGET, "maxReplicas": 3, **spec}}


@pytest.mark.parametrize(
    ("method", "body", "content_type"),
    [
        ("PUT", OWNED, JSON),
        ("PUT", json.dumps(OWNED).replace('"', "'").encode(), "application/yaml"),
        ("PATCH", OWNED, MERGE),
        ("PATCH", OWNED, STRATEGIC),
        ("PATCH", OWNED, APPLY),
        ("PATCH", [{"op": "add", "path": "/metadata/ownerReferences", "value": [OWNER, OTHER]}], JSON_PATCH),
    ],
)
def test_owners_are_translated_in_every_form_of_write(trace, direct, config_map, method, body, content_type):
    traced = trace(method, f"{config_map}?fieldManager=m", body, content_type)
    assert traced.outcomes == [("old-references", "repaired")]
    assert versions(direct.get(config_map)) == ["batch/v1", "networking.k8s.io/v1"]


def test_so_are_those_of_a_custom_object_and_of_a_removed_version(shim, direct, widget, ns):
    path = widget()
    shim.patch(path, {"metadata": OWNED["metadata"], "spec": {"targetRef": TARGET, "other": TARGET}}, STRATEGIC)
    stored = direct.get(path)
    assert versions(stored) == ["batch/v1", "networking.k8s.io/v1"]
    assert stored["spec"] == {"targetRef": TARGET | {"apiVersion": "apps/v1"}, "other": TARGET}
    shim.create(at(ns, "leases", "coordination.k8s.io/v1beta1"), {"metadata": OWNED["metadata"]})
    assert versions(direct.get(at(ns, "leases/x", "coordination.k8s.io/v1"))) == ["batch/v1", "networking.k8s.io/v1"]


def test_an_owner_that_is_already_stored_is_only_reported(trace, direct, ns):
    """It may be long gone, and then translating it would have the object deleted."""
    stored = direct.create(at(ns, "configmaps"), {"metadata": {"name": "x", "ownerReferences": [OWNER]}})
    traced = trace("PUT", at(ns, "configmaps/x"), stored | {"data": {"a": "b"}})
    assert (versions(traced.json), traced.outcomes) == (["batch/v1beta1"], [("old-references", "reported")])
    assert versions(trace("PUT", at(ns, "configmaps/x"), OWNED).json) == ["batch/v1beta1", "networking.k8s.io/v1"]


def test_a_stored_target_is_mended_by_a_write_that_repeats_it(shim, direct, ns):
    autoscalers = at(ns, "horizontalpodautoscalers", "autoscaling/v1")
    shim.replace(f"{autoscalers}/x", direct.create(autoscalers, autoscaler()))
    assert direct.get(f"{autoscalers}/x")["spec"]["scaleTargetRef"]["apiVersion"] == "apps/v1"


def test_the_object_of_a_metric_is_translated(shim, direct, ns):
    source = {"target": {key: OTHER[key] for key in TARGET}, "metricName": "hits", "targetValue": "1"}
    old = at(ns, "horizontalpodautoscalers", "autoscaling/v2beta1")
    shim.create(old, autoscaler(metrics=[{"type": "Object", "object": source}]))
    spec = direct.get(at(ns, "horizontalpodautoscalers/x", "autoscaling/v2"))["spec"]
    assert spec["scaleTargetRef"]["apiVersion"] == "apps/v1"
    assert spec["metrics"][0]["object"]["describedObject"]["apiVersion"] == "networking.k8s.io/v1"


def test_a_second_kubectl_apply_does_not_put_the_old_version_back(shim, direct, kubectl, ns):
    """Its patch holds the version without the kind."""
    for replicas in (3, 4):
        manifest = {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            **autoscaler(maxReplicas=replicas),
        }
        kubectl(shim, "apply", "-n", ns, "-f", "-", input=json.dumps(manifest))
        spec = direct.get(at(ns, "horizontalpodautoscalers/x", "autoscaling/v2"))["spec"]
        assert (spec["scaleTargetRef"]["apiVersion"], spec["maxReplicas"]) == ("apps/v1", replicas)


def test_a_caller_who_may_not_read_still_gets_the_translation(trace, direct, config_map, user_who_may):
    assert trace("PATCH", config_map, OWNED, MERGE, api=user_who_may(configmaps=["patch"])).code == 200
    assert versions(direct.get(config_map)) == ["batch/v1", "networking.k8s.io/v1"]


def test_other_references_and_other_text_are_left_alone(trace, cluster_of, ns):
    custom = OWNER | {"apiVersion": "lab.test/v1beta1"}
    body = {"metadata": {"name": "x", "ownerReferences": [custom]}, "data": {"scaleTargetRef": json.dumps(TARGET)}}
    assert trace("POST", at(ns, "configmaps"), body).untouched
    served = trace("POST", at("default", "configmaps?dryRun=All"), OWNED, api=cluster_of("1.17").api)
    assert (versions(served.json), served.notes) == (["batch/v1beta1", "extensions/v1beta1"], [])
