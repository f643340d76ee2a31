"""Old defaults in a server-side apply.

An apply that creates an object needs them as a create does. They then belong to its manager, whose later applies must
repeat them or lose them. No apply may gain a default for a field that is someone else's.
"""

from dataclasses import dataclass

from kubeshim.api.documents import Json, Object, clone, dig, encode
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, part


@dataclass(frozen=True)
class Applier:
    manager: str
    live: Object | None

    def default(self, body: Object, conversion: Conversion) -> None:
        defaulted = clone(body)
        conversion.default(defaulted, self.live)
        _adopt(body, defaulted, self.live, self._owned_fields())

    def _owned_fields(self) -> Object:
        for entry in entries(self.live, "metadata", "managedFields"):
            is_own = entry.get("manager") == self.manager and entry.get("operation") == "Apply"
            if is_own and not entry.get("subresource"):
                return part(entry, "fieldsV1")
        return {}


def _adopt(body: Json, defaulted: Json, live: Json, owned: Object) -> None:
    """Copy into the body each default for a field that the live object lacks, or that this manager owns."""
    if isinstance(body, dict) and isinstance(defaulted, dict):
        for key, value in defaulted.items():
            if body.get(key):
                _adopt(body[key], value, dig(live, key), part(owned, f"f:{key}"))
            elif dig(live, key) is None or f"f:{key}" in owned:
                body[key] = value
    elif isinstance(body, list) and isinstance(defaulted, list):
        namesakes = {str(each.get("name")): each for each in reversed(entries(live))}
        for entry, with_defaults in zip(body, defaulted, strict=False):
            name = dig(entry, "name")
            stored = namesakes.get(str(name))
            _adopt(entry, with_defaults, stored, part(owned, f"k:{encode({'name': name}).decode()}"))
