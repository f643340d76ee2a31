"""The server rejects an integer where its schema wants a string: an env value, a label, an argument.

A base64 field is left alone, since the digits would decode to garbage.
"""

from kubeshim.call import Call, Send
from kubeshim.kube.http import Response
from kubeshim.repairs.bodies import Spot, mend_values

NAME = "integer-strings"


async def repair(call: Call, send: Send) -> Response:
    return await mend_values(call, send, NAME, "sent as a string", _digits)


def _digits(spot: Spot) -> str | None:
    return str(spot.value) if spot.shape.form == "string" and type(spot.value) is int else None
