"""The beta Event. events.k8s.io/v1 has its shape but validates more strictly; core v1 validates as it did."""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, move

_CORE_NAMES = {
    "regarding": "involvedObject",
    "note": "message",
    "reportingController": "reportingComponent",
    "deprecatedSource": "source",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
    "deprecatedCount": "count",
}


class CoreEvent(Conversion):
    entangled = tuple((name,) for name in _CORE_NAMES)

    def to_old(self, live: Object) -> None:
        for old, core in _CORE_NAMES.items():
            move(live, core, old)
        # Only core v1 sends these when they are empty.
        for name in ("reportingController", "reportingInstance"):
            if live.get(name) == "":
                del live[name]

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        for old, core in _CORE_NAMES.items():
            move(body, old, core)
