"""Capture in a real kubeshim, in front of the real apiserver."""

import json
import resource
import subprocess
import sys

from kubeshim.lab.api import MERGE, at
from kubeshim.lab.served import KUBESHIM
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
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "large"}, "data": {"text": "x" * 20_000}})
    for _ in range(5):
        assert len(shim.get(at(ns, "configmaps/large"))["data"]["text"]) == 20_000
    wait_for(lambda: "has stopped: File too large" in shim.log, "the message")
    assert shim.log.count("has stopped") == 1
    assert "cut off or damaged" in report(capture).stdout


def test_a_disk_that_is_full_from_the_start_lets_the_command_run(cluster):
    run = [*KUBESHIM, "run", "--quiet", "--kubeconfig", cluster.kubeconfig, "--capture", "/dev/full"]
    result = subprocess.run([*run, "--", sys.executable, "-c", "print('ran')"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "No space left on device" in result.stderr
