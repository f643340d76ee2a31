"""What is stored also works: a real kube-controller-manager acts on it."""

from base64 import b64decode

import pytest

from kubeshim.lab import programs
from kubeshim.lab.api import at
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.releases import uv
from kubeshim.lab.waiting import wait_for
from tests.support.commands import whoami
from tests.support.controllers import controlled_cluster

TEMPLATE = {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}
WORKLOAD = {"metadata": {"name": "x"}, "spec": {"selector": {"matchLabels": {"app": "x"}}, "template": TEMPLATE}}
OPERATOR = """
import kopf, kubernetes

@kopf.on.create("apps", "v1beta1", "deployments")
def add_child(namespace, **_):
    child = {"metadata": {"name": "child"}}
    kopf.adopt(child)
    kubernetes.client.CoreV1Api().create_namespaced_config_map(namespace, child)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with controlled_cluster(tmp_path_factory.mktemp("controllers")) as started:
        yield started


@pytest.fixture(scope="module")
def direct(cluster):
    return cluster.api


@pytest.fixture(scope="module")
def shim(serve_for_module, cluster):
    return serve_for_module(kubeconfig=cluster.kubeconfig)


def is_gone(api, path):
    return api.request("GET", path).code == 404


def test_a_child_of_an_owner_in_a_removed_version_is_collected(cluster, shim, direct, client, ns):
    uid = direct.create(at(ns, "deployments", "apps/v1"), WORKLOAD)["metadata"]["uid"]

    def add_child(k8s, name):
        owner = k8s.client.V1OwnerReference(api_version="extensions/v1beta1", kind="Deployment", name="x", uid=uid)
        metadata = k8s.client.V1ObjectMeta(name=name, owner_references=[owner])
        k8s.client.CoreV1Api().create_namespaced_config_map(ns, k8s.client.V1ConfigMap(metadata=metadata))

    client("11.0.0").run(cluster, add_child, "direct")
    client("11.0.0").run(shim, add_child, "repaired")
    direct.delete(at(ns, "deployments/x", "apps/v1"))
    wait_for(lambda: is_gone(direct, at(ns, "configmaps/repaired")), "the garbage collector")
    assert not is_gone(direct, at(ns, "configmaps/direct"))


def test_an_autoscaler_finds_its_target(cluster, shim, direct, client, ns):
    direct.create(at(ns, "deployments", "apps/v1"), WORKLOAD)

    def add_autoscaler(k8s, name, replicas):
        target = {"apiVersion": "extensions/v1beta1", "kind": "Deployment", "name": "x"}
        spec = {"scaleTargetRef": target, "minReplicas": replicas, "maxReplicas": replicas}
        k8s.client.AutoscalingV1Api().create_namespaced_horizontal_pod_autoscaler(
            ns, {"metadata": {"name": name}, "spec": spec}
        )

    def reasons():
        status = direct.get(at(ns, "horizontalpodautoscalers/direct", "autoscaling/v2"))["status"]
        return [condition["reason"] for condition in status.get("conditions", ())]

    client("11.0.0").run(cluster, add_autoscaler, "direct", 2)
    assert wait_for(reasons, "the autoscaler") == ["FailedGetScale"]
    client("11.0.0").run(shim, add_autoscaler, "repaired", 3)
    wait_for(lambda: direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["replicas"] == 3, "the scaling")


def test_a_script_gets_a_working_token_from_its_service_account(cluster, serve, direct, client, ns):
    def token_of(k8s, name):
        api = k8s.client.CoreV1Api()
        api.create_namespaced_service_account(ns, {"metadata": {"name": name}})
        for _ in range(20):
            if listed := api.read_namespaced_service_account(name, ns).secrets:
                return api.read_namespaced_secret(listed[0].name, ns).data["token"]
        return None

    assert client("11.0.0").run(cluster, token_of, "direct") is None
    minting = serve("--enable", "token-secret", kubeconfig=cluster.kubeconfig)
    token = b64decode(client("11.0.0").run(minting, token_of, "robot")).decode()
    assert whoami(direct.as_user(token)) == f"system:serviceaccount:{ns}:robot"
    assert [secret["metadata"]["name"] for secret in direct.get(at(ns, "secrets"))["items"]] == ["robot-token-kshim"]


def old_kopf():
    def install(folder):
        uv("install kopf", "venv", "--python", programs.python("3.8"), folder)
        uv("install kopf", "pip", "install", "--python", folder, "kopf==0.27", "kubernetes==11.0.0", "urllib3<2")

    return cached("programs/kopf-0.27", install) / "bin" / "python"


@pytest.mark.slow
def test_an_old_kopf_operator_runs_and_its_children_are_collected(cluster, direct, ns, tmp_path):
    (tmp_path / "handlers.py").write_text(OPERATOR)
    operator = [old_kopf(), "-m", "kopf", "run", "--standalone", "--namespace", ns, tmp_path / "handlers.py"]
    command = [*KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--", *operator]
    child = at(ns, "configmaps/child")
    with tethered(command, env=clean_environment()) as process:
        direct.create(at(ns, "deployments", "apps/v1"), WORKLOAD)
        wait_for(lambda: process.poll() is not None or not is_gone(direct, child), "the operator")
        assert direct.get(child)["metadata"]["ownerReferences"][0]["apiVersion"] == "apps/v1"
        direct.delete(at(ns, "deployments/x", "apps/v1"))
        wait_for(lambda: is_gone(direct, child), "the garbage collector")
