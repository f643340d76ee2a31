"""A dict body goes out as it is, and the server drops keys like node_selector without failing.

They are only reported. The script has run without those fields, and they could do anything once they take effect.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from kubeshim.api.documents import FieldPath, spell
from kubeshim.api.http import Response
from kubeshim.api.limits import OverLimit
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage
from kubeshim.schema.shapes import Shape
from kubeshim.view.values import MOST_NOTES, Body

NAME = "snake-case"

# Most bodies have no such key, and are not parsed. In a JSON patch it can also stand in a path.
_KEY = re.compile(rb'_[a-z0-9]+"\s*:')
_KEY_OR_PATH = re.compile(rb"_[a-z]")


async def repair(call: Call, send: Send) -> Response:
    suspect = _KEY_OR_PATH
    if call.request.body.startswith(b"{"):
        suspect = _KEY
    if call.target and suspect.search(call.request.body):
        with suppress(OverLimit):
            for path, field in islice(_misspelt(Body(call, call.target)), MOST_NOTES):
                fix = f"Write {field} for {path[-1]}, or pass a model in place of the dict."
                detail = f"the server drops {spell(path)}: the field is {field}"
                call.note(Note(NAME, detail, "reported", path, fix=fix))
    return await send(call)


def _misspelt(body: Body) -> Iterator[tuple[FieldPath, str]]:
    """Yield the path of each key that is one of its object's fields in snake_case, with that field."""
    for spot in body.spots("object"):
        if not isinstance(spot.value, dict):
            continue
        for key, value in spot.value.items():
            if "_" not in key or key in spot.shape.fields or value is None:
                continue
            if field := _fields_in_lower_case(spot.shape).get(key.replace("_", "").lower()):
                yield (*spot.path, key), field


@cache
def _fields_in_lower_case(shape: Shape) -> dict[str, str]:
    return {field.lower(): field for field in shape.fields}


RECORD = Repair(
    name=NAME,
    summary="snake_case keys that the server drops",
    lasting_fix="Spell the keys of a dict body in camelCase.",
    step=repair,
    stage=Stage.REQUEST,
    rank=40,
    only_for_writes=True,
)
