"""What holds for every translated call, whatever its kind."""

import json

import pytest

from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.lab.waiting import wait_for
from tests.repairs.removed_versions.samples import WEBHOOKS, template, webhook

PROTOBUF = "application/vnd.kubernetes.protobuf"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
SCHEDULE = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": template(restartPolicy="Never")}}}


def cron_job(name="x"):
    return {"metadata": {"name": name}, "spec": SCHEDULE}


def old(ns, tail=""):
    return at(ns, f"cronjobs{tail}", "batch/v1beta1")


def new(ns, tail=""):
    return at(ns, f"cronjobs{tail}", "batch/v1")


def grant(direct, ns, group, resource, *verbs):
    roles = "rbac.authorization.k8s.io/v1"
    metadata = {"name": f"{group}-{resource.replace('/', '-')}"}
    rule = {"apiGroups": [group], "resources": [resource], "verbs": verbs}
    direct.create(at(ns, "roles", roles), {"metadata": metadata, "rules": [rule]})
    binding = {"roleRef": {"kind": "Role", **metadata}, "subjects": [{"kind": "User", "name": "viewer"}]}
    direct.create(at(ns, "rolebindings", roles), {"metadata": metadata, **binding})
    resource, _, subresource = resource.partition("/")
    wanted = {"namespace": ns, "group": group, "resource": resource, "subresource": subresource, "verb": verbs[0]}
    review = {"spec": {"user": "viewer", "resourceAttributes": wanted}}
    wait_for(
        lambda: direct.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"],
        "the role",
    )


def test_lists_are_paged(shim, direct, ns):
    for name in "abc":
        direct.create(new(ns), cron_job(name))
    first = shim.get(old(ns, "?limit=2"))
    rest = shim.get(old(ns, f"?limit=2&continue={first['metadata']['continue']}"))
    assert [item["metadata"]["name"] for item in first["items"] + rest["items"]] == ["a", "b", "c"]
    assert (rest["apiVersion"], rest["kind"]) == ("batch/v1beta1", "CronJobList")


@pytest.mark.parametrize("path", ["namespaces/{}/cronjobs?watch=true", "watch/namespaces/{}/cronjobs/x"])
def test_a_watch_streams(shim, direct, ns, path):
    direct.create(new(ns), cron_job())
    with shim.stream(f"/apis/batch/v1beta1/{path.format(ns)}") as lines:
        events = [json.loads(lines.readline())]
        direct.delete(new(ns, "/x"))
        events.append(json.loads(lines.readline()))
    assert [event["type"] for event in events] == ["ADDED", "DELETED"]
    assert {event["object"]["apiVersion"] for event in events} == {"batch/v1beta1"}


def test_answers_carry_the_deprecation_warning(shim, ns):
    warning = "batch/v1beta1 CronJob is deprecated in v1.21+, unavailable in v1.25+; use batch/v1 CronJob"
    for path in (old(ns), old(ns, "/missing")):
        assert shim.request("GET", path).headers.get_all("Warning") == [f'299 - "{warning}"']


def test_tables_and_metadata_pass(shim, direct, ns):
    direct.create(new(ns), cron_job())
    table = shim.request("GET", old(ns, "?includeObject=Object"), headers={"Accept": TABLE}).ok()
    assert (table["apiVersion"], table["rows"][0]["cells"][0]) == ("meta.k8s.io/v1", "x")
    assert table["rows"][0]["object"]["apiVersion"] == "batch/v1beta1"
    accept = {"Accept": "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"}
    listed = shim.request("GET", old(ns), headers=accept).ok()
    assert listed["items"] == direct.request("GET", new(ns), headers=accept).ok()["items"]


@pytest.mark.parametrize("accept", [PROTOBUF, "application/yaml"])
def test_a_client_that_takes_no_json_gets_406(shim, direct, ns, accept):
    answer = shim.request("POST", old(ns), cron_job(), headers={"Accept": accept})
    assert (answer.code, answer.json["reason"]) == (406, "NotAcceptable")
    assert answer.json["message"].endswith("use batch/v1")
    assert direct.get(new(ns))["items"] == []
    assert shim.request("GET", old(ns), headers={"Accept": f"{accept}, */*"}).json["apiVersion"] == "batch/v1beta1"


@pytest.mark.parametrize(("method", "tail"), [("POST", ""), ("DELETE", "/x")])
def test_a_protobuf_body_that_cannot_be_read_is_refused(shim, direct, ns, method, tail):
    direct.create(new(ns), cron_job())
    answer = shim.request(method, old(ns, tail), b"k8s\x00\n\x00", PROTOBUF)
    assert (answer.code, answer.json["message"][:9]) == (415, "kubeshim:")
    assert "deletionTimestamp" not in direct.get(new(ns, "/x"))["metadata"]


def test_a_yaml_body_is_converted(shim, direct, ns):
    manifest = b"apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: x}\n"
    manifest += b"spec:\n  backend: {serviceName: a, servicePort: 1}\n"
    shim.patch(at(ns, "ingresses/x?fieldManager=m", "extensions/v1beta1"), manifest, APPLY)
    stored = direct.get(at(ns, "ingresses/x", "networking.k8s.io/v1"))
    assert stored["spec"] == {"defaultBackend": {"service": {"name": "a", "port": {"number": 1}}}}


