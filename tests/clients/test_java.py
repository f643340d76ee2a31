"""The released Java clients, directly and through kubeshim. The matrix has them read and replace every kind."""

import asyncio
import functools
import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import asdict, replace

import pytest

from kubeshim.api.http import JSON, Headers, Request, Response
from kubeshim.clients.load import load_profile
from kubeshim.clients.recognise import recognise
from kubeshim.clients.shipped import shipped_profile, shipped_profiles
from kubeshim.config.settings import Settings
from kubeshim.lab.api import JSON_PATCH, MERGE, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish
from kubeshim.lab.waiting import wait_for
from kubeshim.pipeline import Exchange, Pipeline
from tests.matrix.cells import worker
from tests.matrix.stock import Resource
from tests.support import java
from tests.view.objects import GATE, gates, make_deployment, make_pod, pod_spec, template

STRICT, LENIENT, ENUMS, FABRIC8 = "client-java-20.0.1", "client-java-10.0.0", "client-java-15.0.0", "fabric8-6.7.2"
# A sidecar came with Kubernetes 1.28, an AppArmor profile with 1.30, and the policy for groups with 1.31.
NEWER = {
    "initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
    "securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}, "supplementalGroupsPolicy": "Strict"},
    "tolerations": [{"key": "a", "operator": "Exists"}, {"key": "b", "operator": "Exists"}],
}


@pytest.fixture(scope="module")
def started():
    with ExitStack() as stack:
        yield functools.cache(lambda release: stack.enter_context(worker(release)))


@pytest.fixture
def jvm(started):
    def connect(release, api):
        started(release).connect(api)
        return started(release)

    return connect


def pods(ns):
    return asdict(Resource("v1", "Pod", "pods", ns, True))


def deployments(ns):
    return asdict(Resource("apps/v1", "Deployment", "deployments", ns, True))


def as_release(api, release):
    return replace(api, user_agent=shipped_profile(release).user_agent)


@pytest.mark.parametrize(
    ("user_agent", "label", "profile", "candidates"),
    [
        ("Kubernetes Java Client/20.0.0-SNAPSHOT", "client-java/20.0.0", "client-java-20.0.0", 0),
        ("Kubernetes Java Client/13.0.1-SNAPSHOT", "client-java/14.0.0", "client-java-14.0.0", 3),
        ("Kubernetes Java Client/21.0.0-SNAPSHOT", "client-java/21.0.0", "client-java-21.0.0", 5),
        ("Kubernetes Java Client", "client-java/13.0.0", "client-java-13.0.0", 0),
        ("OpenAPI-Generator/1.0-SNAPSHOT/java", "client-java/9.0.0", "client-java-9.0.0", 0),
        ("Kubernetes Java Client/99.0.0-SNAPSHOT", "client-java", None, 0),
        ("fabric8-kubernetes-client/6.7.0", "fabric8/6.7", FABRIC8, 0),
        ("fabric8-kubernetes-client/6.1.0", "fabric8/6.1", "fabric8-6.1.1", 0),
        ("fabric8-kubernetes-client/99.0.0", "fabric8", None, 0),
        ("okhttp/3.9.1", "okhttp/3.9.1", None, 1),
        ("okhttp/4.12.0", "other", None, 0),
    ],
)
def test_user_agents(user_agent, label, profile, candidates):
    client = recognise(user_agent)
    assert (client.label, client.profile and client.profile.name, len(client.candidates)) == (
        label,
        profile,
        candidates,
    )


def test_every_major_release_has_a_profile_and_any_patch_of_fabric8_names_its_series():
    assert {profile.major for profile in shipped_profiles("client-java")} >= set(range(9, 28))
    assert {profile.major for profile in shipped_profiles("fabric8")} == {4, 5, 6, 7}
    assert load_profile("fabric8-6.7.0").name == FABRIC8


@pytest.mark.slow
@pytest.mark.parametrize("release", [STRICT, FABRIC8])
def test_the_shipped_profile_is_what_derive_reads_from_the_jars(release):
    environment = clean_environment(PATH=str(java.java().parent))
    result = finish([*KUBESHIM, "profile", "derive", "--classpath", java.classpath(release)], env=environment)
    assert result.stdout == finish([*KUBESHIM, "profile", "show", release, "--format", "json"]).stdout != ""


@pytest.mark.parametrize("release", [STRICT, LENIENT])
def test_a_read_edit_and_replace_keeps_newer_fields(jvm, direct, shim, ns, release):
    before = make_deployment(direct, ns, **NEWER)

    def edit(api):
        client = jvm(release, api)
        outcomes = [client.attempt("get", deployments(ns), "x"), client.attempt("label", "edited", "yes")]
        return [*outcomes, client.attempt("replace", deployments(ns), "x", "replace")]

    assert all("result" in outcome for outcome in edit(shim))
    after = direct.get(at(ns, "deployments/x", "apps/v1"))
    assert (after["spec"], after["metadata"]["labels"]) == (before["spec"], {"edited": "yes"})

    if release == STRICT:
        assert "is not defined in the" in jvm(release, direct).attempt("get", deployments(ns), "x")["error"]
    else:
        edit(direct)
        assert "appArmorProfile" not in json.dumps(direct.get(at(ns, "deployments/x", "apps/v1"))["spec"])


