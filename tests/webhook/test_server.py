"""The webhook by itself: reviews of every kind, its certificate, health and metrics."""

import ssl
from contextlib import suppress
from dataclasses import replace

import pytest

from kubeshim.lab.certificates import LOOPBACK, Issuer
from kubeshim.lab.waiting import wait_for
from tests.sidecar.manifests import inject_into, member
from tests.support.commands import kubeshim

pytestmark = pytest.mark.programs


@pytest.fixture(scope="module")
def webhook(start_webhook):
    return start_webhook()


def answer(webhook, pod, **fields):
    request = {"uid": "7", "kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "object": pod, **fields}
    review = webhook.create("/inject", {"apiVersion": "admission.k8s.io/v1", "request": request})
    assert (review["apiVersion"], review["kind"]) == ("admission.k8s.io/v1", "AdmissionReview")
    assert (review["response"].pop("uid"), review["response"].pop("allowed")) == ("7", True)
    return review["response"]


def pod(**spec):
    return {"metadata": {"name": "x"}, "spec": {"containers": [member("app")], **spec}}


@pytest.mark.parametrize(
    ("unfit", "cause"),
    [
        (pod(nodeSelector={"kubernetes.io/os": "windows"}), "Linux only"),
        (pod(automountServiceAccountToken=False), "no container has a service account token"),
        (pod(containers=[member("kubeshim")]), "not the sidecar"),
        (pod(volumes={"a\nb": 1}), "volumes must be a list"),
        (pod() | {"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}, "static pod"),
        (None, "no containers"),
    ],
)
def test_a_pod_that_cannot_be_injected_is_admitted_unchanged_with_a_warning(webhook, unfit, cause):
    response = answer(webhook, unfit)
    [warning] = response.pop("warnings")
    assert cause in warning
    assert response == {}


def test_what_asks_for_no_sidecar_is_admitted_in_silence(webhook):
    injected = pod()
    inject_into(injected["spec"], image="own:1", form="plain")
    assert "patch" in answer(webhook, pod())
    assert answer(webhook, injected) == {}
    assert answer(webhook, pod(), operation="UPDATE") == {}
    assert answer(webhook, pod(), subResource="binding") == {}
    assert answer(webhook, pod(), kind={"group": "lab.test", "kind": "Pod"}) == {}
    assert answer(webhook, pod() | {"metadata": {"labels": {"kubeshim/inject": "disabled"}}}) == {}


@pytest.mark.parametrize("body", [b"", b"not JSON", b"[]", b'{"request": {"uid": 7}}', b"[" * 100_000], ids=len)
def test_what_is_no_review_gets_a_400(webhook, body):
    assert webhook.request("POST", "/inject", body).code == 400


def test_a_pod_as_large_as_the_apiserver_takes_is_injected(webhook):
    assert "patch" in answer(webhook, pod(containers=[member("app", args=["x" * 3_000_000])]))


def test_it_follows_a_rotation_and_has_health_and_metrics(start_webhook):
    webhook = start_webhook()
    issuer = Issuer(webhook.folder, "next")
    renewed, trusting_next = issuer.issue("webhook", hosts=LOOPBACK), replace(webhook, ca=issuer.cert)

    renewed.cert.rename(webhook.folder / "tls.crt")
    wait_for(lambda: "the previous certificate stays in use" in webhook.log)
    assert "patch" in answer(webhook, pod())
    renewed.key.rename(webhook.folder / "tls.key")

    def is_renewed():
        with suppress(ssl.SSLCertVerificationError):
            return trusting_next.request("GET", "/healthz").code == 200

    wait_for(is_renewed)
    assert trusting_next.request("GET", "/readyz").code == 200
    assert b'kubeshim_webhook_reviews_total{outcome="injected"} 1.0' in trusting_next.request("GET", "/metrics").body
    webhook.process.terminate()
    assert webhook.process.wait() == 0


@pytest.mark.parametrize(("text", "cause"), [(None, "cannot read"), ("", "in PEM"), ("not a key", "in PEM")])
def test_an_unusable_certificate_is_explained(tmp_path, text, cause):
    file = tmp_path / "tls.pem"
    if text is not None:
        file.write_text(text)
    result = kubeshim("webhook", "--listen", "127.0.0.1:0", "--tls-cert-file", file, "--tls-private-key-file", file)
    assert result.returncode == 2
    assert cause in result.stderr
