"""Go programs of 2021 on a current cluster. They write protobuf."""

import json
import time
from contextlib import contextmanager

import pytest

from kubeshim.api.http import PROTOBUF
from kubeshim.lab.api import JSON, MERGE, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.programs import conda_bin
from kubeshim.lab.waiting import wait_for
from tests.support import go
from tests.view.objects import make_deployment, pod_spec

SIDECAR = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}
CONTROLLER = "kube-controller-manager/v1.20.3 (linux/amd64) kubernetes/01849e7"
OPERATOR = "operator/v0.0.0 (linux/amd64) kubernetes/$Format"


@contextmanager
def running(folder, *command, **environment):
    """Yield a function that returns what the program has printed."""
    log = folder / "output"
    with log.open("w") as file, tethered(command, stdout=file, stderr=file, env=clean_environment(**environment)):
        yield log.read_text


def test_the_disruption_controller_of_1_20_writes_a_status(cluster, shim, direct, ns, tmp_path):
    path = at(ns, "poddisruptionbudgets/x", "policy/v1")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "x"}}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    direct.create(at(ns, "poddisruptionbudgets", "policy/v1"), {"metadata": {"name": "x"}, "spec": spec})
    newer = {"type": "Seen", "status": "True", "reason": "Test", "lastTransitionTime": "2030-01-01T00:00:00Z"}
    conditions = direct.patch(f"{path}/status", {"status": {"conditions": [newer]}})["status"]["conditions"]
    for name in "abc":
        direct.create(at(ns, "pods"), {"metadata": {"name": name, "labels": {"app": "x"}}, "spec": pod_spec()})
        direct.patch(at(ns, f"pods/{name}/status"), {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})

    program = conda_bin("kubernetes-server", "1.20.3") / "kube-controller-manager"
    command = [program, "--controllers=disruption", "--leader-elect=false", "--port=0", "--secure-port=0"]
    with running(tmp_path, *command, "--kubeconfig", cluster.kubeconfig) as output:
        wait_for(lambda: "Refusing to start disruption" in output(), "the controller to give up")
    with running(tmp_path, *command, "--kubeconfig", shim.kubeconfig):
        wait_for(lambda: direct.get(path)["status"]["disruptionsAllowed"] == 2, "the status")
    stored = direct.get(path)
    assert (stored["spec"], stored["status"]["currentHealthy"], stored["status"]["conditions"]) == (spec, 3, conditions)


@pytest.mark.slow
def test_an_operator_on_controller_runtime_0_8(cluster, direct, ns, tmp_path):
    operator = go.program("operator"), ns
    with running(tmp_path, *operator, KUBECONFIG=str(cluster.kubeconfig)) as output:
        wait_for(lambda: 'no matches for kind \\"CronJob\\"' in output(), "the operator to fail")

    job, ingress = at(ns, "cronjobs/x", "batch/v1"), at(ns, "ingresses/x", "networking.k8s.io/v1")
    pod = pod_spec(initContainers=[SIDECAR], restartPolicy="Never", hostUsers=False)
    spec = {"schedule": "0 3 * * *", "timeZone": "Europe/Oslo", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    metadata = {"name": "x", "annotations": {"example.com/service": "first"}}
    expected = direct.create(at(ns, "cronjobs", "batch/v1"), {"metadata": metadata, "spec": spec})["spec"]
    expected["jobTemplate"]["spec"]["template"]["spec"]["initContainers"][0]["image"] = "proxy:2"

    def backend():
        return direct.get(ingress)["spec"]["defaultBackend"]["service"]

    with running(tmp_path, *KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--", *operator):
        wait_for(lambda: "proxy:2" in json.dumps(direct.get(job)), "the first reconciliation")
        assert direct.get(job)["spec"] == expected
        assert backend() == {"name": "first", "port": {"number": 8080}}
        assert direct.get(ingress)["status"]["loadBalancer"]["ingress"] == [{"hostname": "reports.example.com"}]
        assert direct.get(ingress)["metadata"]["ownerReferences"][0]["apiVersion"] == "batch/v1"

        direct.patch(job, {"metadata": {"annotations": {"example.com/service": "second"}}})
        wait_for(lambda: backend()["name"] == "second", "the Ingress to follow its CronJob")
        direct.patch(ingress, {"spec": {"defaultBackend": {"service": {"name": "stray"}}}})
        wait_for(lambda: backend()["name"] == "second", "the Ingress to be put right")
        # The operator and kubeshim spell the owner differently, which must not keep them writing.
        version = direct.get(ingress)["metadata"]["resourceVersion"]
        time.sleep(1)
        assert direct.get(ingress)["metadata"]["resourceVersion"] == version

        direct.delete(job)
        wait_for(lambda: direct.request("GET", job).code == 404, "the finalizer to go")
        assert direct.request("GET", ingress).code == 404


def as_agent(user_agent, **headers):
    return {"User-Agent": user_agent, **headers}


def test_protobuf_that_needs_no_repair_is_relayed_untouched(shim, direct, ns):
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "x"}, "data": {"a": "old"}})
    path = at(ns, "configmaps/x")
    for user_agent, old, new in (OPERATOR, b"old", b"one"), (CONTROLLER, b"one", b"two"):
        headers = as_agent(user_agent, Accept=f"{PROTOBUF}, */*")
        body = shim.request("GET", path, headers=headers).body
        assert body == direct.request("GET", path, headers=headers).body
        answer = shim.request("PUT", path, body.replace(b"\x03" + old, b"\x03" + new), PROTOBUF, headers)
        assert answer.body == direct.request("GET", path, headers=headers).body
        assert direct.get(path)["data"] == {"a": new.decode()}


