"""The server reads a MicroTime only with exactly six fractional digits. Python leaves them out on a whole second."""

import re

from kubeshim.api.documents import Json
from kubeshim.api.http import Response
from kubeshim.call import Call, Send
from kubeshim.record import Repair, Stage
from kubeshim.view.values import mend_values

NAME = "micro-time"

_CLOCK = re.compile(rb"T\d\d:\d\d:\d\d")
_TIME = re.compile(r"(?P<seconds>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](?P<fraction>\d+))?(?P<zone>Z|[+-]\d\d:\d\d)")


async def repair(call: Call, send: Send) -> Response:
    if not _CLOCK.search(call.request.body):
        return await send(call)
    return await mend_values(call, send, NAME, "given six fractional digits", "microtime", _six_digits)


def _six_digits(value: Json) -> str | None:
    if not (time := _TIME.fullmatch(str(value))):
        return None
    fraction = time["fraction"] or ""
    if len(fraction) == 6:
        return None
    return f"{time['seconds']}.{fraction[:6].ljust(6, '0')}{time['zone']}"


RECORD = Repair(
    name=NAME,
    summary="MicroTime given its six digits",
    lasting_fix="Format the time with exactly six fractional digits.",
    step=repair,
    stage=Stage.REQUEST,
    rank=60,
    only_for_writes=True,
)
