"""Objects like those of a working cluster, and a quick way to have thousands."""

import base64
import json
import random
import secrets
import uuid
from dataclasses import replace

from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for

GATE = "rollout.example.com/ready"
GATES = [{"conditionType": GATE}]
STARTED = "2025-01-06T09:30:00Z"
LABELS = {"app.kubernetes.io/name": "shop", "app.kubernetes.io/version": "2.14.1", "pod-template-hash": "7d4b9c8f6d"}
IMAGE = "registry.example.com/shop/web:2.14.1"
CONTAINER_ID = "a7" * 32
POD_IP = "10.244.17.42"
ETCD_OPERATIONS_AT_ONCE = 50


def pod_spec(variables=14):
    probe = {"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 5}
    container = {
        "name": "web",
        "image": IMAGE,
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SHOP_SETTING_{n}", "value": f"value-{n}"} for n in range(variables)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "securityContext": {"allowPrivilegeEscalation": False, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/shop", "readOnly": True}],
    }
    return {"containers": [container], "volumes": [{"name": "config", "configMap": {"name": "shop"}}]}


def running_pod(api, namespace, name, needs_repair):
    """Create a pod as a ReplicaSet would, and give it a status as a kubelet would."""
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "shop",
        "uid": str(uuid.uuid4()),
        "controller": True,
    }
    metadata = {"name": name, "labels": LABELS, "ownerReferences": [owner]}
    spec = {**pod_spec(), "nodeName": "node-17", "readinessGates": GATES if needs_repair else []}
    api.create(at(namespace, "pods?fieldManager=kube-controller-manager"), {"metadata": metadata, "spec": spec})
    known = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
    types = ["PodReadyToStartContainers", *known, GATE] if needs_repair else known
    container = {
        "name": "web",
        "image": IMAGE,
        "imageID": f"{IMAGE}@sha256:{'3f' * 32}",
        "containerID": f"containerd://{CONTAINER_ID}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": STARTED}},
    }
    status = {
        "phase": "Running",
        "observedGeneration": 1,
        "hostIP": "10.0.3.17",
        "podIP": POD_IP,
        "startTime": STARTED,
        "conditions": [{"type": type, "status": "True", "lastTransitionTime": STARTED} for type in types],
        "containerStatuses": [container],
    }
    return api.patch(at(namespace, f"pods/{name}/status?fieldManager=kubelet"), {"status": status})


def deployment(name, variables=14):
    template = {"metadata": {"labels": LABELS}, "spec": {**pod_spec(variables), "readinessGates": GATES}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": LABELS}, "template": template},
    }


def widget(name, **fields):
    return {"apiVersion": "lab.test/v1", "kind": "Widget", "metadata": {"name": name}, **fields}


def new_namespace(api):
    return api.create("/api/v1/namespaces", {"metadata": {"generateName": "bench-"}})["metadata"]["name"]


def multiply(cluster, original, plural, count):
    """Copy a stored object until there are `count`. Writing to etcd takes a fraction of the time of creating each."""
    metadata = original["metadata"]
    names = [f"{metadata['name']}-{number:05}" for number in range(1, count)]

    def put(name):
        copy = {**original, "metadata": {**metadata, "name": name, "uid": str(uuid.uuid4()), "resourceVersion": ""}}
        entry = {"key": f"/registry/{plural}/{metadata['namespace']}/{name}", "value": _varied(json.dumps(copy))}
        return {"requestPut": {part: base64.b64encode(text.encode()).decode() for part, text in entry.items()}}

    etcd = replace(cluster.api, url=cluster.etcd_url, token=None)
    for start in range(0, len(names), ETCD_OPERATIONS_AT_ONCE):
        etcd.create("/v3/kv/txn", {"success": [*map(put, names[start : start + ETCD_OPERATIONS_AT_ONCE])]})
    for last in names[-1:]:
        cached = at(metadata["namespace"], f"{plural}/{last}?resourceVersion=0", original["apiVersion"])
        wait_for(
            lambda path=cached: cluster.api.request("GET", path).code == 200, f"the apiserver to load the {plural}"
        )


def _varied(text):
    """Give a copy what real pods do not share, or a list would compress far too well."""
    started = f"2025-01-06T{random.randrange(24):02}:{random.randrange(60):02}:{random.randrange(60):02}Z"
    address = f"10.244.{random.randrange(256)}.{random.randrange(256)}"
    return text.replace(CONTAINER_ID, secrets.token_hex(32)).replace(STARTED, started).replace(POD_IP, address)


def many_pods(cluster, count, needs_repair):
    """The path of a new list of pods. The first is named `shop`."""
    namespace = new_namespace(cluster.api)
    multiply(cluster, running_pod(cluster.api, namespace, "shop", needs_repair), "pods", count)
    return at(namespace, "pods")
