"""A rewritten answer ends as the server's does. A shell's `read` loses a last line that has no newline."""

import pytest

from kubeshim.lab.api import at


@pytest.mark.parametrize("release", ["11.0.0", "32.0.1"])
@pytest.mark.parametrize(
    ("method", "tail"),
    [
        ("GET", "deployments/x"),
        ("GET", "deployments/x/scale"),
        ("GET", "deployments/x?pretty=true"),
        ("GET", "deployments"),
        ("GET", "deployments?pretty=true"),
        ("GET", "deployments?labelSelector=no%3Dmatch"),
        ("GET", "deployments/absent"),
        ("DELETE", "deployments/x?dryRun=All&propagationPolicy=Background"),
        ("DELETE", "deployments?dryRun=All"),
    ],
)
def test_a_translated_answer(shim, direct, deployment, ns, release, method, tail):
    theirs = direct.request(method, at(ns, tail, "apps/v1")).body
    ours = shim.as_client(release).request(method, at(ns, tail, "extensions/v1beta1")).body
    assert ours != theirs
    assert ours[ours.rindex(b"}") :] == theirs[theirs.rindex(b"}") :]


def test_a_custom_list_whose_metadata_comes_last(shim, widget):
    answer = shim.as_client("11.0.0").request("GET", widget().removesuffix("/x"))
    assert ("selfLink" in answer.json["metadata"], answer.body[-2:]) == (True, b"}\n")


def test_a_refusal_and_an_explained_error(shim, ns):
    protobuf = {"Accept": "application/vnd.kubernetes.protobuf"}
    assert shim.request("GET", at(ns, "cronjobs", "batch/v1beta1"), headers=protobuf).body.endswith(b"}\n")
    assert shim.request("GET", "/apis/policy/v1beta1/podsecuritypolicies").body.endswith(b"}\n")