@pytest.mark.parametrize("content_type", [MERGE, STRATEGIC])
def test_a_patch_may_name_another_version(shim, ns, content_type):
    shim.create(old(ns), cron_job())
    patched = shim.patch(old(ns, "/x"), {"apiVersion": "batch/v1", "spec": {"suspend": True}}, content_type)
    assert (patched["apiVersion"], patched["spec"]["suspend"]) == ("batch/v1beta1", True)


def test_a_body_of_another_version_is_refused(shim, ns):
    answer = shim.request("POST", old(ns), cron_job() | {"apiVersion": "batch/v1", "kind": "CronJob"})
    assert (answer.code, answer.json["message"][:21]) == (400, "kubeshim: apiVersion:")


@pytest.mark.parametrize(
    ("path", "replacement"),
    [
        ("/apis/policy/v1beta1/podsecuritypolicies", "Pod Security Admission"),
        ("/apis/extensions/v1beta1/podsecuritypolicies", "Pod Security Admission"),
        ("/apis/apps/v1beta1/namespaces/default/deployments/x/rollback", "kubectl rollout undo"),
    ],
)
def test_what_has_no_successor_names_its_replacement(shim, path, replacement):
    answer = shim.request("POST", path, {"metadata": {"name": "x"}})
    assert (answer.code, answer.json["reason"]) == (404, "NotFound")
    assert replacement in answer.json["message"]


def test_only_writes_that_differ_cost_a_look_up(shim, audit, ns):
    shim.create(old(ns), cron_job())
    with audit.requests() as seen:
        shim.get(old(ns, "/x"))
        shim.patch(old(ns, "/x"), {"spec": {"suspend": True}})
        shim.patch(old(ns, "/x"), [{"op": "add", "path": "/spec/suspend", "value": False}], JSON_PATCH)
        shim.request("GET", old(ns, "/missing"))
    assert [event["verb"] for event in seen if ns in event["requestURI"]] == ["get", "patch", "patch", "get"]
    with audit.requests() as seen:
        shim.get(new(ns, "/x"))
    assert [event["requestURI"] for event in seen if event["userAgent"] == shim.user_agent] == [new(ns, "/x")]


def test_a_patch_beside_what_differs_costs_no_look_up(shim, audit, tidy, ns):
    hooks, ingresses = WEBHOOKS.format("v1beta1"), at(ns, "ingresses", "extensions/v1beta1")
    tidy(f"{WEBHOOKS.format('v1')}/{ns}")
    shim.create(hooks, {"metadata": {"name": ns}, "webhooks": [webhook()]})
    shim.create(ingresses, {"metadata": {"name": "x"}, "spec": {"rules": [{"host": "a.test"}]}})
    with audit.requests() as seen:
        bundle = {"webhooks": [{"name": webhook()["name"], "clientConfig": {"caBundle": "YQ=="}}]}
        shim.patch(f"{hooks}/{ns}", bundle, STRATEGIC)
        shim.patch(f"{hooks}/{ns}", [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}], JSON_PATCH)
        shim.patch(f"{ingresses}/x", [{"op": "add", "path": "/spec/rules/0/host", "value": "b.test"}], JSON_PATCH)
    assert [event["verb"] for event in seen if ns in event["requestURI"]] == ["patch"] * 3
    unstated = {key: value for key, value in webhook("b.lab.test").items() if key != "sideEffects"}
    refused = shim.request("PATCH", f"{hooks}/{ns}", {"webhooks": [unstated]}, STRATEGIC)
    assert (refused.code, "neither Some nor Unknown" in refused.json["message"]) == (422, True)


def test_callers_keep_their_own_rights(shim, direct, cluster, ns):
    path = at(ns, "ingresses", "extensions/v1beta1")
    shim.get(path)
    assert shim.as_user(token="wrong").request("GET", path).code == 401
    assert shim.as_user().request("GET", path).code == 403
    grant(direct, ns, "extensions", "ingresses", "list")
    denied = shim.as_user(token=cluster.viewer_token).request("GET", path)
    assert denied.code == 403
    assert 'in API group "networking.k8s.io"' in denied.json["message"]


def test_a_caller_who_may_not_read_can_patch_but_not_replace(shim, direct, cluster, ns):
    ingress = at(ns, "ingresses", "extensions/v1beta1")
    shim.create(ingress, {"metadata": {"name": "x"}, "spec": {"backend": {"serviceName": "a", "servicePort": "web"}}})
    direct.create(new(ns), cron_job())
    grant(direct, ns, "networking.k8s.io", "ingresses", "patch")
    grant(direct, ns, "batch", "cronjobs", "update")
    writer = shim.as_user(token=cluster.viewer_token)
    patched = writer.patch(f"{ingress}/x", {"spec": {"backend": {"servicePort": 80}}}, MERGE)
    assert patched["spec"]["backend"] == {"serviceName": "a", "servicePort": 80}
    refused = writer.request("PUT", old(ns, "/x"), cron_job())
    assert (refused.code, refused.json["message"][:9]) == (403, "kubeshim:")


def test_a_loose_event_needs_rights_on_core_events(shim, direct, cluster, ns):
    grant(direct, ns, "events.k8s.io", "events", "create")
    event = {"metadata": {"name": "x"}, "regarding": {"namespace": ns, "name": "x"}}
    answer = shim.as_user(token=cluster.viewer_token).request("POST", at(ns, "events", "events.k8s.io/v1beta1"), event)
    assert answer.code == 422
    assert "let the caller write core v1 events" in answer.json["message"]
