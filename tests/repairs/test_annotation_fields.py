"""The oracle for a pod is a real 1.24 server, which still copied the annotations."""

import json

import pytest

from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, STRATEGIC, at

POD, CONTAINER = "seccomp.security.alpha.kubernetes.io/pod", "container.seccomp.security.alpha.kubernetes.io"
UNREADY = "service.alpha.kubernetes.io/tolerate-unready-endpoints"
DEFAULT = {"type": "RuntimeDefault"}
LOCAL = {"type": "Localhost", "localhostProfile": "audit/a.json"}


def pod(annotations, **spec):
    containers = {"containers": [{"name": "app", "image": "a"}], "initContainers": [{"name": "init", "image": "a"}]}
    return {"metadata": {"name": "x", "labels": {"app": "x"}, "annotations": annotations}, "spec": containers | spec}


def deployment(annotations, **spec):
    spec = {"selector": {"matchLabels": {"app": "x"}}, "template": pod(annotations, **spec)}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "x"}, "spec": spec}


def profiles(holder):
    spec = holder["spec"]
    parts = (spec, *spec["containers"], *spec["initContainers"])
    return [part.get("securityContext", {}).get("seccompProfile") for part in parts]


@pytest.mark.parametrize(
    ("annotations", "spec"),
    [
        ({POD: "runtime/default"}, {}),
        ({POD: "docker/default"}, {"securityContext": {"runAsUser": 5}}),
        ({POD: "unconfined", f"{CONTAINER}/init": "localhost/audit/a.json"}, {}),
        ({f"{CONTAINER}/app": "runtime/default", f"{CONTAINER}/absent": "unconfined"}, {}),
        ({POD: "runtime/default"}, {"securityContext": {"seccompProfile": DEFAULT}}),
    ],
)
def test_a_pod_gets_what_an_old_server_gave_it(shim, cluster_of, annotations, spec):
    ours, theirs = (
        api.create(at("default", "pods?dryRun=All"), pod(annotations, **spec)) for api in (shim, cluster_of("1.24").api)
    )
    assert any(profiles(theirs))
    assert (profiles(ours), ours["spec"]["securityContext"]) == (profiles(theirs), theirs["spec"]["securityContext"])


def test_an_old_client_confines_its_pods_and_can_still_replace_them(cluster, shim, direct, client, ns):
    body = pod({POD: "runtime/default"})

    def script(k8s, name):
        api = k8s.client.CoreV1Api()
        created = api.create_namespaced_pod(ns, dict(body, metadata=dict(body["metadata"], name=name)))
        created.metadata.labels["edited"] = "yes"
        api.replace_namespaced_pod(name, ns, created)

    client("11.0.0").run(cluster, script, "direct")
    client("11.0.0").run(shim, script, "x")
    assert profiles(direct.get(at(ns, "pods/direct"))) == [None] * 3
    assert profiles(direct.get(at(ns, "pods/x"))) == [DEFAULT, None, None]


def test_every_kind_of_template_gets_it(shim, ns):
    template = pod({POD: "runtime/default"}, restartPolicy="Never")
    job = {"spec": {"template": template}}
    named = {"metadata": {"name": "x"}}
    cron_job = named | {"spec": {"schedule": "0 3 * * *", "jobTemplate": job}}
    old_daemon_set = named | {"spec": {"template": pod({POD: "runtime/default"})}}
    stored = [
        shim.create(at(ns, "podtemplates"), named | {"template": template})["template"],
        shim.create(at(ns, "jobs", "batch/v1"), named | job)["spec"]["template"],
        shim.create(at(ns, "cronjobs", "batch/v1beta1"), cron_job)["spec"]["jobTemplate"]["spec"]["template"],
        shim.create(at(ns, "daemonsets", "extensions/v1beta1"), old_daemon_set)["spec"]["template"],
    ]
    assert [profiles(each)[0] for each in stored] == [DEFAULT] * 4


