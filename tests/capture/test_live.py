"""Capture in a real kubeshim, in front of the real apiserver."""

import json
import resource
import subprocess
import sys

from kubeshim.lab.api import APPLY, MERGE, at
from kubeshim.lab.processes import KUBESHIM
from kubeshim.lab.waiting import wait_for
from tests.capture.offline import findings, records, report


def test_a_record_tells_what_was_sent_changed_and_answered(cluster, direct, client, ns, tmp_path):
    direct.install_crd("Recording")
    direct.create(
        at(ns, "recordings", "lab.test/v1"),
        {"apiVersion": "lab.test/v1", "kind": "Recording", "metadata": {"name": "r"}},
    )
    patch = [{"op": "add", "path": "/spec", "value": {"size": 2}}]
    script = (
        "import kubernetes as k; k.config.load_kube_config(); api = k.client.CustomObjectsApi();"
        f"api.patch_namespaced_custom_object('lab.test', 'v1', '{ns}', 'recordings', 'r', {patch})"
    )
    capture = tmp_path / "capture.jsonl"
    run = [*KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--capture", capture]
    subprocess.run([*run, "--", client("23.3.0").python, "-c", script], check=True)

    [record] = records(capture)
    assert (record["client"]["label"], record["method"], record["status"]) == ("python/23.3.0", "PATCH", 200)
    assert record["seconds"] > 0
    assert record["request"]["body"]["json"] == patch
    assert ["Content-Type", "application/json-patch+json"] in record["sent"]["headers"]
    assert record["response"]["body"]["json"]["spec"] == {"size": 2}
    [change] = record["changes"]
    assert (change["repair"], change["before"], change["after"]) == ("patch-type", MERGE, "application/json-patch+json")
    assert report(capture, "--check").returncode == 1


def test_an_open_watch_is_in_the_report_after_a_crash(serve, direct, ns, tmp_path):
    capture = tmp_path / "capture.jsonl"
    shim = serve("--capture", capture)
    with shim.stream(at(ns, "configmaps?watch=1")) as lines:
        for name in ("a", "b"):
            direct.create(at(ns, "configmaps"), {"metadata": {"name": name}})
            event = json.loads(next(lines))
            assert records(capture, "event")[-1]["body"]["json"] == event
        shim.process.kill()
    found = findings(capture)
    assert (found["requests"], found["events"], found["clients"][0]["unfinished"]) == (1, 2, 1)


def test_a_full_disk_stops_the_capture_and_not_the_traffic(serve, direct, ns, tmp_path):
    capture = tmp_path / "capture.jsonl"
    shim = serve("--capture", capture)
    resource.prlimit(shim.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    keys = {f"key-{number}" for number in range(400)}
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "large"}, "data": dict.fromkeys(keys, "x")})
    for _ in range(5):
        assert shim.get(at(ns, "configmaps/large"))["data"].keys() == keys
    wait_for(lambda: "has stopped: File too large" in shim.log, "the message")
    assert shim.log.count("has stopped") == 1
    assert "cut off or damaged" in report(capture).stdout


def test_a_disk_that_is_full_from_the_start_lets_the_command_run(cluster):
    run = [*KUBESHIM, "run", "--quiet", "--kubeconfig", cluster.kubeconfig, "--capture", "/dev/full"]
    result = subprocess.run([*run, "--", sys.executable, "-c", "print('ran')"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "No space left on device" in result.stderr


def test_ordinary_errors_are_recorded_word_for_word(serve, direct, ns, tmp_path):
    capture = tmp_path / "capture.jsonl"
    shim = serve("--capture", capture)
    deployments = at(ns, "deployments", "apps/v1")

    def deployment(name, label="web", variable="PASSWORD", value="hunter2", **spec):
        containers = [{"name": "app", "image": "shop:1", "env": [{"name": variable, "value": value}]}]
        template = {"metadata": {"labels": {"app": label}}, "spec": {"containers": containers}}
        spec |= {"selector": {"matchLabels": {"app": "web"}}, "template": template}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}

    direct.create(deployments, deployment("web", replicas=1))
    two = [{"name": name, "image": "shop:1"} for name in "ab"]
    direct.create(at(ns, "pods"), {"metadata": {"name": "two"}, "spec": {"containers": two}})
    calls = [
        ("POST", deployments, deployment("test-env", replicas=-1)),
        ("POST", deployments, deployment("env", label="other")),
        ("POST", deployments, deployment("nameless", variable="")),
        ("POST", deployments, deployment("typed", paused=1)),
        ("PUT", f"{deployments}/web", deployment("dev-env")),
        ("PATCH", f"{deployments}/web", {"spec": {"selector": {"matchLabels": {"app": "other"}}}}, MERGE),
        ("PATCH", f"{deployments}/web?fieldManager=other", deployment("web", value="hunter3", replicas=2), APPLY),
        ("GET", at(ns, "pods/two/log")),
        ("GET", at(ns, "pods/two/log?container=a&tailLines=-1")),
        ("GET", at(ns, "secrets?fieldSelector=odd%3D1")),
        ("POST", at(ns, "secrets"), {"metadata": {"name": "Bad_Name"}}),
        ("POST", at(ns, "secrets"), {"metadata": {"name": "tls"}, "type": "kubernetes.io/tls"}),
    ]
    messages = [shim.request(*call).json["message"] for call in calls]
    wait_for(lambda: len(records(capture)) == len(calls), "the records")
    assert [record["message"] for record in records(capture)] == messages
