"""What is predicted on a real 1.21, from a capture, its audit log and the doctor, is what then happens on 1.34."""

import json
from types import SimpleNamespace

import pytest

from kubeshim import lookahead
from kubeshim.api.paths import Target, api_root
from kubeshim.clients.shipped import shipped_profile
from kubeshim.config.settings import Settings
from kubeshim.doctor.client import InstalledClient
from kubeshim.doctor.upgrade import look_ahead, will_break
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.waiting import wait_for
from tests.support.commands import kubeshim

ROBOT = "system:serviceaccount:default:robot"
# What a script on client 11 calls, by the version and resource that each call is for.
CALLS = {
    "v1 pods": "CoreV1Api().list_pod_for_all_namespaces",
    "apps/v1 deployments": "AppsV1Api().list_deployment_for_all_namespaces",
    "autoscaling/v1 horizontalpodautoscalers": "AutoscalingV1Api().list_horizontal_pod_autoscaler_for_all_namespaces",
    "batch/v1beta1 cronjobs": "BatchV1beta1Api().list_cron_job_for_all_namespaces",
    "extensions/v1beta1 ingresses": "ExtensionsV1beta1Api().list_ingress_for_all_namespaces",
    "policy/v1beta1 poddisruptionbudgets": "PolicyV1beta1Api().list_pod_disruption_budget_for_all_namespaces",
    "policy/v1beta1 podsecuritypolicies": "PolicyV1beta1Api().list_pod_security_policy",
}
SCRIPT = "from kubernetes import client, config; config.load_kube_config()\n" + "".join(
    f"client.{call}()\n" for call in CALLS.values()
)


def served_resources(api):
    versions = ["v1", *(each["groupVersion"] for group in api.get("/apis")["groups"] for each in group["versions"])]
    found = set()
    for version in versions:
        answer = api.request("GET", api_root(version))
        if answer.code == 200:
            found |= {(version, each["name"]) for each in answer.json["resources"] if "/" not in each["name"]}
    return found


