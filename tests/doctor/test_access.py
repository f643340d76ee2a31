import json
import sys

import pytest

from kubeshim.lab.certificates import Issuer
from kubeshim.lab.waiting import free_port, wait_for
from tests.support.servers import Handler, listening

NEED_THE_CLUSTER = ("discovery", "custom-resources")


def plugin(status):
    script = "import os; assert os.environ['KUBERNETES_EXEC_INFO']; print(os.environ['ISSUED'])"
    env = [{"name": "ISSUED", "value": json.dumps({"status": status})}]
    return {"exec": {"command": sys.executable, "args": ["-c", script], "env": env}}


@pytest.fixture
def users(ward, tmp_path):
    certificate, key = ward.admin_certificate
    (tmp_path / "token").write_text(f"{ward.admin_token}\r\n")
    stranger = Issuer(tmp_path).issue("stranger", ["system:masters"])
    return {
        "token file": {"tokenFile": str(tmp_path / "token")},
        "certificate": {"client-certificate": str(certificate), "client-key": str(key)},
        "auth provider": {"auth-provider": {"name": "oidc", "config": {"id-token": ward.admin_token}}},
        "plugin token": plugin({"token": ward.admin_token}),
        "plugin certificate": plugin(
            {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
        ),
        "wrong token": {"token": "wrong-s3cret"},
        "broken token": {"token": "s3cret\nX-Other: 1"},
        "foreign certificate": {"client-certificate": str(stranger.cert), "client-key": str(stranger.key)},
        "wrong key": {"client-certificate": str(certificate), "client-key": str(stranger.key)},
        "silent plugin": plugin({}),
        "missing plugin": {"exec": {"command": "no-such-plugin", "installHint": "Install it first."}},
        "impersonator": {"token": ward.viewer_token, "as": "admin"},
        "anonymous": {},
    }


@pytest.mark.parametrize("user", ["token file", "certificate", "auth provider", "plugin token", "plugin certificate"])
def test_each_kind_of_credentials_is_used(doctor, ward, ward_audit, users, user):
    with ward_audit.requests() as seen:
        report = doctor(ward.write_kubeconfig(user=users[user]))
    assert report.status == 0
    assert report.statuses("connection") == report.statuses("credentials") == {"ok"}
    assert "Kubernetes v1.34" in report.text("version", "ok")
    assert {event["user"]["username"] for event in seen if "doctor" in event.get("userAgent", "")} == {"admin"}


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ("wrong token", "rejects a token"),
        ("broken token", "control character"),
        ("foreign certificate", "rejects a client certificate"),
        ("wrong key", "belongs to another certificate"),
        ("silent plugin", "gave no credentials"),
        ("missing plugin", "Install it first."),
        ("impersonator", "cannot impersonate"),
        ("anonymous", "has no credentials"),
    ],
)
def test_bad_credentials_are_named_and_what_needs_them_is_not_checked(doctor, ward, users, user, cause):
    report = doctor(ward.write_kubeconfig(user=users[user]))
    assert report.status == 1
    assert cause in report.text("credentials", "problem")
    assert report.statuses("connection") == report.statuses("version") == {"ok"}
    assert all(report.statuses(check) == {"not checked"} for check in NEED_THE_CLUSTER)
    assert "s3cret" not in json.dumps(report.findings)


def test_the_extra_fields_of_an_impersonated_user_are_sent(doctor, ward):
    rbac, metadata = "/apis/rbac.authorization.k8s.io/v1", {"name": "be-ada"}
    rule = {"apiGroups": [""], "resources": ["users"], "resourceNames": ["ada"], "verbs": ["impersonate"]}
    ward.api.create(f"{rbac}/clusterroles", {"metadata": metadata, "rules": [rule]})
    grant = {"roleRef": {"kind": "ClusterRole", **metadata}, "subjects": [{"kind": "User", "name": "viewer"}]}
    ward.api.create(f"{rbac}/clusterrolebindings", {"metadata": metadata, **grant})
    viewer = ward.api.as_user(ward.viewer_token)
    wait_for(lambda: viewer.request("GET", "/api", headers={"Impersonate-User": "ada"}).code == 200, "the role")

    user = {"as": "ada", "as-user-extra": {"example.com/scopes": ["read"]}}
    report = doctor(ward.write_kubeconfig(ward.viewer_token, user=user))
    assert "userextras/example.com/scopes" in report.text("credentials", "problem")


def test_an_unreachable_server_leaves_the_client_to_check(doctor, ward, client):
    address = f"127.0.0.1:{free_port()}"
    kubeconfig = ward.write_kubeconfig(ward.admin_token, cluster={"server": f"https://{address}"})
    report = doctor(kubeconfig, "--python", client("23.3.0").python)
    assert report.status == 1
    assert f"cannot reach the apiserver at {address}" in report.text("connection", "problem")
    assert all(report.statuses(check) == {"not checked"} for check in ("credentials", "version", *NEED_THE_CLUSTER))
    assert report.of("client", "repaired", "unknown-enums")
    assert "stored objects" in report.text("client", "not checked")


def test_a_server_with_another_authority_is_a_problem(doctor, ward, tmp_path):
    wrong = {"certificate-authority": str(Issuer(tmp_path).cert)}
    assert "certificate verify" in doctor(ward.write_kubeconfig("t", cluster=wrong)).text("connection", "problem")


def test_a_web_page_is_not_taken_for_an_apiserver(doctor, ward):
    class LoginPage(Handler):
        def answer(self):
            self.whole(b"<html>", headers={"Content-Type": "text/html"})

    with listening(LoginPage, ward.server_certificate) as port:
        report = doctor(ward.write_kubeconfig("t", cluster={"server": f"https://127.0.0.1:{port}"}))
    assert "does not answer as an apiserver does" in report.text("connection", "problem")


@pytest.mark.parametrize("good_answers", [1, 2])
def test_a_server_that_fails_in_the_middle_of_the_examination_is_reported(doctor, ward, good_answers):
    versions = [b'{"gitVersion": "v1.30.0"}'] * good_answers

    class Failing(Handler):
        def answer(self):
            if self.path == "/version" and versions:
                self.whole(versions.pop())
            else:
                self.whole(b"<html>", 503, {"Content-Type": "text/html"})

    with listening(Failing, ward.server_certificate) as port:
        report = doctor(ward.write_kubeconfig("t", cluster={"server": f"https://127.0.0.1:{port}"}))
    assert {1: "503", 2: "Kubernetes v1.30.0"}[good_answers] in report.text("version")
    assert "503" in report.text("discovery", "not checked")


def test_a_missing_kubeconfig_and_a_broken_config_are_both_reported(doctor, tmp_path):
    (tmp_path / "config.yaml").write_text("\nrulez: []\n")
    report = doctor(tmp_path / "absent", "--config", tmp_path / "config.yaml", "--python", tmp_path / "python")
    assert report.status == 1
    assert "config.yaml:2" in report.text("config", "problem")
    assert "absent" in report.text("connection", "problem")
    assert "cannot run" in report.text("client", "problem")
