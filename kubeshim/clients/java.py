"""Reading a Java client from its jars."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from kubeshim.api.documents import Object
from kubeshim.clients.derive import run_probe, with_resources
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.clients.traits import Trait

PROBE = Path(__file__).with_name("Probe.java")

# Nearly every Kubernetes release has added a field to one of these.
_DATING_MODELS = (
    "Container",
    "ContainerStatus",
    "JobSpec",
    "Lifecycle",
    "LifecycleHandler",
    "NodeStatus",
    "ObjectMeta",
    "PersistentVolumeClaimSpec",
    "PodSpec",
    "PodStatus",
    "SecurityContext",
    "ServiceSpec",
    "StatefulSetSpec",
    "Volume",
)


def derive_java(
    classpath: str, java: Sequence[str] = ("java",), probe: str = str(PROBE), environ: Mapping[str, str] | None = None
) -> Object:
    """Return the profile document of the client on this class path. A JDK from 11 on runs the probe from its source."""
    report = run_probe([*java, "-cp", classpath, probe], classpath[:200], "a JDK", environ)
    traits = _traits(report)
    about = {"library": report["package"], "kubernetesMinor": _kubernetes_minor(report["models"]), "traits": traits}
    document = with_resources(report, classpath[:200]) | about
    if document["package"] == "fabric8":
        return _only_what_can_fail(document)
    return document


def _traits(report: Object) -> list[Trait]:
    models = report["models"].values()
    traits = list(map(Trait, report["traits"]))
    if any("allowed" in model for model in models):
        traits.append(Trait.CHECKS_ENUMS)
    if any("allowed" in model or "required" in model for model in models):
        traits.append(Trait.PARSES_BOOKMARKS)
    if any(model.get("unknownFields") == "rejected" for model in models):
        traits.append(Trait.REJECTS_UNKNOWN_FIELDS)
    return sorted(traits)


def _kubernetes_minor(models: Object) -> int:
    """The jars do not say which Kubernetes they were made from, so take that of the most similar Python release."""
    own = {name.rpartition(".")[2].removeprefix("V1"): model["fields"].keys() for name, model in models.items()}

    def distance(theirs: Mapping[str, Object]) -> int:
        pairs = ((own.get(name, set()), theirs.get(f"V1{name}", {"fields": {}})) for name in _DATING_MODELS)
        return sum(len(fields ^ model["fields"].keys()) for fields, model in pairs)

    closest = min(shipped_profiles("kubernetes"), key=lambda profile: distance(profile.document["models"]))
    return closest.kubernetes_minor


def _only_what_can_fail(document: Object) -> Object:
    """Most of fabric8's models take anything and keep it. Leave those out, unless they lead to one that does not."""
    models = document["models"]
    needed = {name for name, model in models.items() if model.get("unknownFields") != "kept" or "allowed" in model}
    while parents := {name for name in models.keys() - needed if _fields_leading_to(needed, models[name])}:
        needed |= parents
    kept = {name: model for name, model in models.items() if name in needed}
    for model in kept.values():
        leading = _fields_leading_to(needed, model)
        if model.get("unknownFields") == "kept" and "allowed" not in model:
            model["fields"] = leading
        else:
            model["fields"] = {name: _without_model(kind, models) for name, kind in model["fields"].items()} | leading

    resources = {}
    for path, answers in document["resources"].items():
        resources[path] = {"get": "any"}
        if answers["get"] in needed:
            resources[path] = answers
            if path.startswith("/api"):
                resources[f"{path}/status"] = answers
    return document | {"models": kept, "resources": resources}


def _fields_leading_to(names: set[str], model: Object) -> Object:
    return {field: kind for field, kind in model["fields"].items() if kind.lstrip("[]{}") in names}


def _without_model(notation: str, models: Object) -> str:
    name = notation.lstrip("[]{}")
    if name in models:
        return notation.removesuffix(name) + "any"
    return notation
