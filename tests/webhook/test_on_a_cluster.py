"""The kustomization in config/webhook, on a real apiserver that calls the webhook."""

import base64
import secrets
import shutil

import pytest
import yaml

from kubeshim import __version__
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import KUBESHIM
from kubeshim.lab.waiting import wait_for
from kubeshim.sidecar.pod import SERVICE_ACCOUNT
from tests.sidecar.kubelet import Pod
from tests.sidecar.manifests import CONFIG, GUARANTEED, member, restrict, served

REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class WithServiceAccounts(ControlPlane):
    """As in a real cluster, each container has its token mounted before a webhook sees the pod."""

    def _prepare_apiserver(self):
        return [flag for flag in super()._prepare_apiserver() if not flag.startswith("--disable-admission-plugins")]


@pytest.fixture(scope="module")
def own_cluster():
    with WithServiceAccounts() as started:
        yield started


@pytest.fixture(scope="module")
def rendered(own_cluster, kubectl):
    documents = yaml.safe_load_all(kubectl(own_cluster, "kustomize", CONFIG / "webhook").stdout)
    return {document["kind"]: document for document in documents}


@pytest.fixture(scope="module")
def webhook(own_cluster, rendered, start_webhook):
    """No Service has an address here, so the registration leads to the webhook's port on loopback."""
    started = start_webhook("--image", "mine:1", "--disable", "self-link", "--config", CONFIG / "kubeshim.yaml")
    registration = rendered["MutatingWebhookConfiguration"]
    ca = base64.b64encode(started.ca.read_bytes()).decode()
    entries = [
        # The machine that runs the tests may be busy.
        entry
        | {"clientConfig": {"url": started.url + entry["clientConfig"]["service"]["path"], "caBundle": ca}}
        | {"timeoutSeconds": 30}
        for entry in registration["webhooks"]
    ]
    own_cluster.api.create(REGISTRATIONS, registration | {"webhooks": entries})
    probe = namespace(own_cluster.api)
    wait_for(lambda: served(admitted(own_cluster.api, probe, "enabled").ok()["spec"]))
    return started


def labelled(value):
    if value is None:
        return {}
    return {"kubeshim/inject": value}


def namespace(api, label=None):
    name = f"t-{secrets.token_hex(4)}"
    api.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labelled(label)}})
    api.create(at(name, "serviceaccounts"), {"metadata": {"name": "default"}})
    return name


def admitted(api, ns, label=None, **spec):
    spec = {"containers": [member("app", resources=GUARANTEED)], **spec}
    pod = {"metadata": {"generateName": "job-", "labels": labelled(label)}, "spec": spec}
    return api.request("POST", at(ns, "pods"), pod)


@pytest.mark.parametrize(
    ("of_namespace", "of_pod", "expected"),
    [
        (None, "enabled", ["app"]),
        ("enabled", None, ["app"]),
        ("enabled", "enabled", ["app"]),
        ("enabled", "disabled", []),
        (None, None, []),
    ],
)
def test_the_labels_choose_the_pods(own_cluster, webhook, of_namespace, of_pod, expected):
    pod = admitted(own_cluster.api, namespace(own_cluster.api, of_namespace), of_pod).ok()
    assert served(pod["spec"]) == expected


def test_the_result_is_admitted_under_restricted_a_quota_and_a_limit_range(own_cluster, webhook):
    api = own_cluster.api
    ns = namespace(api)
    restrict(api, ns)

    answer = admitted(api, ns, "enabled")

    pod = api.get(at(ns, f"pods/{answer.ok()['metadata']['name']}"))
    [sidecar], [app] = pod["spec"]["initContainers"], pod["spec"]["containers"]
    assert (sidecar["image"], pod["status"]["qosClass"], answer.headers["Warning"]) == ("mine:1", "Guaranteed", None)
    assert "--disable=self-link" in sidecar["args"]
    assert pod["metadata"]["annotations"]["kubeshim/config"] == (CONFIG / "kubeshim.yaml").read_text()

    def token_volumes(container):
        return [mount["name"] for mount in container["volumeMounts"] if mount["mountPath"] == str(SERVICE_ACCOUNT)]

    assert token_volumes(app) == ["kubeshim-serviceaccount"]
    assert [name[:-5] for name in token_volumes(sidecar)] == ["kube-api-access-"]


def test_the_pod_s_creator_is_told_why_it_has_no_sidecar(own_cluster, webhook):
    answer = admitted(own_cluster.api, namespace(own_cluster.api), "enabled", automountServiceAccountToken=False)
    assert "initContainers" not in answer.ok()["spec"]
    assert "kubeshim: the pod got no sidecar" in answer.headers["Warning"]


def test_the_kustomization_is_accepted_and_grants_no_rights(own_cluster, rendered, webhook, kubectl):
    # The registration is only tried: stored, it would send the apiserver to a Service that nothing backs.
    stored = [document for kind, document in rendered.items() if kind != "MutatingWebhookConfiguration"]
    kubectl(own_cluster, "apply", "--warnings-as-errors", "-f", "-", input=yaml.safe_dump_all(stored))
    trial = rendered["MutatingWebhookConfiguration"] | {"metadata": {"name": "trial"}}
    own_cluster.api.create(f"{REGISTRATIONS}?dryRun=All&fieldValidation=Strict", trial)

    deployment = rendered["Deployment"]["spec"]
    own_pod = deployment["template"] | {"metadata": deployment["template"]["metadata"] | {"name": "own"}}
    [container] = own_cluster.api.create(at("kubeshim", "pods"), own_pod)["spec"]["containers"]
    assert (deployment["replicas"], container["image"]) == (2, f"kubeshim:{__version__}")
    assert not any("Role" in kind for kind in rendered)


def test_an_overlay_s_image_is_the_sidecars_too(own_cluster, kubectl, tmp_path):
    shutil.copytree(CONFIG / "webhook", tmp_path / "base")
    overlay = {"resources": ["base"], "images": [{"name": "kubeshim", "newName": "own.test/kubeshim", "newTag": "7"}]}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    text = kubectl(own_cluster, "kustomize", tmp_path).stdout
    assert "image: own.test/kubeshim:7" in text
    assert "value: own.test/kubeshim:7" in text


def test_a_webhook_that_is_down_blocks_no_pod(own_cluster, webhook):
    """This ends the module's webhook, so it comes after the tests that use it."""
    webhook.process.kill()
    webhook.process.wait()
    assert served(admitted(own_cluster.api, namespace(own_cluster.api, "enabled")).ok()["spec"]) == []


@pytest.mark.slow
@pytest.mark.parametrize(("version", "form"), [("1.21", "plain"), ("1.34", "native")])
def test_in_a_pod_it_chooses_the_sidecar_that_the_cluster_can_run(cluster_of, start_webhook, tmp_path, version, form):
    cluster = cluster_of(version)
    pod = Pod({"spec": {"containers": [{"name": "webhook"}], "volumes": []}}, tmp_path, cluster.port)
    pod.project({"ca.crt": cluster.ca.read_text(), "token": "not yet valid"})
    command = pod.command("webhook", *KUBESHIM)

    webhook = start_webhook(command=command, env=pod.environment("webhook"))

    assert webhook.request("GET", "/readyz").code == 503
    pod.project({"ca.crt": cluster.ca.read_text(), "token": cluster.viewer_token})
    wait_for(lambda: f"pods get a {form} sidecar" in webhook.log)
    assert webhook.request("GET", "/readyz").code == 200
