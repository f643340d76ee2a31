"""The sidecar container and its volumes."""

from collections.abc import Mapping

from kubeshim import __version__
from kubeshim.api.documents import Object
from kubeshim.errors import UserError
from kubeshim.sidecar.fields import all_containers, named
from kubeshim.sidecar.options import Form

NAME = "kubeshim"
DEFAULT_IMAGE = f"kubeshim:{__version__}"
LOOPBACK = "127.0.0.1"

SHARED_VOLUME = "kubeshim-serviceaccount"
# Holds the CA's key, so no other container mounts it. A restarted sidecar finds the same CA there.
STATE_VOLUME = "kubeshim-state"
CONFIG_VOLUME = "kubeshim-config"
VOLUMES = (SHARED_VOLUME, STATE_VOLUME, CONFIG_VOLUME)

# The config file travels in the pod, since the webhook may create no ConfigMap.
CONFIG_ANNOTATION = "kubeshim/config"
CONFIG_MOUNT = {"name": CONFIG_VOLUME, "mountPath": "/etc/kubeshim", "readOnly": True}
CONFIG_FILE = "/etc/kubeshim/config.yaml"

_SHARED_PATH = "/var/run/kubeshim"
_STATE_PATH = "/var/lib/kubeshim"
_USER = 65532


def volumes() -> list[Object]:
    return [{"name": name, "emptyDir": {"medium": "Memory"}} for name in (SHARED_VOLUME, STATE_VOLUME)]


def config_volume() -> Object:
    item = {"path": "config.yaml", "fieldRef": {"fieldPath": f"metadata.annotations['{CONFIG_ANNOTATION}']"}}
    return {"name": CONFIG_VOLUME, "downwardAPI": {"items": [item]}}


def new_sidecar(form: Form, port: int, admin_port: int, host_network: bool) -> Object:
    # The kubelet probes the pod's address. On the host's network that is the node's, where kubeshim must not listen.
    admin_host = "0.0.0.0"
    probe_host = {}
    if host_network:
        admin_host = LOOPBACK
        probe_host = {"host": LOOPBACK}

    def probe(path: str, **timing: int) -> Object:
        return {"httpGet": {"path": path, "port": admin_port, **probe_host}, "timeoutSeconds": 5, **timing}

    flags = {
        "--listen": f"{LOOPBACK}:{port}",
        "--admin-listen": f"{admin_host}:{admin_port}",
        "--share-dir": _SHARED_PATH,
        "--state-dir": _STATE_PATH,
    }
    return {
        "name": NAME,
        "image": DEFAULT_IMAGE,
        "command": ["kubeshim"],
        "args": ["serve", "--in-cluster", *(f"{flag}={value}" for flag, value in flags.items())],
        "env": [{"name": "TMPDIR", "value": _STATE_PATH}],
        **_lifecycle(form, admin_port),
        "ports": [{"name": "kubeshim-admin", "containerPort": admin_port}],
        "startupProbe": probe("/readyz", periodSeconds=1, failureThreshold=120),
        "readinessProbe": probe("/readyz", periodSeconds=10),
        "livenessProbe": probe("/healthz", periodSeconds=10, failureThreshold=6),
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


def _lifecycle(form: Form, admin_port: int) -> Object:
    if form == "native":
        return {"restartPolicy": "Always"}
    hooks = {
        # The kubelet starts the next container only when this has returned.
        "postStart": {"exec": {"command": ["kubeshim", "wait", f"{LOOPBACK}:{admin_port}"]}},
        # All plain containers are stopped at once, and the others may have last calls to make.
        "preStop": {"exec": {"command": ["sleep", "10"]}},
    }
    return {"lifecycle": hooks}


def find_sidecar(spec: Object) -> Object | None:
    sidecar = named(all_containers(spec), NAME)
    if sidecar and not port_of(sidecar):
        raise UserError(f"it has a container named {NAME} that is not the sidecar; rename that container")
    return sidecar


def port_of(container: Object) -> str:
    """Return the port of a sidecar that `new_sidecar` made, or "" for any other container."""
    arguments = container.get("args")
    if not isinstance(arguments, list) or "--in-cluster" not in arguments:
        return ""
    for argument in map(str, reversed(arguments)):
        if argument.startswith("--listen="):
            return argument.rpartition(":")[2]
    return ""


def set_flags(sidecar: Object, flags: Mapping[str, str]) -> None:
    """Give options to the sidecar's `kubeshim serve`. An empty value takes the option away."""
    for flag, value in flags.items():
        wanted = f"{flag}={value}"
        others = [argument for argument in sidecar["args"] if str(argument).partition("=")[0] != flag]
        if not value:
            sidecar["args"] = others
        elif wanted not in sidecar["args"]:
            sidecar["args"] = [*others, wanted]
