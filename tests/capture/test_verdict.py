"""`report --check` passes only where the capture shows that kubeshim is not needed."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from kubeshim.api.status import status
from kubeshim.call import Note
from kubeshim.capture.recorder import Recorder
from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for
from tests.capture.offline import PODS, findings, recording, records, report
from tests.support.commands import kubeshim

GATED = {"containers": [{"name": "app", "image": "shop:1"}], "readinessGates": [{"conditionType": "example.com/a"}]}


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "capture.jsonl"


@pytest.fixture
def run(cluster, client, capture):
    def run_script(release, call, *flags):
        script = f"from kubernetes import client, config; config.load_kube_config(); {call}"
        options = ["--kubeconfig", cluster.kubeconfig, "--capture", capture, *flags]
        return kubeshim("run", *options, "--", client(release).python, "-c", script).returncode

    return run_script


def expect_doubt(capture, words):
    result = report(capture, "--check")
    assert result.returncode == 1
    assert "No repair was needed" not in result.stdout
    assert words in result.stdout


def test_a_run_that_failed_on_a_removed_version_does_not_pass(run, capture, ns):
    assert run("11.0.0", f"client.BatchV1beta1Api().list_namespaced_cron_job('{ns}')", "--disable", "removed-versions")
    expect_doubt(capture, "Call batch/v1 CronJob. That needs kubernetes 21.7.0 or later.")


def test_a_run_that_failed_for_a_reason_that_the_traffic_does_not_show_does_not_pass(run, capture, ns):
    assert run("23.3.0", f"client.CoreV1Api().list_namespaced_pod('{ns}').items[0]")
    expect_doubt(capture, "The command failed (exit status 1)")


def test_a_client_that_fails_on_a_good_answer_does_not_pass(serve, client, direct, ns, capture):
    direct.create(at(ns, "pods"), {"metadata": {"name": "gated"}, "spec": GATED})
    shim = serve("--capture", capture, "--disable", "unknown-enums")
    client("23.3.0").fails(shim, lambda k8s: k8s.client.CoreV1Api().list_namespaced_pod(ns))
    wait_for(lambda: records(capture), "the record")
    expect_doubt(capture, "Repairs were switched off (unknown-enums)")


@pytest.mark.parametrize(("job", "ok"), [("own-server", True), ("a-later-job", False)])
def test_a_job_of_the_import_hook_counts_as_any_repair(opened, capture, job, ok):
    with closing(Recorder(capture, 1 << 20)) as recorder:
        recorder.hooked(Note(job, "done in the script"))
    result = report(capture, "--check")
    assert (result.returncode == 0, f"{job}, in the script's process" in result.stdout) == (ok, True)
    expect(opened(capture).locator(".finding", has_text=job)).to_contain_text("done in the script")


def test_a_tool_that_could_not_find_its_version_does_not_pass(serve, kubectl, ns, capture):
    shim = serve("--capture", capture, "--disable", "old-discovery")
    assert kubectl(
        shim, "get", "cronjobs.v1beta1.batch", "-n", ns, "--cache-dir", capture.parent, check=False
    ).returncode
    expect_doubt(capture, "Repairs were switched off (old-discovery)")


def test_a_current_script_needs_no_repair(run, capture, ns):
    assert not run("37.0.3", f"client.CoreV1Api().list_namespaced_pod('{ns}')")
    assert (findings(capture, target=34)["ok"], findings(capture)["verdict"]) == (True, "No repair was needed.")


@pytest.mark.parametrize(("url", "target", "ok"), [("/version", 32, True), ("/version", 33, False), (PODS, 33, True)])
def test_a_look_ahead_fails_on_a_captured_call_whose_answer_the_client_will_reject(capture, url, target, ok):
    with recording(capture) as traffic:
        traffic.call(url, agent="fabric8-kubernetes-client/6.7.2")
    assert findings(capture)["ok"]
    assert findings(capture, target=target)["ok"] is ok


def test_a_repair_made_just_in_case_passes_and_says_what_to_look_for(run, capture, ns):
    assert not run("11.0.0", f"client.CoreV1Api().read_namespace('{ns}')", "--disable", "patch-type")
    result = report(capture, "--check")
    assert result.returncode == 0, result.stdout
    assert "self-link, 1 request, just in case" in result.stdout
    assert "Search the script and its libraries for self_link" in result.stdout


def test_a_repair_made_just_in_case_in_a_part_that_is_gone_passes(capture):
    header = {"type": "capture", "format": "kubeshim-capture", "version": 1, "part": 9, "needed_before": ["self-link"]}
    capture.write_text(json.dumps(header) + "\n")
    assert findings(capture)["ok"]


@pytest.mark.parametrize(("exit_status", "ok"), [(0, True), (-15, True), (130, True), (1, False), (-11, False)])
def test_a_command_that_was_stopped_has_not_failed(capture, exit_status, ok):
    with recording(capture) as traffic:
        traffic.call(PODS)
    with capture.open("a") as file:
        file.write(json.dumps({"type": "end", "status": exit_status}) + "\n")
    assert findings(capture)["ok"] is ok


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        ({}, "No repair was needed."),
        ({"code": 404, "answer": status(404, "gone")}, "No repair was needed, but 1 request failed."),
        (
            {"notes": [Note("snake-case", "dropped", "reported")]},
            "No repair was needed, but kubeshim reported 1 problem.",
        ),
        ({"error": "the answer was cut short: reset"}, "1 request failed. No repair is known to be needed."),
    ],
)
def test_the_verdict_says_what_else_went_wrong(capture, call, verdict):
    with recording(capture) as traffic:
        traffic.call(PODS, **call)
    assert (findings(capture)["verdict"], findings(capture)["ok"]) == (verdict, True)


def test_a_capture_of_release_0_1_0_can_be_added_to(capture):
    sample = Path(__file__).with_name("version-1.jsonl")
    shutil.copy(sample, capture)
    with recording(capture) as traffic:
        traffic.call(PODS, notes=[Note("dry-run", "sent as All")])
    found = findings(capture)
    assert capture.read_bytes().startswith(sample.read_bytes())
    assert (found["requests"], found["events"], found["gaps"]) == (4, 1, [])
    repairs = {need["repair"] for client in found["clients"] for need in client["repairs"]}
    assert repairs == {"patch-type", "unknown-enums", "dry-run"}
