"""Clients that the doctor knows by a program's files, or by the name of their profile."""

import pytest

from kubeshim.lab.api import at
from tests.support import go
from tests.support.commands import kubeshim
from tests.support.node import node_project


@pytest.mark.parametrize(
    ("program", "name", "removed"),
    [
        (lambda: go.program("worker"), "client-go 1.20", "batch/v1beta1 cronjobs: use batch/v1"),
        (lambda: node_project("0.12.3"), "client-node 0.12.3", "extensions/v1beta1 ingresses: use networking"),
    ],
)
def test_a_program(ward, doctor, program, name, removed):
    report = doctor(ward.kubeconfig, "--program", program())
    assert report.status == 0
    assert any(each["summary"].startswith(name) for each in report.of("client", "ok"))
    assert "pods spec.hostUsers: default/a and 1 more" in report.text("client", "repaired", "newer-fields")
    assert removed in report.text("client", "repaired", "removed-versions")
    assert not {"required-fields", "patch-type", "log-chunks"} & {each["repair"] for each in report.of("client")}


def test_a_client_that_rejects_unknown_fields(ward, doctor):
    spec = {"ports": [{"port": 80}], "trafficDistribution": "PreferClose"}
    ward.api.create(at("default", "services"), {"metadata": {"name": "near"}, "spec": spec})
    try:
        report = doctor(ward.kubeconfig, "--profile", "client-java-20.0.1")
    finally:
        ward.api.request("DELETE", at("default", "services/near")).ok()
    found = report.text("client", "repaired", "unknown-fields")
    assert "services spec.trafficDistribution: default/near" in found
    # Some of these have null for their rules, since no controller fills them in. The client takes that.
    assert "clusterroles" not in found
    assert report.of("client", "problem") == []


@pytest.mark.programs
def test_a_program_without_a_known_client_is_an_error():
    result = kubeshim("doctor", "--program", "sh")
    assert (result.returncode, "--profile" in result.stderr) == (2, True)
