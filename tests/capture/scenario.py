"""Two old scripts at work, through a kubeshim that captures them."""

from kubeshim.lab.api import at
from tests.support.served import serving

GATE = "example.com/load-balancer-ready"


def prepare(direct, ns):
    direct.install_crd("Backup", group="example.com")
    backup = {"apiVersion": "example.com/v1", "kind": "Backup", "metadata": {"name": "nightly"}, "spec": {"keep": 3}}
    direct.create(at(ns, "backups", "example.com/v1"), backup)
    container = {"name": "app", "image": "shop:1", "env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}
    for number in range(4):
        spec = {"containers": [container], "readinessGates": [{"conditionType": GATE}]}
        direct.create(at(ns, "pods"), {"metadata": {"name": f"web-{number}"}, "spec": spec})
    direct.patch(at(ns, "pods/web-0/status"), {"status": {"conditions": [{"type": GATE, "status": "True"}]}})
    sidecar = {"name": "mesh", "image": "mesh:1", "restartPolicy": "Always"}
    template = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [container], "initContainers": [sidecar]},
    }
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    direct.create(at(ns, "deployments", "apps/v1"), {"metadata": {"name": "web"}, "spec": spec})


def operator(k8s, ns, keep):
    """For client 23.3.0."""
    core, custom = k8s.client.CoreV1Api(), k8s.client.CustomObjectsApi()
    backup = ("example.com", "v1", ns, "backups", "nightly")
    core.list_namespaced_pod(ns)
    core.list_namespaced_config_map(ns)
    custom.get_namespaced_custom_object(*backup)
    custom.patch_namespaced_custom_object(*backup, [{"op": "replace", "path": "/spec/keep", "value": keep}])
    custom.patch_namespaced_custom_object_status(*backup, {"status": {"phase": "Done", "kept": keep}})


def scaler(k8s, ns, replicas):
    """For client 11.0.0."""
    apps = k8s.client.AppsV1Api()
    deployment = apps.read_namespaced_deployment("web", ns)
    deployment.spec.replicas = replicas
    apps.replace_namespaced_deployment("web", ns, deployment)
    k8s.client.BatchV1beta1Api().list_namespaced_cron_job(ns)


def capture(cluster, client, folder, rounds):
    ns, path = "shop", folder / "capture.jsonl"
    cluster.api.create("/api/v1/namespaces", {"metadata": {"name": ns}})
    prepare(cluster.api, ns)
    with serving(cluster.kubeconfig, folder, ["--capture", path]) as shim:
        with shim.as_client("23.3.0").stream(at(ns, "pods?watch=True")) as events:
            next(events)
            for number in range(rounds):
                client("23.3.0").run(shim, operator, ns, number + 4)
                if number % 3 == 0:
                    client("11.0.0").run(shim, scaler, ns, number + 2)
            client("23.3.0").fails(shim, lambda k8s: k8s.client.CoreV1Api().read_namespaced_secret("backup-key", ns))
        shim.process.terminate()
        shim.process.wait()
    return path
