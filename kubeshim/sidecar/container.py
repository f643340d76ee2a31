"""The sidecar container and its volumes."""

from kubeshim.api.documents import Object

NAME = "kubeshim"
SHARED_VOLUME = "kubeshim-serviceaccount"
# Holds the CA's key, so no other container mounts it. A restarted sidecar finds the same CA there.
STATE_VOLUME = "kubeshim-state"
LOOPBACK = "127.0.0.1"

_SHARED_PATH = "/var/run/kubeshim"
_STATE_PATH = "/var/lib/kubeshim"
_USER = 65532


def volumes() -> list[Object]:
    return [{"name": name, "emptyDir": {"medium": "Memory"}} for name in (SHARED_VOLUME, STATE_VOLUME)]


def sidecar(image: str, port: int, admin_port: int, host_network: bool) -> Object:
    def probe(path: str, **timing: int) -> Object:
        request = {"path": path, "port": admin_port} | ({"host": LOOPBACK} if host_network else {})
        return {"httpGet": request, "timeoutSeconds": 5, **timing}

    flags = {
        "--listen": f"{LOOPBACK}:{port}",
        # The kubelet probes the pod's address. On the host's network that would be the node's.
        "--admin-listen": f"{LOOPBACK if host_network else '0.0.0.0'}:{admin_port}",
        "--share-dir": _SHARED_PATH,
        "--state-dir": _STATE_PATH,
    }
    return {
        "name": NAME,
        "image": image,
        "command": ["kubeshim"],
        "args": ["serve", "--in-cluster", *(f"{flag}={value}" for flag, value in flags.items())],
        "env": [{"name": "TMPDIR", "value": _STATE_PATH}],
        "restartPolicy": "Always",
        "ports": [{"name": "kubeshim-admin", "containerPort": admin_port}],
        "startupProbe": probe("/readyz", periodSeconds=1, failureThreshold=120),
        "readinessProbe": probe("/readyz", periodSeconds=10),
        "livenessProbe": probe("/healthz", periodSeconds=10, failureThreshold=6),
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [
            {"name": SHARED_VOLUME, "mountPath": _SHARED_PATH},
            {"name": STATE_VOLUME, "mountPath": _STATE_PATH},
        ],
    }


def port_of(container: Object) -> str:
    """Return the port of a sidecar that `sidecar` made, or "" for any other container."""
    arguments = list(map(str, container.get("args") or ()))
    listen = [argument for argument in arguments if argument.startswith("--listen=")]
    return listen[-1].rpartition(":")[2] if listen and "--in-cluster" in arguments else ""