@pytest.mark.parametrize("form", ["replace", MERGE, STRATEGIC, JSON_PATCH, APPLY, "kubectl"])
def test_the_field_follows_a_change_of_the_annotation(shim, direct, kubectl, ns, form):
    path = at(ns, "deployments/x", "apps/v1")
    before, after = deployment({POD: "runtime/default"}), deployment({POD: "localhost/audit/a.json"})
    if form == "kubectl":
        for manifest in (before, after):
            kubectl(shim, "apply", "-n", ns, "-f", "-", input=json.dumps(manifest))
    else:
        read = shim.patch(f"{path}?fieldManager=m", before, APPLY)
        metadata = read["spec"]["template"]["metadata"] = after["spec"]["template"]["metadata"]
        pointer = f"/spec/template/metadata/annotations/{POD.replace('/', '~1')}"
        bodies = {APPLY: after, JSON_PATCH: [{"op": "replace", "path": pointer, "value": "localhost/audit/a.json"}]}
        if form == "replace":
            shim.replace(path, read)
        else:
            shim.patch(f"{path}?fieldManager=m", bodies.get(form, {"spec": {"template": {"metadata": metadata}}}), form)
    assert profiles(direct.get(path)["spec"]["template"]) == [LOCAL, None, None]


def test_a_write_that_leaves_the_template_alone_starts_no_rollout(trace, direct, ns):
    stored = direct.create(at(ns, "deployments", "apps/v1"), deployment({POD: "runtime/default"}))
    stored["spec"]["replicas"] = 2
    traced = trace("PUT", at(ns, "deployments/x", "apps/v1"), stored)
    assert traced.json["spec"] == stored["spec"]
    assert traced.outcomes == [("changed-behaviour", "reported")]


def test_a_write_that_starts_one_anyway_confines_the_new_pods(shim, direct, client, ns):
    direct.create(at(ns, "deployments", "apps/v1"), deployment({POD: "runtime/default"}))

    def script(k8s):
        api = k8s.client.AppsV1Api()
        read = api.read_namespaced_deployment("x", ns)
        read.spec.template.spec.containers[0].image = "b"
        api.patch_namespaced_deployment("x", ns, read)

    client("11.0.0").run(shim, script)
    assert profiles(direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["template"]) == [DEFAULT, None, None]


def test_dropping_the_annotation_keeps_the_field(shim, ns):
    shim.create(at(ns, "deployments", "apps/v1"), deployment({POD: "runtime/default"}))
    patch = {"spec": {"template": {"metadata": {"annotations": {POD: None}}}}}
    assert profiles(shim.patch(at(ns, "deployments/x", "apps/v1"), patch)["spec"]["template"])[0] == DEFAULT


@pytest.mark.parametrize(("creator", "profile"), [("shim", DEFAULT), ("direct", None)])
def test_a_pod_can_be_applied_again_whoever_created_it(request, shim, ns, creator, profile):
    url, body = at(ns, "pods/x?fieldManager=m"), {"apiVersion": "v1", "kind": "Pod", **pod({POD: "runtime/default"})}
    request.getfixturevalue(creator).patch(url, body, APPLY)
    assert profiles(shim.patch(url, body, APPLY))[0] == profile


def test_a_field_that_contradicts_the_annotation_keeps_its_error(trace, ns):
    body = pod({POD: "unconfined"}, securityContext={"seccompProfile": DEFAULT})
    traced = trace("POST", at(ns, "pods"), body)
    assert (traced.code, traced.notes) == (422, [])


def test_a_server_that_copies_the_annotation_itself_gets_the_body_as_it_is(trace, cluster_of):
    traced = trace("POST", at("default", "pods?dryRun=All"), pod({POD: "runtime/default"}), api=cluster_of("1.24").api)
    assert (traced.sent[-1], traced.notes) == (traced.request, [])


def test_a_custom_object_is_only_reported(trace, widget):
    traced = trace("PATCH", widget(), {"spec": {"template": pod({POD: "runtime/default"})}}, MERGE)
    assert (traced.sent[-1], traced.outcomes) == (traced.request, [("annotation-fields", "reported")])


def test_a_service_publishes_unready_addresses(shim, direct, ns):
    body = {"metadata": {"name": "x", "annotations": {UNREADY: "true"}}, "spec": {"clusterIP": "None"}}
    assert "publishNotReadyAddresses" not in direct.create(at(ns, "services?dryRun=All"), body)["spec"]
    assert shim.create(at(ns, "services"), body)["spec"]["publishNotReadyAddresses"] is True
    turned_off = shim.patch(at(ns, "services/x"), {"metadata": {"annotations": {UNREADY: "false"}}})
    assert "publishNotReadyAddresses" not in turned_off["spec"]
