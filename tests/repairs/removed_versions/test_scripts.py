"""Released clients that call removed versions."""

import pytest

from kubeshim.lab.api import at
from tests.repairs.removed_versions.samples import template

JOB = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": template(restartPolicy="Never")}}}


@pytest.mark.parametrize("release", ["11.0.0", "23.3.0"])
def test_a_cron_job_is_created_watched_and_replaced(client, cluster, shim, direct, ns, release):
    def script(k8s):
        api = k8s.client.BatchV1beta1Api()
        made = api.create_namespaced_cron_job(ns, {"metadata": {"name": "x"}, "spec": JOB})
        made.spec.suspend = True
        api.replace_namespaced_cron_job("x", ns, made)
        return next(k8s.watch.Watch().stream(api.list_namespaced_cron_job, ns))["object"]

    assert client(release).fails(cluster, script).status == 404
    assert client(release).run(shim, script)["apiVersion"] == "batch/v1beta1"
    assert direct.get(at(ns, "cronjobs/x", "batch/v1"))["spec"]["suspend"] is True


def test_a_typed_replace_keeps_what_the_old_version_lacks(client, shim, direct, ns):
    pod = template(initContainers=[{"name": "side", "image": "side:1", "restartPolicy": "Always"}])
    spec = {"selector": {"matchLabels": {"app": "x"}}, "template": pod, "minReadySeconds": 9, "ordinals": {"start": 3}}
    made = direct.create(at(ns, "statefulsets", "apps/v1"), {"metadata": {"name": "x"}, "spec": spec})

    def script(k8s):
        api = k8s.client.AppsV1beta1Api()
        read = api.read_namespaced_stateful_set("x", ns)
        read.spec.replicas = 2
        api.replace_namespaced_stateful_set("x", ns, read)
        return api.read_namespaced_stateful_set_scale("x", ns).status

    status = client("11.0.0").run(shim, script)
    assert (status["selector"], status["targetSelector"]) == ({"app": "x"}, "app=x")
    assert direct.get(at(ns, "statefulsets/x", "apps/v1"))["spec"] == made["spec"] | {"replicas": 2}


def test_an_autoscaler_without_conditions_parses(client, shim, direct, ns):
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}, "maxReplicas": 2}
    direct.create(at(ns, "horizontalpodautoscalers", "autoscaling/v2"), {"metadata": {"name": "x"}, "spec": spec})
    listed = client("11.0.0").run(
        shim, lambda k8s: k8s.client.AutoscalingV2beta1Api().list_namespaced_horizontal_pod_autoscaler(ns)
    )
    assert listed["items"][0]["spec"]["metrics"][0]["resource"] == {"name": "cpu", "targetAverageUtilization": 80}
