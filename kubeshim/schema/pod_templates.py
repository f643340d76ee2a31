"""Where a built-in kind describes a pod."""

from kubeshim.schema.shapes import Shape

CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")

_PLACES = ((), ("template",), ("spec", "template"), ("spec", "jobTemplate", "spec", "template"))


def pod_path(shape: Shape) -> tuple[str, ...] | None:
    """Return the path of the pod's metadata and spec: empty for a Pod, and None for a kind that has no pod."""
    return next((path for path in _PLACES if shape.at((*path, "spec")).name.endswith(".PodSpec")), None)
