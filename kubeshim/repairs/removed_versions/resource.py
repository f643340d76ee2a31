"""The claims and slices of resource.k8s.io/v1beta1. v1 nests a request's own fields, and flattens a device's."""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, part

_EXACT = ("deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity")


class Claim(Conversion):
    converts = frozenset({"exactly"})
    old_paths = {r"\.exactly": ""}  # noqa: RUF012

    def __init__(self, *spec: str) -> None:
        self._requests = (*spec, "devices", "requests")
        self.differs = (self._requests,)

    def to_old(self, live: Object) -> None:
        for request in entries(live, *self._requests):
            request.update(request.pop("exactly", {"deviceClassName": ""}))

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        for request in entries(body, *self._requests):
            exactly = {name: request.pop(name) for name in _EXACT if name in request}
            # Beside firstAvailable, Go writes an empty class name.
            if any(exactly.values()):
                request["exactly"] = exactly


class Slice(Conversion):
    differs = (("spec", "devices"),)

    def to_old(self, live: Object) -> None:
        for device in entries(live, "spec", "devices"):
            device["basic"] = {name: device.pop(name) for name in list(device) if name != "name"}

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        for device in entries(body, "spec", "devices"):
            device.update(part(device, "basic"))
            device.pop("basic", None)
