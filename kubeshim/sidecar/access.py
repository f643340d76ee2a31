"""A container's way to the cluster: its service account folder, and the variables that name the apiserver."""

from pathlib import PurePosixPath
from typing import NamedTuple

from kubeshim.api.documents import Object, clone
from kubeshim.sidecar import no_proxy
from kubeshim.sidecar.container import LOOPBACK, SHARED_VOLUME, port_of
from kubeshim.sidecar.fields import Undo, entries, named
from kubeshim.sidecar.pod import HOST, PORT, SERVICE_ACCOUNT


class Access(NamedTuple):
    """The mounts and variables that a container sets itself. Most set none, and get the kubelet's."""

    mounts: list[Object]
    variables: list[Object]


def access_of(member: Object) -> Access:
    mounts = [mount for mount in entries(member, "volumeMounts") if _path(mount).is_relative_to(SERVICE_ACCOUNT)]
    names = list(_service_variables(""))
    return Access(mounts, [variable for variable in entries(member, "env") if variable.get("name") in names])


def has_token(access: Access, spec: Object) -> bool:
    own = [mount.get("name") for mount in access.mounts if _path(mount) == PurePosixPath(SERVICE_ACCOUNT)]
    if not own:
        return spec.get("automountServiceAccountToken") is not False
    # An empty volume in that place is the usual way to deny one container the token.
    return any(volume.get("name") in own and "emptyDir" not in volume for volume in entries(spec, "volumes"))


def is_served(member: Object) -> bool:
    return named(entries(member, "volumeMounts"), SHARED_VOLUME) is not None


def serve(member: Object, sidecar: Object, undo: Undo) -> None:
    """Lead a container to the sidecar, in place of the access that the two have in common."""
    wanted = _service_variables(port_of(sidecar))
    if not is_served(member):
        own = access_of(member)
        mounts = undo.open(member, "volumeMounts")
        place = len(mounts)
        if own.mounts:
            place = mounts.index(own.mounts[0])
        mounts[place:] = [mount for mount in mounts[place:] if mount not in own.mounts]
        mounts.insert(place, {"name": SHARED_VOLUME, "mountPath": str(SERVICE_ACCOUNT), "readOnly": True})
        for variable in own.variables:
            variable.pop("valueFrom", None)
            variable["value"] = wanted[variable["name"]]
    variables = undo.open(member, "env")
    # They go first, so that a $(KUBERNETES_SERVICE_HOST) in the container's other variables means kubeshim too.
    variables[:0] = [{"name": name, "value": value} for name, value in wanted.items() if not named(variables, name)]
    no_proxy.exempt_sidecar(member, undo)


def restore(member: Object, sidecar: Object, undo: Undo) -> None:
    """The reverse of `serve`."""
    no_proxy.restore(member, undo)
    own, ours = access_of(sidecar), _service_variables(port_of(sidecar))
    mounts = member["volumeMounts"]
    place = mounts.index(named(mounts, SHARED_VOLUME))
    mounts[place : place + 1] = clone(own.mounts)
    undo.close(member, "volumeMounts")
    variables = []
    for variable in entries(member, "env"):
        name = str(variable.get("name"))
        if name not in ours or str(variable.get("value")) != ours[name]:
            variables.append(variable)
        elif original := named(own.variables, name):
            variables.append(clone(original))
    member["env"] = variables
    undo.close(member, "env")


def _service_variables(port: str) -> dict[str, str]:
    """Return each variable in which the kubelet gives the address of the `kubernetes` Service."""
    url = f"tcp://{LOOPBACK}:{port}"
    return {
        HOST: LOOPBACK,
        PORT: port,
        "KUBERNETES_SERVICE_PORT_HTTPS": port,
        "KUBERNETES_PORT": url,
        "KUBERNETES_PORT_443_TCP": url,
        "KUBERNETES_PORT_443_TCP_ADDR": LOOPBACK,
        "KUBERNETES_PORT_443_TCP_PORT": port,
    }


def _path(mount: Object) -> PurePosixPath:
    return PurePosixPath(str(mount.get("mountPath")))
