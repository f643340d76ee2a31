import json
import sys

import pytest

from kubeshim.doctor import objects
from kubeshim.doctor.findings import Finding, as_text
from kubeshim.lab.api import at
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish
from kubeshim.lab.waiting import wait_for

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def viewer(ward):
    return ward.write_kubeconfig(ward.viewer_token)


def test_the_cluster_is_examined_without_rights(doctor, viewer):
    report = doctor(viewer)
    unavailable, verbless = report.of("discovery", "warning")
    assert report.status == 0
    assert [subject.partition(":")[0] for subject in unavailable["subjects"]] == ["down.test/v1"]
    assert verbless["subjects"] == ["up.test/v1 ghosts"]
    assert report.of("custom-resources", "repaired")[0]["subjects"] == ["widgets.lab.test (v1)"]
    assert "subresources: {status: {}}" in report.text("custom-resources")
    assert "--python" in report.text("client", "not checked")


def test_objects_that_break_the_client_are_found_page_by_page_with_reads_alone(
    doctor, ward, ward_audit, client, monkeypatch
):
    monkeypatch.setattr(objects, "PAGE_SIZE", 4)
    failure = client("23.3.0").fails(ward, lambda k8s: k8s.client.CoreV1Api().list_namespaced_pod("default"))
    with ward_audit.requests() as seen:
        report = doctor(ward.kubeconfig, "--python", client("23.3.0").python)

    assert "example.com/ready" in failure.message
    assert report.status == 0
    gates = "pods spec.readinessGates[].conditionType: default/a (example.com/ready) and 1 more"
    assert gates in report.text("client", "repaired", "unknown-enums")
    assert "pods spec.hostUsers: default/a and 1 more" in report.text("client", "repaired", "newer-fields")
    assert not report.of("client", "not checked")
    own = [event for event in seen if "doctor" in event.get("userAgent", "")]
    assert {event["verb"] for event in own} == {"get", "list"}
    assert sum(event["requestURI"].startswith("/api/v1/pods?limit=4") for event in own) == 2
    assert not any("secrets" in event["requestURI"] for event in own)


def test_a_value_that_kubeshim_leaves_is_a_problem_until_its_fix_is_applied(doctor, ward, client, request, tmp_path):
    scope = {"matchExpressions": [{"scopeName": "VolumeAttributesClass", "operator": "Exists"}]}
    spec = {"hard": {"persistentvolumeclaims": "1"}, "scopeSelector": scope}
    ward.api.create(at("default", "resourcequotas"), {"metadata": {"name": "q"}, "spec": spec})
    request.addfinalizer(lambda: ward.api.delete(at("default", "resourcequotas/q")))
    flags = "--python", client("23.3.0").python

    report = doctor(ward.kubeconfig, *flags)
    problem = report.text("client", "problem")
    assert report.status == 1
    assert "default/q (VolumeAttributesClass)" in problem

    (tmp_path / "config.yaml").write_text(f"version: 1\nrules:\n{problem[problem.index('- {') :]}\n")
    report = doctor(ward.kubeconfig, *flags, "--config", tmp_path / "config.yaml")
    assert report.status == 0, report.text("config")
    assert "default/q" in report.text("client", "repaired", "unknown-enums")


def test_a_repair_that_is_switched_off_is_not_promised(doctor, ward, client, monkeypatch):
    monkeypatch.setenv("KUBESHIM_DISABLE", "unknown-enums,status-subresource,removed-versions")
    report = doctor(ward.kubeconfig, "--python", client("23.3.0").python)
    assert "default/a" in report.text("client", "problem", "unknown-enums")
    assert report.statuses("custom-resources") == {"warning"}
    assert "batch/v1beta1 cronjobs" in report.text("client", "warning", "removed-versions")


def test_a_client_is_examined_without_rights(doctor, viewer, client):
    report = doctor(viewer, "--python", client("11.0.0").python)
    repaired = {finding["repair"] for finding in report.of("client", "repaired")}
    assert report.status == 0
    assert repaired >= {"patch-type", "newer-fields", "self-link", "bookmarks", "removed-versions"}
    assert "unknown-enums" not in repaired
    assert "extensions/v1beta1 deployments: use apps/v1" in report.text("client", "repaired", "removed-versions")
    assert "Pod Security Admission" in json.dumps(report.of("client", "warning"))
    assert "pods" in report.text("client", "not checked").replace(",", " ").split()
    assert "default/a" not in json.dumps(report.findings)


def test_a_user_confined_to_a_namespace_has_that_one_checked(doctor, ward, client):
    role = {"metadata": {"name": "reader"}, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]}
    ward.api.create(at("default", "roles", f"{RBAC}/v1"), role)
    grant = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "tenant"}]}
    ward.api.create(at("default", "rolebindings", f"{RBAC}/v1"), {"metadata": {"name": "reader"}} | grant)
    certificate = ward.authority.issue("tenant")
    wait_for(lambda: ward.api.as_user(certificate=certificate).request("GET", at("default", "pods")).code == 200)

    report = doctor(ward.write_kubeconfig(certificate=certificate), "--python", client("23.3.0").python)

    assert "default/a" in report.text("client", "repaired", "unknown-enums")
    partly = [each for each in report.of("client", "not checked") if "outside the namespace default" in each["summary"]]
    assert [finding["subjects"] for finding in partly] == [["v1 pods"]]


@pytest.mark.parametrize(
    ("change", "warning", "status"),
    [
        ("client.ApiClient.user_agent = property(lambda self: 'fork', lambda *_: None)", "is unknown to kubeshim", 1),
        ("client.V1PodCondition.type = None", "differs from the profile kubernetes-23.3.0", 0),
    ],
)
def test_a_fork_is_told_to_derive_a_profile(ward, client, tmp_path, change, warning, status):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nif sys.prefix != {sys.prefix!r}:\n    from kubernetes import client\n    {change}\n"
    )
    command = [*KUBESHIM, "doctor", "--python", client("23.3.0").python]
    result = finish(command, env=clean_environment(PYTHONPATH=str(tmp_path), KUBECONFIG=str(ward.kubeconfig)))
    assert (result.returncode, result.stderr) == (status, "")
    assert warning in result.stdout
    assert "Fix: Run `kubeshim profile derive" in result.stdout


def test_the_servers_text_cannot_control_the_terminal():
    text = as_text([Finding("discovery", "warning", "a\x1b[2J", "b\r", ["c\n  ok"])])
    assert "\x1b" not in text
    assert len(text.splitlines()) == 6
