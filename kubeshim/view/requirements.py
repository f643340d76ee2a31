"""What a client's model, and the config file, require of a resource's fields."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH, EACH_VALUE
from kubeshim.call import Call
from kubeshim.clients.recognise import Client
from kubeshim.config.rules import Rule
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import Pattern


class Requirements(NamedTuple):
    """All that a lens's rules depend on, so that calls for one resource can share the compiled lens."""

    client: Client
    # Without verb, namespace or name.
    resource: Target
    configured: tuple[Rule, ...]

    @property
    def model(self) -> Shape | None:
        if self.client.profile is None:
            return None
        return self.client.profile.widest.object_shape(self.resource)


class Constraint(NamedTuple):
    path: Pattern
    shape: Shape
    required: bool


def requirements_of(call: Call, asked: Target) -> Requirements:
    resource = Target("", asked.group, asked.version, asked.plural, subresource=asked.subresource)
    return Requirements(call.client, resource, call.settings.rules(call.client, asked))


@lru_cache(maxsize=1024)
def constraints(model: Shape | None) -> list[Constraint]:
    """Return each field that the model requires or limits. A type that contains itself is followed only once."""
    if model is None:
        return []
    return list(_constraints(model, (), ()))


def _constraints(shape: Shape, path: Pattern, above: tuple[Shape, ...]) -> Iterator[Constraint]:
    if shape.form == "list":
        yield from _constraints(shape.entry, (*path, EACH), above)
    elif shape.items:
        yield from _constraints(shape.items, (*path, EACH_VALUE), above)
    if shape in above:
        return
    for name, field in shape.fields.items():
        required = name in shape.required
        if required or field.allowed is not None:
            yield Constraint((*path, name), field, required)
        if field.fields or field.items:
            yield from _constraints(field, (*path, name), (*above, shape))