def test_a_patch_made_from_the_view_keeps_what_it_hid(direct, shim, ns):
    containers = [{"name": "app", "image": "app:1", "securityContext": {"appArmorProfile": {"type": "Unconfined"}}}]
    spec = make_deployment(direct, ns, containers=containers)["spec"]["template"]["spec"]
    api, path = as_release(shim, STRICT), at(ns, "deployments/x", "apps/v1")
    shown = api.get(path)["spec"]["template"]["spec"]
    assert shown["containers"][0]["securityContext"] == {}

    shown["containers"][0]["image"] = spec["containers"][0]["image"] = "app:2"
    api.patch(path, {"spec": {"template": {"spec": shown}}}, MERGE)
    assert direct.get(path)["spec"]["template"]["spec"] == spec
    shown["containers"][0]["image"] = spec["containers"][0]["image"] = "app:3"
    api.patch(path, [{"op": "replace", "path": "/spec/template/spec", "value": shown}], JSON_PATCH)
    assert direct.get(path)["spec"]["template"]["spec"] == spec


@pytest.mark.parametrize(
    ("release", "job"), [(STRICT, ("call", "VersionApi", "getCode", [], None)), (FABRIC8, ("version",))]
)
def test_version(jvm, direct, shim, release, job):
    assert "emulationMajor" in jvm(release, direct).attempt(*job)["error"]
    assert "34" in jvm(release, shim).require(*job)


def test_discovery_that_the_client_accepts_keeps_its_bytes(shim, direct):
    direct.install_crd("Widget")
    for path in ("/api", "/apis/lab.test", "/apis/lab.test/v1", "/api/v1"):
        assert as_release(shim, STRICT).request("GET", path).body == direct.request("GET", path).body


@pytest.mark.parametrize("path", ["/version/", "/api", "/apis/", "/apis/lab.test", "/apis/lab.test/v1/", "/api/v1"])
def test_a_field_that_discovery_gains_is_hidden(path):
    """No real server has one yet."""

    class Server:
        async def send(self, request, stream=False):
            return Response(code=200, headers=Headers({"Content-Type": JSON}), body=b'{"future":1}')

    headers = Headers({"User-Agent": shipped_profile(STRICT).user_agent})
    exchange = Exchange(Pipeline(Settings()), Request(method="GET", path=path, headers=headers), Server())
    assert "future" not in asyncio.run(exchange.answer()).json()
    assert ("unknown-fields", "repaired") in exchange.counts


def test_null_for_an_optional_list_of_objects_needs_no_repair(jvm, direct, shim, ns):
    roles = Resource("rbac.authorization.k8s.io/v1", "Role", "roles", ns, False)
    assert direct.create(roles.path(), {"metadata": {"name": "x"}})["rules"] is None
    assert "result" in jvm(STRICT, direct).attempt("get", asdict(roles), "x")
    assert as_release(shim, STRICT).get(roles.path("x"))["rules"] is None


def test_a_bookmark_has_no_null_list(jvm, direct, shim, ns):
    """The server sends one shortly before a watch's time is up, if something has changed, unless it is busy."""
    make_pod(direct, ns)
    job = "events", pods(ns), {"allowWatchBookmarks": "true", "timeoutSeconds": "3", "labelSelector": "no=match"}

    def first_outcome(api):
        client = jvm(STRICT, api)
        outcomes = (client.attempt(*job) for _ in range(20))
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(next, (each for each in outcomes if each != {"result": []}))
            while wait([outcome], timeout=0.2).not_done:
                direct.patch(at(ns, "pods/x"), {"metadata": {"labels": {"at": str(time.monotonic())}}})
        return outcome.result()

    assert "containers" in first_outcome(direct)["error"]
    assert set(first_outcome(shim)["result"]) == {"BOOKMARK"}


def test_a_watch_over_websocket_is_translated(jvm, direct, shim, ns):
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template(restartPolicy="Never")}}}
    direct.create(at(ns, "cronjobs", "batch/v1"), {"metadata": {"name": "x", "labels": {"a": "b"}}, "spec": spec})
    job = "watch", asdict(Resource("batch/v1beta1", "CronJob", "cronjobs", ns, True)), "a in (b)", 1
    assert "error" in jvm(FABRIC8, direct).attempt(*job)
    assert jvm(FABRIC8, shim).require(*job) == ["x"]


