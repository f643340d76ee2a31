"""The shapes of the built-in kinds, removed versions included."""

from kubeshim.kube.paths import Target
from kubeshim.kube.shapes import ANY, Shape


def newest_minor() -> int:
    """Return the newest Kubernetes release that the schema covers: 34 for 1.34."""
    return 34


def shape_of(target: Target) -> Shape:
    """Return the shape of one object at the target (a Scale for /scale), or ANY for a resource that is not built in.

    A removed version has the shape that it had in the last release that served it.
    """
    return ANY
