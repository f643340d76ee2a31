"""The workloads of extensions/v1beta1 and apps/v1beta1, and the Scale of every beta workload."""

from copy import deepcopy

from kubeshim.api.documents import Json, Object, dig, take_annotation
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, annotate, fill, move, part

_ROLLBACK = "deprecated.deployment.rollback.to"
_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_UNLIMITED = 2**31 - 1


class Workload(Conversion):
    differs: tuple[tuple[str, ...], ...] = (("spec", "selector"),)
    stricter = {  # noqa: RUF012
        r"spec\.selector: .*immutable": "apps/v1 cannot change spec.selector: delete the object and create it again"
    }

    def default(self, body: Object, live: Object | None) -> None:
        spec = part(body, "spec")
        labels = part(spec, "template", "metadata", "labels")
        # The successor's selector is immutable, so it cannot follow the template.
        if selector := dig(live, "spec", "selector"):
            fill(spec, selector=selector)
        elif labels:
            fill(spec, selector={"matchLabels": labels})
        # An object that has no labels gains none from being written back.
        if labels and not dig(body, "metadata", "labels") and (live is None or dig(live, "metadata", "labels")):
            part(body, "metadata")["labels"] = deepcopy(labels)


class _Deployment(Workload):
    entangled = (("spec", "rollbackTo"), ("metadata", "annotations", _ROLLBACK))

    def to_old(self, live: Object) -> None:
        revision = _take_number(live, _ROLLBACK)
        if revision == 0:
            part(live, "spec")["rollbackTo"] = {}
        elif revision:
            part(live, "spec")["rollbackTo"] = {"revision": revision}

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        if isinstance(rollback := part(body, "spec").pop("rollbackTo", None), dict):
            annotate(body, _ROLLBACK, str(rollback.get("revision") or 0))


class AppsDeployment(_Deployment):
    differs = (*Workload.differs, ("spec", "revisionHistoryLimit"))

    def default(self, body: Object, live: Object | None) -> None:
        super().default(body, live)
        fill(part(body, "spec"), revisionHistoryLimit=2)


class ExtensionsDeployment(_Deployment):
    differs = (*AppsDeployment.differs, ("spec", "progressDeadlineSeconds"), ("spec", "strategy"))

    def default(self, body: Object, live: Object | None) -> None:
        super().default(body, live)
        fill(part(body, "spec"), revisionHistoryLimit=_UNLIMITED, progressDeadlineSeconds=_UNLIMITED, strategy={})
        strategy = part(body, "spec", "strategy")
        fill(strategy, type="RollingUpdate")
        if strategy["type"] == "RollingUpdate":
            fill(strategy, rollingUpdate={})
            fill(part(strategy, "rollingUpdate"), maxSurge=1, maxUnavailable=1)


class _UpdatedOnDelete(Workload):
    differs = (*Workload.differs, ("spec", "updateStrategy"))

    def default(self, body: Object, live: Object | None) -> None:
        super().default(body, live)
        fill(part(body, "spec"), updateStrategy={})
        fill(part(body, "spec", "updateStrategy"), type="OnDelete")


class StatefulSet(_UpdatedOnDelete):
    def to_old(self, live: Object) -> None:
        fill(part(live, "status"), observedGeneration=0)


class DaemonSet(_UpdatedOnDelete):
    entangled = (("spec", "templateGeneration"), ("metadata", "annotations", _TEMPLATE_GENERATION))

    def to_old(self, live: Object) -> None:
        if generation := _take_number(live, _TEMPLATE_GENERATION):
            part(live, "spec")["templateGeneration"] = generation

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        if generation := part(body, "spec").pop("templateGeneration", None):
            annotate(body, _TEMPLATE_GENERATION, str(generation))


class Scale(Conversion):
    differs = (("status",),)

    def to_old(self, live: Object) -> None:
        status = part(live, "status")
        move(status, "selector", "targetSelector")
        terms = [term.split("=") for term in status.get("targetSelector", "").split(",")]
        # A selector with set-based terms has no form as a map.
        if all(len(term) == 2 and not term[0].endswith("!") for term in terms):
            status["selector"] = dict(terms)

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        status = part(body, "status")
        status.pop("selector", None)
        move(status, "targetSelector", "selector")


def _take_number(live: Object, annotation: str) -> int | None:
    """Take out an annotation that holds a number that fits 64 bits. Any other stays."""
    text: Json = dig(live, "metadata", "annotations", annotation)
    if not (text and text.isascii() and text.isdecimal() and len(text) < 19):
        return None
    return int(take_annotation(live, annotation))
