"""Pods and workloads to inject, and ways to look at the result."""

import re
from pathlib import Path

from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for
from kubeshim.sidecar.inject import inject
from kubeshim.sidecar.options import SidecarOptions
from kubeshim.sidecar.pod import HOST, SERVICE_ACCOUNT
from tests.support.commands import kubeshim

CONFIG = Path(__file__).parents[2] / "config"
SAFE = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
OWN_TOKEN = {"name": "own", "mountPath": f"{SERVICE_ACCOUNT}/"}
GUARANTEED = {"limits": {"cpu": "500m", "memory": "256Mi"}}
BURSTABLE = GUARANTEED | {"requests": {"cpu": "250m", "memory": "128Mi"}}

# What every ConfigMap holds.
_SOURCE = {"HTTPS_PROXY": "http://proxy.test", "NO_PROXY": "own.test"}
_PROXY = {"name": "https_proxy", "value": "http://proxy.test"}
_REFERENCE = {"configMapKeyRef": {"name": "network", "key": "NO_PROXY"}}
# A container's fields, and the hosts that it reaches without its proxy.
PROXIED = [
    ({"env": [_PROXY]}, []),
    ({"env": [_PROXY, {"name": "NO_PROXY", "value": ""}]}, []),
    ({"env": [_PROXY, {"name": "no_proxy", "value": "own.test"}, {"name": "NO_PROXY", "value": "*"}]}, ["own.test"]),
    ({"env": [{"name": "NO_PROXY", "value": "own.test,127.0.0.1"}, _PROXY]}, ["own.test"]),
    ({"env": [{"name": "NO_PROXY", "valueFrom": _REFERENCE}, _PROXY]}, ["own.test"]),
    ({"env": [_PROXY], "envFrom": [{"configMapRef": {"name": "network"}}]}, ["own.test"]),
    ({"envFrom": [{"configMapRef": {"name": "proxy-settings"}}]}, ["own.test"]),
]


def member(name, **fields):
    return {"name": name, "image": "app:1", "securityContext": dict(SAFE), "resources": BURSTABLE, **fields}


def served(spec):
    members = (spec.get("initContainers") or []) + spec["containers"]
    return [each["name"] for each in members if {"name": HOST, "value": "127.0.0.1"} in each.get("env", ())]


def environment_of(container):
    """Expand a container's variables as the kubelet does."""
    found = {}
    if "envFrom" in container:
        found |= _SOURCE
    for variable in container.get("env", ()):
        if "valueFrom" in variable:
            found[variable["name"]] = _SOURCE[variable["valueFrom"]["configMapKeyRef"]["key"]]
        else:
            found[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda use: found.get(use[1], use[0]), variable["value"])
    return found


def workloads():
    spec, labels = {"initContainers": [member("first")], "containers": [member("app")]}, {"app": "x"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    job = {"template": {"spec": spec | {"restartPolicy": "Never"}}}
    selecting = {"spec": {"selector": {"matchLabels": labels}, "template": template}}
    bodies = {
        ("v1", "Pod"): {"spec": spec},
        ("v1", "PodTemplate"): {"template": template},
        ("v1", "ReplicationController"): {"spec": {"template": template}},
        **{("apps/v1", kind): selecting for kind in ("Deployment", "DaemonSet", "ReplicaSet")},
        ("apps/v1", "StatefulSet"): {"spec": selecting["spec"] | {"serviceName": "x"}},
        ("batch/v1", "Job"): {"spec": job},
        ("batch/v1", "CronJob"): {"spec": {"schedule": "0 0 * * *", "jobTemplate": {"spec": job}}},
    }
    return [{"apiVersion": v, "kind": kind, "metadata": {"name": "x"}, **body} for (v, kind), body in bodies.items()]


def inject_into(spec, **options):
    return inject({"spec": spec}, SidecarOptions(**options))


def injected(text, tmp_path, *flags):
    (tmp_path / "manifest").write_text(text)
    with (tmp_path / "manifest").open() as manifest:
        result = kubeshim("inject", *flags, "-", stdin=manifest)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def restrict(api, namespace):
    """Give a namespace the restricted level, a quota and a LimitRange, and wait until each is enforced."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})
    hard = {"limits.cpu": "20", "limits.memory": "20Gi", "requests.cpu": "20", "requests.memory": "20Gi"}
    api.create(at(namespace, "resourcequotas"), {"metadata": {"name": "x"}, "spec": {"hard": hard}})
    api.patch(at(namespace, "resourcequotas/x/status"), {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}})
    limit = {"type": "Container", "max": {"memory": "512Mi"}, "maxLimitRequestRatio": {"memory": "4"}}
    api.create(at(namespace, "limitranges"), {"metadata": {"name": "x"}, "spec": {"limits": [limit]}})

    def refused(cause, **fields):
        pod = {"metadata": {"name": "probe"}, "spec": {"containers": [member("app", **fields)]}}
        return cause in api.request("POST", at(namespace, "pods?dryRun=All"), pod).body

    wait_for(lambda: refused(b"PodSecurity", securityContext={}))
    wait_for(lambda: refused(b"must specify limits.cpu", resources={}))
    wait_for(lambda: refused(b"maximum memory", resources={"limits": {"cpu": "1", "memory": "1Gi"}}))
