"""The server rejects an integer where its schema wants a string: an env value, a label, an argument.

A base64 field is left alone, since the digits would decode to garbage.
"""

from kubeshim.api.documents import Json
from kubeshim.api.http import Response
from kubeshim.call import Call, Send
from kubeshim.record import Repair, Stage
from kubeshim.view.values import mend_values

NAME = "integer-strings"


async def repair(call: Call, send: Send) -> Response:
    return await mend_values(call, send, NAME, "sent as a string", "string", _digits)


def _digits(value: Json) -> str | None:
    if type(value) is int:
        return str(value)
    return None


RECORD = Repair(
    name=NAME,
    summary="integer sent as the string that the field needs",
    lasting_fix="Pass the value as a string.",
    step=repair,
    stage=Stage.REQUEST,
    rank=70,
    only_for_writes=True,
)
