"""A dict body goes out as it is, and the server drops keys like node_selector without failing.

They are only reported. The script has run without those fields, and they could do anything once they take effect.
"""

import re
from collections.abc import Iterator

from kubeshim.api.documents import spell
from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage
from kubeshim.view.values import Body, Spot

NAME = "snake-case"

# Most bodies have no such key, and are not parsed. In a JSON patch it can also stand in a path.
_KEY = re.compile(rb'_[a-z0-9]+"\s*:')
_KEY_OR_PATH = re.compile(rb"_[a-z]")


async def repair(call: Call, send: Send) -> Response:
    suspect = _KEY_OR_PATH
    if call.request.body.startswith(b"{"):
        suspect = _KEY
    if call.target and suspect.search(call.request.body):
        for spot in Body(call, call.target).spots("object"):
            for key, field in _misspelt(spot):
                path = (*spot.path, key)
                fix = f"Write {field} for {key}, or pass a model in place of the dict."
                call.note(
                    Note(NAME, f"the server drops {spell(path)}: the field is {field}", "reported", path, fix=fix)
                )
    return await send(call)


def _misspelt(spot: Spot) -> Iterator[tuple[str, str]]:
    """Yield each key of an object that is one of its fields in snake_case, with that field."""
    fields = spot.shape.fields
    if isinstance(spot.value, dict):
        for key, value in spot.value.items():
            if "_" in key and key not in fields and value is not None:
                yield from ((key, field) for field in fields if field.lower() == key.replace("_", "").lower())


RECORD = Repair(
    name=NAME,
    summary="snake_case keys that the server drops",
    lasting_fix="Spell the keys of a dict body in camelCase.",
    step=repair,
    stage=Stage.REQUEST,
    rank=40,
)
