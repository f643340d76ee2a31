import pytest

from kubeshim.lab.api import at

MASTER, CONTROL_PLANE = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
PODS, ROLES = at("default", "pods"), at("default", "roles", "rbac.authorization.k8s.io/v1")
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
CHECK = {"exec": {"command": ["true"]}}


def pod(container=None, **spec):
    return {"spec": {"containers": [{"name": "app", "image": "a", **(container or {})}], **spec}}


def tolerating(*keys):
    return pod(tolerations=[{"key": key, "operator": "Exists"} for key in keys])


def role(*groups, resource="deployments"):
    return {"rules": [{"apiGroups": [group], "resources": [resource], "verbs": ["get"]} for group in groups]}


def webhook(*versions):
    rule = {"apiGroups": ["batch"], "apiVersions": versions, "resources": ["cronjobs"], "operations": ["CREATE"]}
    fields = {"clientConfig": {"url": "https://127.0.0.1:1"}, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    return {"webhooks": [{"name": "a.lab.test", "rules": [rule], **fields}]}


def create(trace, api, path, body):
    return trace("POST", f"{path}?dryRun=All", body | {"metadata": {"name": "x", **body.get("metadata", {})}}, api=api)


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        (PODS, pod(volumes=[{"name": "v", "glusterfs": {"endpoints": "e", "path": "p"}}]), "glusterfs: deprecated"),
        (PODS, pod(volumes=[{"name": "v", "gitRepo": {"repository": "r"}}]), "disabled by default in v1.33+"),
        (
            PODS,
            pod() | {"metadata": {"annotations": {"scheduler.alpha.kubernetes.io/critical-pod": ""}}},
            "critical-pod",
        ),
        (PODS, tolerating(MASTER), MASTER),
        (PODS, pod(nodeSelector={MASTER: ""}), MASTER),
        (PODS, pod({"livenessProbe": CHECK}), "exec probe"),
        (at("default", "services"), {"spec": {"clusterIP": "None", "topologyKeys": ["*"]}}, "topologyKeys"),
        (at("default", "resourcequotas"), {"spec": {"hard": {"count/deployments.extensions": "1"}}}, "quota counts"),
        (ROLES, role("extensions"), "deployments only in extensions"),
        (WEBHOOKS, webhook("v1beta1"), "cronjobs only in batch/v1beta1"),
    ],
)
def test_it_is_reported_and_the_write_goes_as_it_is(trace, direct, path, body, said):
    traced = create(trace, direct.as_client("11.0.0"), path, body)
    assert (traced.code, traced.sent) == (201, [traced.request])
    (note,) = (note for note in traced.notes if note.repair == "changed-behaviour")
    assert (note.outcome, said in note.detail) == ("reported", True)


@pytest.mark.parametrize(
    ("release", "path", "body"),
    [
        ("11.0.0", PODS, tolerating(MASTER, CONTROL_PLANE)),
        ("11.0.0", PODS, pod({"livenessProbe": CHECK | {"timeoutSeconds": 5}})),
        ("24.2.0", PODS, pod({"livenessProbe": CHECK})),
        ("11.0.0", at("default", "configmaps"), {"data": {"label": MASTER}}),
        ("11.0.0", ROLES, role("extensions", "apps")),
        ("11.0.0", ROLES, role("extensions", "*", resource="*")),
        ("11.0.0", WEBHOOKS, webhook("v1beta1", "v1")),
        ("11.0.0", WEBHOOKS, webhook("v1beta1") | {"webhooks": []}),
    ],
)
def test_what_still_works_is_not(trace, direct, release, path, body):
    traced = create(trace, direct.as_client(release), path, body)
    assert (traced.code, ("changed-behaviour", "reported") in traced.outcomes) == (201, False)


def test_a_search_for_master_nodes_is_reported(trace):
    traced = trace("GET", f"/api/v1/nodes?labelSelector={MASTER}")
    assert (traced.code, traced.outcomes) == (200, [("changed-behaviour", "reported")])
