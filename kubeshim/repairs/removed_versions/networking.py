"""The beta Ingress, of both extensions and networking.k8s.io."""

from kubeshim.api.documents import Object
from kubeshim.api.wildcards import EACH
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, fill, move, part


class Ingress(Conversion):
    differs = (
        ("spec", "backend"),
        *(("spec", "rules", EACH, "http", "paths", EACH, name) for name in ("backend", "pathType")),
    )
    converts = frozenset({"defaultBackend", "service"})
    old_paths = {  # noqa: RUF012
        r"spec\.defaultBackend": "spec.backend",
        r"backend\.service\.name": "backend.serviceName",
        r"backend\.service\.port(\.number|\.name)?": "backend.servicePort",
    }

    def to_old(self, live: Object) -> None:
        move(part(live, "spec"), "defaultBackend", "backend")
        for backend in _backends(live):
            if service := backend.pop("service", None):
                port = part(service, "port")
                backend.update(serviceName=service.get("name"), servicePort=port.get("name") or port.get("number", 0))
            elif backend:
                backend["servicePort"] = 0

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        # A patch replaces the rules whole, and v1 has no default for pathType.
        for path in _paths(body):
            fill(path, pathType="ImplementationSpecific")
        # The server merges a patch into the stored default backend, so the patch must clear what it replaces there.
        is_patch = live is None and write.form in ("merge", "strategic")
        default_backend = part(body, "spec", "backend")
        for backend in _backends(body):
            _nest_service(backend, is_merged=is_patch and backend is default_backend)
        move(part(body, "spec"), "backend", "defaultBackend")


def _nest_service(backend: Object, is_merged: bool) -> None:
    if backend.get("resource") and not backend.get("serviceName") and not backend.get("servicePort"):
        # Beside a resource, these can only be the zero values that Go writes.
        backend.pop("serviceName", None)
        backend.pop("servicePort", None)
        if is_merged:
            backend["service"] = None
    if is_merged and "servicePort" in backend:
        # Whichever form the port has now must go.
        backend["service"] = {"port": {"name": None, "number": None}}
    move(backend, "serviceName", "service.name")
    if isinstance(backend.get("servicePort"), str):
        move(backend, "servicePort", "service.port.name")
    else:
        move(backend, "servicePort", "service.port.number")


def _paths(ingress: Object) -> list[Object]:
    return [path for rule in entries(ingress, "spec", "rules") for path in entries(rule, "http", "paths")]


def _backends(ingress: Object) -> list[Object]:
    return [part(holder, "backend") for holder in (part(ingress, "spec"), *_paths(ingress))]