def as_robot(cluster):
    api, rbac = cluster.api, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
    api.create(at("default", "serviceaccounts"), {"metadata": {"name": "robot"}})
    grant = {"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "User", "name": ROBOT}]}
    api.create(rbac, {"metadata": {"name": "robot"}, **grant})
    token = api.create(at("default", "serviceaccounts/robot/token"), {"spec": {}})["status"]["token"]
    wait_for(lambda: api.as_user(token).request("GET", at("default", "pods")).code == 200, "the grant")
    return cluster.write_kubeconfig(token)


def without_rights(cluster):
    cluster.api.create(at("default", "serviceaccounts"), {"metadata": {"name": "guest"}})
    answer = cluster.api.create(at("default", "serviceaccounts/guest/token"), {"spec": {}})
    return cluster.write_kubeconfig(answer["status"]["token"])


@pytest.fixture(scope="module")
def before(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("before")
    capture, log, policy = folder / "capture.jsonl", folder / "audit.log", folder / "policy.json"
    policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Request"}]}))
    python = client("11.0.0").python
    with ControlPlane("1.21", [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]) as old:
        ran = kubeshim("run", "--kubeconfig", as_robot(old), "--capture", capture, "--", python, "-c", SCRIPT)
        assert ran.returncode == 0, ran.stderr
        doctor = ["doctor", "--kubeconfig", old.kubeconfig, "--format", "json", "--target"]
        # Client 11 cannot parse an APIService that has no `service`. That fails the doctor of a user who may list them.
        limited = ["doctor", "--kubeconfig", without_rights(old), "--format", "json", "--target"]
        served = served_resources(old.api)
        return SimpleNamespace(
            capture=capture,
            log=log,
            served=served,
            of_client=kubeshim(*limited, "1.34", "--python", python),
            of_client_checked=kubeshim(*limited, "1.34", "--python", python, "--check"),
            of_stored_objects=kubeshim(*doctor, "1.34", "--python", python),
            of_server=kubeshim(*doctor, "1.34"),
            of_server_checked=kubeshim(*doctor, "1.34", "--check"),
            of_same_release=kubeshim(*doctor, "1.21", "--check"),
            of_older_release=kubeshim(*doctor, "1.20"),
        )


@pytest.fixture(scope="module")
def after(client, cluster, shim):
    """For each call that fails directly on 1.34, whether it works through kubeshim."""

    def failing(k8s, calls):
        failed = []
        for name, call in calls.items():
            try:
                eval(f"k8s.client.{call}")(label_selector="matches=nothing")
            except k8s.client.rest.ApiException:
                failed.append(name)
        return failed

    still_failing = client("11.0.0").run(shim, failing, CALLS)
    return {name: name not in still_failing for name in client("11.0.0").run(cluster, failing, CALLS)}


def predictions(client):
    return {f"{call['api_version']} {call['resource']}": call["repaired"] for call in client["will_break"]}


def upgrade_findings(result):
    return [finding for finding in json.loads(result.stdout)["findings"] if finding["check"] == "upgrade"]


def test_a_capture_predicts_what_then_happens(before, after):
    result = kubeshim("report", before.capture, "--target", "1.34", "--format", "json", "--check")
    [client] = json.loads(result.stdout)["clients"]
    assert set(after.values()) == {True, False}
    assert (predictions(client), result.returncode) == (after, 1)

    text = kubeshim("report", before.capture, "--target", "1.34").stdout
    assert "1 client will break on 1.34. kubeshim repairs only some of those calls." in text
    assert "No repair was needed" not in text


def test_without_a_target_a_capture_passes_and_points_ahead(before):
    result = kubeshim("report", before.capture, "--check")
    assert result.returncode == 0, result.stdout
    assert "Some calls will break after an upgrade." in result.stdout
    assert "Later releases remove batch/v1beta1, extensions/v1beta1, policy/v1beta1. Add --target" in result.stdout
    assert kubeshim("report", before.capture, "--target", "1.21", "--check").returncode == 0


def test_the_audit_log_predicts_what_then_happens(before, after):
    result = kubeshim("report", before.log, "--target", "1.34", "--format", "json", "--check")
    found = json.loads(result.stdout)
    [robot] = [client for client in found["clients"] if client["will_break"]]
    assert (robot["user"], robot["label"]) == (ROBOT, "python/11.0.0")
    assert (predictions(robot), result.returncode, found["gaps"]) == (after, 1, [])
    assert {call["requests"] for call in robot["will_break"]} == {1}
    known = {failure["repair"] for failure in robot["known_failures"]}
    assert known & {"newer-fields", "self-link", "unknown-enums"} == {"newer-fields", "self-link"}


def test_the_doctor_predicts_what_then_happens(before, after):
    predicted = {
        subject.partition(",")[0]: finding["status"] == "repaired"
        for finding in upgrade_findings(before.of_client)
        for subject in finding["subjects"]
    }
    assert {name: predicted[name] for name in CALLS if name in predicted} == after
    assert (before.of_client.returncode, before.of_client_checked.returncode) == (0, 1)


def test_what_the_client_cannot_read_today_is_a_problem_without_the_check(before):
    findings = json.loads(before.of_stored_objects.stdout)["findings"]
    [[subject]] = [finding["subjects"] for finding in findings if finding["status"] == "problem"]
    assert subject.startswith("apiservices.apiregistration.k8s.io spec.service")
    assert before.of_stored_objects.returncode == 1


@pytest.mark.parametrize(
    ("profile", "today", "target", "expected"),
    [
        ("fabric8-6.7.2", 31, 32, None),
        ("fabric8-6.7.2", 32, 33, "/version with the field emulationMajor"),
        ("fabric8-6.7.2", 33, 34, None),
        ("client-java-24.0.0", 32, 33, None),
        ("client-java-23.0.0", 32, 33, "pods with the field status.observedGeneration"),
    ],
)
def test_the_doctors_check_fails_where_the_target_adds_what_the_client_raises_on(profile, today, target, expected):
    client = InstalledClient(shipped_profile(profile), Settings())
    findings = [each for each in look_ahead(target, today, None, client, Settings()) if will_break(each)]
    subjects = [subject for each in findings if each.repair != "removed-versions" for subject in each.subjects]
    if expected:
        assert expected in subjects
    else:
        assert not [each for each in findings if each.repair != "removed-versions"]


def test_the_doctor_names_exactly_the_resources_that_the_target_lacks(before, direct):
    named = {
        tuple(s.partition(",")[0].split()) for each in upgrade_findings(before.of_server) for s in each["subjects"]
    }
    assert named == before.served - served_resources(direct)
    assert (before.of_server.returncode, before.of_server_checked.returncode) == (0, 1)


def test_the_doctor_takes_no_target_in_the_past(before):
    assert [finding["status"] for finding in upgrade_findings(before.of_same_release)] == ["ok"]
    assert [finding["status"] for finding in upgrade_findings(before.of_older_release)] == ["problem"]
    assert (before.of_same_release.returncode, before.of_older_release.returncode) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("minor", [23, 24, 25, 29, 31])
def test_each_release_lacks_exactly_what_is_predicted_for_it(before, minor):
    with ControlPlane(f"1.{minor}") as later:
        lacking = before.served - served_resources(later.api)
    predicted = set()
    for version, plural in before.served:
        group, _, number = version.rpartition("/")
        if lookahead.removal(Target("list", group, number, plural), minor):
            predicted.add((version, plural))
    assert predicted == lacking
