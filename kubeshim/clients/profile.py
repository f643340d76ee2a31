"""What one client release accepts."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from kubeshim.api.documents import Object
from kubeshim.api.paths import Target
from kubeshim.clients.traits import Trait, python_traits
from kubeshim.schema.models import Models, resource_key, target_at
from kubeshim.schema.shapes import Shape

PYTHON = "python"

# The verbs whose answer is the object itself. Some resources, such as reviews and bindings, can only be created.
_OBJECT_VERBS = ("get", "update", "create")
_STATUS = "V1Status"
_CACHED_CALLS = 2048


class Profile:
    """Built from a document as `kubeshim profile derive` writes it. Shapes are built when first asked for."""

    def __init__(self, name: str, document: Object) -> None:
        # Such as kubernetes-23.3.0.
        self.name = name
        self.document = document
        self.package: str = document["package"]
        self.version: str = document["version"]
        self.user_agent: str = document["userAgent"]
        # The major version of the package: 23.
        self.major = int(self.version.partition(".")[0])
        # The minor version of the Kubernetes release that it was generated from: 15 for client 11.
        self.kubernetes_minor: int = document["kubernetesMinor"]
        # Such as python or client-java. Format 1 had only Python's profiles.
        self.library: str = document.get("library", PYTHON)
        self.traits = _traits_in(document)
        # For a User-Agent that several releases send: those releases, and the profile that reads go by.
        self.releases: tuple[Profile, ...] = (self,)
        self.widest = self
        self._resources: Mapping[str, dict[str, str]] = document["resources"]
        self._models = Models(document["models"])
        # The cache is bounded, since callers choose the paths.
        self._shape = lru_cache(_CACHED_CALLS)(self._find_shape)

    def response_shape(self, target: Target) -> Shape | None:
        """Return the model that the client parses this call's answer into: for a list or a watch, the list's model."""
        verb = target.verb
        if verb == "watch":
            verb = "list"
        return self._shape(verb, target.group, target.version, target.plural, target.subresource)

    def object_shape(self, target: Target) -> Shape | None:
        """Return the client's model of one object at the target, whatever the verb. None where it has no model."""
        return self._shape("", target.group, target.version, target.plural, target.subresource)

    def document_shape(self, path: str) -> Shape | None:
        """Return the model for a GET of a path that names no resource, such as /apis/apps/v1 or /version."""
        if model := self._resources.get(path.rstrip("/"), {}).get("get"):
            return self._models[model]
        return None

    def targets(self) -> Iterator[Target]:
        """Yield every call whose answer the client parses into a model. The targets have no namespace or name."""
        for key, answers in self._resources.items():
            yield from filter(None, (target_at(key, verb) for verb in answers))

    def resources(self) -> list[Target]:
        """Return a list call for each resource in each version, without subresources."""
        return [target for key in self._resources if (target := target_at(key, "list")) and not target.subresource]

    def _find_shape(self, verb: str, group: str, version: str, plural: str, subresource: str) -> Shape | None:
        answers = self._resources.get(resource_key(Target(verb, group, version, plural, subresource=subresource)), {})
        if verb:
            model = answers.get(verb)
        else:
            model = next((answers[verb] for verb in _OBJECT_VERBS if answers.get(verb, _STATUS) != _STATUS), None)
        if model:
            return self._models[model]
        return None

    def __repr__(self) -> str:
        return f"<Profile {self.name}>"


def _traits_in(document: Object) -> frozenset[Trait]:
    if "traits" in document:
        return frozenset(map(Trait, document["traits"]))
    checks_enums = any(model.get("allowed") for model in document["models"].values())
    return frozenset(python_traits(document["package"], int(document["version"].partition(".")[0]), checks_enums))
