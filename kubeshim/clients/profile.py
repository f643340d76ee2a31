"""What one client release accepts."""

from kubeshim.kube.paths import Target
from kubeshim.kube.shapes import Shape


class Profile:
    # Such as kubernetes-23.3.0.
    name: str
    # The major version of the package: 23.
    major: int
    # The minor version of the Kubernetes release that it was generated from: 15 for client 11.
    kubernetes_minor: int

    def response_shape(self, target: Target) -> Shape | None:
        """Return the model that the client parses this call's answer into: for a list or a watch, the list's model."""
        raise NotImplementedError

    def object_shape(self, target: Target) -> Shape | None:
        """Return the client's model of one object at the target, whatever the verb. None where it has no model."""
        raise NotImplementedError