def test_a_delete_that_is_answered_with_the_object(jvm, direct, shim, ns):
    def delete(release, api, name):
        direct.create("/api/v1/namespaces", {"metadata": {"name": name}})
        outcome = jvm(release, api).attempt("call", "CoreV1Api", "deleteNamespace", [name], None)
        assert direct.get(f"/api/v1/namespaces/{name}")["status"]["phase"] == "Terminating"
        return outcome

    assert "Expected a string" in delete(LENIENT, direct, f"{ns}-a")["error"]
    status = json.loads(delete(LENIENT, shim, f"{ns}-b")["result"])
    assert (status["status"], status["details"]["name"]) == ("Success", f"{ns}-b")
    assert json.loads(delete(STRICT, shim, f"{ns}-c")["result"])["kind"] == "Namespace"


def test_other_deletes_and_an_eviction(jvm, direct, shim, ns):
    for name in "abcd":
        direct.create(at(ns, "pods"), {"metadata": {"name": name}, "spec": pod_spec(**NEWER)})

    def evict(api, name):
        body = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
        return jvm(STRICT, api).attempt("call", "CoreV1Api", "createNamespacedPodEviction", [name, ns], body)

    assert ("error" in evict(direct, "a"), "error" in evict(shim, "b")) == (True, False)
    client = jvm(STRICT, shim)
    assert json.loads(client.require("call", "CoreV1Api", "deleteNamespacedPod", ["c", ns], None))["kind"] == "Pod"
    client.require("call", "CoreV1Api", "deleteCollectionNamespacedPod", [ns], None)
    assert direct.get(at(ns, "pods"))["items"] == []


def test_enums_are_repaired_only_for_the_release_that_is_named(jvm, direct, shim, serve, ns):
    live = make_pod(direct, ns)
    assert as_release(shim, ENUMS).get(at(ns, "pods/x"))["spec"]["readinessGates"] == gates(GATE)
    assert "Unexpected value" in jvm(ENUMS, shim).attempt("get", pods(ns), "x")["error"]

    client = jvm(ENUMS, serve("--profile", ENUMS))
    client.require("get", pods(ns), "x")
    for verb in ("replace", "replace status"):
        client.require("replace", pods(ns), "x", verb)
    assert direct.get(at(ns, "pods/x")) == live


def test_a_shared_user_agent_hides_only_what_none_of_its_senders_reads(direct, shim, serve, ns):
    """21 and 22 both say 21. Only 22 has supplementalGroupsPolicy, and neither has a pod's own resources."""
    direct.create(
        at(ns, "pods"), {"metadata": {"name": "x"}, "spec": pod_spec(**NEWER, resources={"limits": {"cpu": "1"}})}
    )
    shared = as_release(shim, "client-java-22.0.0").get(at(ns, "pods/x"))["spec"]
    named = as_release(serve("--profile", "client-java-21.0.2"), "client-java-21.0.2").get(at(ns, "pods/x"))["spec"]

    assert (shared["securityContext"], "resources" in shared) == (NEWER["securityContext"], False)
    assert named["securityContext"].keys() == {"appArmorProfile"}


def test_a_program_that_says_only_okhttp_has_no_object_changed(direct, shim, ns):
    make_pod(direct, ns)
    api = replace(shim, user_agent="okhttp/3.12.12")
    assert "emulationMajor" not in api.get("/version")
    assert api.request("GET", at(ns, "pods/x")).body == direct.request("GET", at(ns, "pods/x")).body


@pytest.mark.parametrize(
    ("release", "advice"), [(ENUMS, f"--profile: client-java-14.0.0, client-java-14.0.1, {ENUMS}"), (FABRIC8, "")]
)
def test_a_program_finds_kubeshim_by_itself_under_run(cluster, direct, ns, release, advice):
    make_deployment(direct, ns)
    jobs = "".join(json.dumps(job) + "\n" for job in (["connectByDefault"], ["get", deployments(ns), "x"]))
    feed = ["sh", "-c", 'jobs=$1; shift; printf %s "$jobs" | "$@"', "sh", jobs, *java.worker_command(release)]

    result = finish([*KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--", *feed], env=clean_environment())

    assert json.loads(result.stdout.splitlines()[-1]) == {"result": ["x"]}
    assert "no request came through" not in result.stderr
    assert ("--profile" in result.stderr, advice in result.stderr) == (bool(advice), True)


def test_the_doctor_and_the_report_know_the_client(cluster, direct, serve, ns, tmp_path):
    direct.create(at(ns, "pods"), {"metadata": {"name": "x"}, "spec": pod_spec(**NEWER)})
    capture = tmp_path / "capture.jsonl"
    as_release(serve("--capture", capture), STRICT).get(at(ns, "pods/x"))
    wait_for(lambda: "unknown-fields" in capture.read_text())

    report = " ".join(finish([*KUBESHIM, "report", capture]).stdout.split())
    doctor = finish([*KUBESHIM, "doctor", "--kubeconfig", cluster.kubeconfig, "--profile", STRICT, "--format", "json"])

    assert "Upgrade to client-java 22.0.0," in report
    found = [json.dumps(each) for each in json.loads(doctor.stdout)["findings"] if each["repair"] == "unknown-fields"]
    assert "pods spec.securityContext.appArmorProfile" in "".join(found)
