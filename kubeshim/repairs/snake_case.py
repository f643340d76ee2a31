"""A dict body goes out as it is, and the server drops keys like node_selector without failing.

They are only reported. The script has run without those fields, and they could do anything once they take effect.
"""

import re

from kubeshim.call import Call, Note, Send
from kubeshim.kube.documents import spell
from kubeshim.kube.http import Response
from kubeshim.repairs.bodies import Body, Spot

NAME = "snake-case"

# Most bodies have no such key, and are not parsed. In a patch it can also stand in a path.
_KEY = re.compile(rb'_[a-z0-9]+"\s*:')
_KEY_OR_PATH = re.compile(rb"_[a-z]")


async def repair(call: Call, send: Send) -> Response:
    suspect = _KEY_OR_PATH if call.request.method == "PATCH" else _KEY
    if call.target and suspect.search(call.request.body):
        for spot in Body(call, call.target).spots():
            if meant := _field_meant(spot):
                detail = f"the server drops {spell(spot.path)}: the field is {meant}"
                fix = f"Write {meant} for {spot.path[-1]}, or pass a model in place of the dict."
                call.note(Note(NAME, detail, "reported", field=spot.path, fix=fix))
    return await send(call)


def _field_meant(spot: Spot) -> str | None:
    key = str(spot.path[-1]) if spot.path else ""
    if "_" not in key or key in spot.parent.fields or spot.value is None:
        return None
    letters = key.replace("_", "").lower()
    return next((field for field in spot.parent.fields if field.lower() == letters), None)
