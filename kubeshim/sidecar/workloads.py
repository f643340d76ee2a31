"""Finding the pods in a manifest."""

from collections.abc import Iterator

from kubeshim.api.documents import Json, Object, dig

_TEMPLATE = ("spec", "template")
_POD_PATHS: dict[str, tuple[str, ...]] = {
    "Pod": (),
    "PodTemplate": ("template",),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    "Deployment": _TEMPLATE,
    "StatefulSet": _TEMPLATE,
    "DaemonSet": _TEMPLATE,
    "ReplicaSet": _TEMPLATE,
    "ReplicationController": _TEMPLATE,
    "Job": _TEMPLATE,
}
# A custom resource may be called Job too, and mean something else.
_BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
_CUSTOM_POD_PATHS = {("apps.openshift.io", "DeploymentConfig"): _TEMPLATE, ("argoproj.io", "Rollout"): _TEMPLATE}


def pods(document: Json, kind: str = "", api_version: str = "") -> Iterator[tuple[str, Object]]:
    """Yield each workload's name and its pod or template. The items of a DeploymentList need not state their kind."""
    kind = str(dig(document, "kind") or kind)
    api_version = str(dig(document, "apiVersion") or api_version)
    if kind.endswith("List") and isinstance(items := dig(document, "items"), list):
        for item in items:
            yield from pods(item, kind.removesuffix("List"), api_version)
        return
    group = api_version.rpartition("/")[0]
    if group in _BUILT_IN_GROUPS:
        path = _POD_PATHS.get(kind)
    else:
        path = _CUSTOM_POD_PATHS.get((group, kind))
    if path is not None:
        name = dig(document, "metadata", "name") or dig(document, "metadata", "generateName") or ""
        yield f"{kind} {name}".strip(), dig(document, *path)
