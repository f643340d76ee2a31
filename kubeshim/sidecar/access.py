"""A container's way to the cluster: its service account folder, and the variables that name the apiserver."""

from pathlib import PurePosixPath
from typing import NamedTuple

from kubeshim.api.documents import Object, clone
from kubeshim.sidecar import no_proxy
from kubeshim.sidecar.definition import LOOPBACK, SHARED_VOLUME, port_of
from kubeshim.sidecar.fields import Undo, entries, named
from kubeshim.sidecar.pod import HOST, PORT, SERVICE_ACCOUNT


class Access(NamedTuple):
    """The mounts and variables that a container sets itself. Most set none, and get the kubelet's."""

    mounts: list[Object]
    variables: list[Object]


KUBELET_ACCESS = Access([], [])


def access_of(container: Object) -> Access:
    mounts = [mount for mount in entries(container, "volumeMounts") if _path(mount).is_relative_to(SERVICE_ACCOUNT)]
    names = list(_service_variables(""))
    return Access(mounts, [variable for variable in entries(container, "env") if variable.get("name") in names])


def has_token(access: Access, spec: Object) -> bool:
    own = [mount.get("name") for mount in access.mounts if _path(mount) == PurePosixPath(SERVICE_ACCOUNT)]
    if not own:
        return spec.get("automountServiceAccountToken") is not False
    # An empty volume in that place is the usual way to deny one container the token.
    return any(volume.get("name") in own and "emptyDir" not in volume for volume in entries(spec, "volumes"))


def is_served(container: Object) -> bool:
    return named(entries(container, "volumeMounts"), SHARED_VOLUME) is not None


def serve(container: Object, sidecar: Object, undo: Undo) -> None:
    """Lead a container to the sidecar. Its own access, which the sidecar has a copy of, is replaced."""
    wanted = _service_variables(port_of(sidecar))
    if not is_served(container):
        own = access_of(container)
        mounts = undo.ensure(container, "volumeMounts")
        place = len(mounts)
        if own.mounts:
            place = mounts.index(own.mounts[0])
        mounts[:] = [mount for mount in mounts if mount not in own.mounts]
        mounts.insert(place, {"name": SHARED_VOLUME, "mountPath": str(SERVICE_ACCOUNT), "readOnly": True})
        for variable in own.variables:
            variable.pop("valueFrom", None)
            variable["value"] = wanted[variable["name"]]
    variables = undo.ensure(container, "env")
    # They go first, so that a $(KUBERNETES_SERVICE_HOST) in the container's other variables means kubeshim too.
    variables[:0] = [{"name": name, "value": value} for name, value in wanted.items() if not named(variables, name)]
    no_proxy.exempt_sidecar(container, undo)


def restore(container: Object, sidecar: Object, undo: Undo) -> None:
    """The reverse of `serve`."""
    no_proxy.restore(container, undo)
    own = access_of(sidecar)
    injected = _service_variables(port_of(sidecar))
    mounts = container["volumeMounts"]
    place = mounts.index(named(mounts, SHARED_VOLUME))
    mounts[place : place + 1] = clone(own.mounts)
    undo.drop_if_empty(container, "volumeMounts")
    variables = []
    for variable in entries(container, "env"):
        name = str(variable.get("name"))
        if name not in injected or str(variable.get("value")) != injected[name]:
            variables.append(variable)
        elif original := named(own.variables, name):
            variables.append(clone(original))
    container["env"] = variables
    undo.drop_if_empty(container, "env")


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
