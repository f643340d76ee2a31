"""A pod that a real apiserver admits is still admitted with the sidecar, and in the same class."""

import json

import pytest

from kubeshim.api import yaml_files
from kubeshim.lab.api import at
from kubeshim.sidecar.workloads import pods
from tests.sidecar.manifests import BURSTABLE, GUARANTEED, inject_into, injected, member, restrict, served, workloads


def class_of(api, namespace, spec):
    pod = {"metadata": {"name": "x"}, "spec": spec}
    return api.create(at(namespace, "pods?dryRun=All"), pod)["status"]["qosClass"]


@pytest.mark.parametrize("form", ["native", "plain"])
def test_a_quota_and_a_limit_range_admit_the_sidecar(direct, ns, form):
    restrict(direct, ns)
    ratio = {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}
    direct.create(at(ns, "limitranges"), {"metadata": {"name": "cpu"}, "spec": {"limits": [ratio]}})
    for resources, expected in (GUARANTEED, "Guaranteed"), (BURSTABLE, "Burstable"):
        spec = {"restartPolicy": "Never", "containers": [member("app", resources=resources)]}
        inject_into(spec, form=form)
        assert (served(spec), class_of(direct, ns, spec)) == (["app"], expected)


@pytest.mark.parametrize(
    ("own", "shared", "expected"),
    [
        ({}, {}, "BestEffort"),
        ({"requests": {"cpu": "0", "ephemeral-storage": "1Gi"}}, {}, "BestEffort"),
        ({"requests": {"memory": "64Mi"}}, {}, "Burstable"),
        ({}, {"resources": {"limits": {"cpu": "100m", "memory": "200Mi"}}}, "Guaranteed"),
    ],
)
def test_the_pod_keeps_its_class(direct, ns, own, shared, expected):
    spec = {"containers": [member("app", resources=own)], **shared}
    assert class_of(direct, ns, spec) == expected
    inject_into(spec)
    assert class_of(direct, ns, spec) == expected


def test_kubernetes_1_21_stores_all_of_a_plain_sidecar(cluster_of, kubectl, tmp_path):
    old = cluster_of("1.21")
    documents = json.loads(json.dumps(workloads()))
    for document in documents:
        for _, pod in pods(document):
            del pod["spec"]["initContainers"]
    text = injected("---\n".join(map(yaml_files.dump, documents)), tmp_path, "--sidecar", "plain")

    # kubectl holds each field against that server's schema.
    created = kubectl(old, "create", "--dry-run=server", "-f", "-", "-o", "json", input=text, version="1.21")

    stored = [pod for document in yaml_files.load(created.stdout, "created") for _, pod in pods(document)]
    assert len(stored) == len(documents)
    for pod in stored:
        sidecar, _ = pod["spec"]["containers"]
        is_job = pod["spec"]["restartPolicy"] == "Never"
        assert sidecar["lifecycle"].keys() == {"postStart", "preStop"}
        assert ("--exit-after=1" in sidecar["args"], pod["spec"].get("shareProcessNamespace", False)) == (is_job,) * 2
        assert pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"] == "app"
