"""The beta HorizontalPodAutoscaler."""

from collections.abc import Iterator

from kubeshim.api.documents import Json, Object, take_annotation
from kubeshim.api.limits import parse_limited
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, fill, move, part


def _renames(side: str) -> dict[str, dict[str, str]]:
    """For each type of metric, return the old name of each field and its new path. They are moved in this order."""
    metric = {"metricName": "metric.name", "selector": "metric.selector"}
    value = {f"{side}Value": f"{side}.value"}
    average = {f"{side}AverageValue": f"{side}.averageValue"}
    resource = {f"{side}AverageUtilization": f"{side}.averageUtilization", **average}
    return {
        "resource": resource,
        "containerResource": resource,
        "pods": metric | average,
        "object": {"target": "describedObject", **metric, **value, "averageValue": f"{side}.averageValue"},
        "external": {"metricName": "metric.name", "metricSelector": "metric.selector", **value, **average},
    }


# v2 nests a metric's values under `target` in the spec, and under `current` in the status. That key is its side.
_SIDES = {("spec", "metrics"): "target", ("status", "currentMetrics"): "current"}
_RENAMES = {side: _renames(side) for side in _SIDES.values()}

# Where v2beta1, which had no field for it, took spec.behavior.
_BEHAVIOR = "autoscaling.alpha.kubernetes.io/behavior"

# The old version always sent these.
_ZERO_WHEN_ABSENT = {
    ("target", "pods"): "targetAverageValue",
    ("target", "object"): "targetValue",
    ("current", "resource"): "currentAverageValue",
    ("current", "containerResource"): "currentAverageValue",
    ("current", "pods"): "currentAverageValue",
    ("current", "object"): "currentValue",
    ("current", "external"): "currentValue",
}


class Autoscaler(Conversion):
    def to_old(self, live: Object) -> None:
        # Old clients insist on it, and v2 leaves out a zero.
        fill(part(live, "status"), currentReplicas=0)


class FlatAutoscaler(Autoscaler):
    """v2beta1, whose metrics were not nested."""

    differs = (*_SIDES, ("metadata", "annotations", _BEHAVIOR))

    def to_old(self, live: Object) -> None:
        super().to_old(live)
        for side, metric_type, source in _sources(live):
            part(source, side).pop("type", None)
            if source.get(side) == {}:
                del source[side]
            for old, new in reversed(_RENAMES[side][metric_type].items()):
                move(source, new, old)
            if always_sent := _ZERO_WHEN_ABSENT.get((side, metric_type)):
                fill(source, **{always_sent: "0"})

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        behavior = parse_limited(str(take_annotation(body, _BEHAVIOR)), f"the annotation {_BEHAVIOR}")
        if isinstance(behavior, dict):
            fill(body, spec={})
            part(body, "spec")["behavior"] = _with_json_names(behavior)
        for side, metric_type, source in _sources(body):
            if source.get("averageValue") and source.get("targetValue") == "0":
                del source["targetValue"]
            for old, new in _RENAMES[side][metric_type].items():
                move(source, old, new)
            if side == "target":
                part(source, side)["type"] = _target_type(metric_type, part(source, side))


def _sources(autoscaler: Object) -> Iterator[tuple[str, str, Object]]:
    """Yield the side, the type and the fields of each metric."""
    for path, side in _SIDES.items():
        for metric in entries(autoscaler, *path):
            for metric_type in _RENAMES[side]:
                if source := part(metric, metric_type):
                    yield side, metric_type, source


def _with_json_names(value: Json) -> Json:
    """The annotation spells its keys as Go does: ScaleDown."""
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _with_json_names(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_with_json_names(each) for each in value]
    return value


def _target_type(metric_type: str, target: Object) -> str:
    if target.get("averageUtilization") is not None:
        return "Utilization"
    # Where a target has both values, the average decides for an object, and the plain value for all other types.
    if metric_type == "object":
        is_average = target.get("averageValue") is not None
    else:
        is_average = target.get("value") is None
    if is_average:
        return "AverageValue"
    return "Value"
