"""The type of a JSON value. The server's schema and a client's models are both told in these terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

# "object" has named fields and "map" has free keys. "bytes" is base64. "any" covers int-or-string and quantities too.
Form = Literal["object", "map", "list", "string", "bytes", "time", "microtime", "integer", "number", "boolean", "any"]


@dataclass(eq=False, repr=False, slots=True)
class Shape:
    """Shapes form a graph that may have cycles. They are shared, compared by identity, and not changed once built."""

    form: Form
    # For objects: io.k8s.api.core.v1.Probe in the server's schema, V1Probe in a client's models.
    name: str = ""
    fields: dict[str, Shape] = field(default_factory=dict)
    # For lists and maps.
    items: Shape | None = None

    # What a client insists on.
    required: frozenset[str] = frozenset()
    allowed: frozenset[str] | None = None
    # What a client does with a field that this object's model lacks. One that rejects it rejects a null list too.
    unknown_fields: Literal["dropped", "kept", "rejected"] = "dropped"

    # How the server tells list entries apart: x-kubernetes-list-map-keys, else the merge key.
    keys: tuple[str, ...] = ()
    # Whether a strategic patch merges this list, and for a list of objects by which field.
    merges: bool = False
    merge_key: str = ""

    def child(self, key: str) -> Shape:
        return self.fields.get(key) or self.items or ANY

    def at(self, path: Iterable[str | int]) -> Shape:
        shape = self
        for step in path:
            shape = shape.child(str(step))
        return shape

    @property
    def entry(self) -> Shape:
        return self.items or ANY

    def __repr__(self) -> str:
        return f"<Shape {self.name or self.form}>"


ANY = Shape("any")