@pytest.mark.parametrize(
    ("written", "keeps"),
    [("struct", True), ("merge patch", True), ("dynamic", False), ("built anew", False), ("with newer fields", False)],
)
def test_only_what_came_from_a_struct_keeps_newer_fields(shim, direct, ns, written, keeps):
    path = at(ns, "deployments/x", "apps/v1")
    live = make_deployment(direct, ns, initContainers=[SIDECAR])
    spec = live["spec"]
    spec["template"]["spec"]["initContainers"] = [{"name": "proxy", "image": "proxy:2"}]
    metadata = {key: live["metadata"][key] for key in ("name", "resourceVersion", "creationTimestamp")}
    body = {"kind": "Deployment", "apiVersion": "apps/v1", "metadata": metadata, "spec": spec}
    if written == "built anew":
        del metadata["creationTimestamp"]
    if written == "with newer fields":
        spec["template"]["spec"]["hostUsers"] = False
    method, content_type = "PUT", JSON
    if written == "merge patch":
        method, content_type, body = "PATCH", MERGE, {"spec": {"template": spec["template"]}}
    data = json.dumps(body, sort_keys=written == "dynamic", separators=(",", ":")).encode()
    shim.request(method, path, data, content_type, as_agent(CONTROLLER)).ok()
    (stored,) = direct.get(path)["spec"]["template"]["spec"]["initContainers"]
    assert (stored["image"], "restartPolicy" in stored) == ("proxy:2", keeps)


def test_an_old_program_without_a_profile_is_told_of_it(serve, direct, ns):
    shim = serve()
    make_deployment(direct, ns)
    for version, is_told in ("apps/v1", False), ("apps/v1beta2", True):
        path = at(ns, "deployments/x", version)
        body = json.dumps({"kind": "Deployment", **shim.get(path)}).encode()
        shim.request("PUT", path, body, headers=as_agent(OPERATOR)).ok()
        if is_told:
            wait_for(lambda: "--profile client-go-" in shim.log, "the advice")
        else:
            assert "--profile" not in shim.log


def test_a_capture_hides_a_secret_that_was_written_in_protobuf(serve, kubectl, ns, tmp_path):
    capture = tmp_path / "capture.jsonl"
    kubectl(serve("--capture", capture), "-n", ns, "create", "secret", "generic", "x", "--from-literal=word=hunter22")
    text = wait_for(lambda: '"POST"' in capture.read_text() and capture.read_text(), "the record")
    assert PROTOBUF in text
    assert '"word"' in text
    assert "hunter22" not in text
    assert "aHVudGVyMjI" not in text
