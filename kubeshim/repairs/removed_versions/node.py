"""The alpha RuntimeClass, which kept its fields in a spec."""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, move

_NEW_PATHS = {"spec.runtimeHandler": "handler", "spec.overhead": "overhead", "spec.scheduling": "scheduling"}


class AlphaRuntimeClass(Conversion):
    entangled = (("spec",),)
    converts = frozenset(_NEW_PATHS.values())
    old_paths = {"^handler": "spec.runtimeHandler"}  # noqa: RUF012

    def to_old(self, live: Object) -> None:
        for old, new in _NEW_PATHS.items():
            move(live, new, old)

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        for old, new in _NEW_PATHS.items():
            move(body, old, new)
