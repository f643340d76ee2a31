"""Adding the sidecar to a pod spec.

The sidecar shares its own service account with the containers that it serves. So it serves only those that would reach
the cluster exactly as it does, and no container gains a token that it did not have.
"""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from kubeshim import __version__
from kubeshim.api.documents import Json, Object, dig
from kubeshim.errors import UserError
from kubeshim.sidecar import container
from kubeshim.sidecar.pod import HOST, PORT, SERVICE_ACCOUNT

DEFAULT_IMAGE = f"kubeshim:{__version__}"

_FIRST_PORT = 9641


class _Access(NamedTuple):
    """What a container says for itself about its way to the cluster. Most say nothing."""

    mounts: list[Object]
    variables: list[Object]


def inject(spec: Json, image: str | None) -> list[str]:
    """Change the spec in place, and return warnings. A sidecar that is there keeps its image, unless one is given."""
    members = [*_entries(spec, "initContainers"), *_entries(spec, "containers")]
    if not _entries(spec, "containers"):
        return ["left alone: it has no containers"]
    if dig(spec, "os", "name") == "windows":
        return ["left alone: the sidecar runs on Linux only"]
    sidecar = next((member for member in members if member.get("name") == container.NAME), None)
    if sidecar and not container.port_of(sidecar):
        raise UserError(f"it has a container named {container.NAME} that is not the sidecar; rename that container")
    waiting = [member for member in members if member is not sidecar and not _is_served(member)]
    warnings = []
    if sidecar is None:
        usable = [access for access in map(_access, waiting) if _has_token(access, spec)]
        if not usable:
            return ["left alone: no container has a service account token, so none can use the in-cluster config"]
        sidecar = _add_sidecar(spec, min(usable, key=any))
        if spec.get("hostNetwork"):
            warnings.append("it uses the host's network, so only one pod with these sidecar ports fits on a node")
    if image:
        sidecar["image"] = image
    for member in waiting:
        if _access(member) == _access(sidecar):
            _serve(member, container.port_of(sidecar))
        else:
            name = member.get("name")
            warnings.append(f"container {name} will bypass kubeshim: its service account mount or {HOST} differs")
    return warnings


def _add_sidecar(spec: Object, access: _Access) -> Object:
    volumes = _entries(spec, "volumes")
    for volume in volumes:
        if volume.get("name") in (container.SHARED_VOLUME, container.STATE_VOLUME):
            raise UserError(f"it has a volume named {volume['name']} but no sidecar; rename or remove that volume")
    ports = _unmentioned_ports(spec)
    sidecar = container.sidecar(DEFAULT_IMAGE, next(ports), next(ports), bool(spec.get("hostNetwork")))
    sidecar["volumeMounts"] += access.mounts
    sidecar["env"] += access.variables
    # First, so that it serves the other init containers too.
    spec["initContainers"] = [sidecar, *_entries(spec, "initContainers")]
    spec["volumes"] = volumes + container.volumes()
    return sidecar


def _serve(member: Object, port: str) -> None:
    own = _access(member)
    mounts = [mount for mount in _entries(member, "volumeMounts") if mount not in own.mounts]
    variables = [variable for variable in _entries(member, "env") if variable not in own.variables]
    shared = {"name": container.SHARED_VOLUME, "mountPath": str(SERVICE_ACCOUNT), "readOnly": True}
    member["volumeMounts"] = [*mounts, shared]
    # First, so that a $(KUBERNETES_SERVICE_HOST) in the container's other variables means kubeshim too.
    member["env"] = [{"name": HOST, "value": container.LOOPBACK}, {"name": PORT, "value": port}, *variables]


def _is_served(member: Object) -> bool:
    return any(mount.get("name") == container.SHARED_VOLUME for mount in _entries(member, "volumeMounts"))


def _access(member: Object) -> _Access:
    mounts = [mount for mount in _entries(member, "volumeMounts") if _path(mount).is_relative_to(SERVICE_ACCOUNT)]
    return _Access(mounts, [variable for variable in _entries(member, "env") if variable.get("name") in (HOST, PORT)])


def _has_token(access: _Access, spec: Object) -> bool:
    own = [mount.get("name") for mount in access.mounts if _path(mount) == PurePosixPath(SERVICE_ACCOUNT)]
    if not own:
        return spec.get("automountServiceAccountToken") is not False
    # An empty volume in that place is the usual way to deny one container the token.
    return any(volume.get("name") in own and "emptyDir" not in volume for volume in _entries(spec, "volumes"))


def _path(mount: Object) -> PurePosixPath:
    return PurePosixPath(str(mount.get("mountPath")))


def _unmentioned_ports(spec: Object) -> Iterator[int]:
    """A port need not be declared, so avoid every number in the spec, arguments and variables included."""
    mentioned = set(re.findall(r"\d+", json.dumps(spec)))
    return (port for port in itertools.count(_FIRST_PORT) if str(port) not in mentioned)


def _entries(parent: Json, key: str) -> list[Object]:
    entries = dig(parent, key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"{key} must be a list of mappings")
    return entries
