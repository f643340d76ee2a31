"""A script that reads an answer without the client's models needs no view of it. The import hook marks such calls.

The mark comes from the caller, and all that it can do is switch off views that exist for that caller's sake.
"""

from msgspec.structs import replace

from kubeshim.api.http import Response
from kubeshim.call import Call, Send
from kubeshim.record import Repair, Stage
from kubeshim.repairs import required_fields, unknown_enums
from kubeshim.view.true_values import mentions_annotation

NAME = "raw-reads"

# The other lenses give what an old server gave, which a raw read expects too.
_FOR_MODELS = frozenset({required_fields.NAME, unknown_enums.NAME})


async def repair(call: Call, send: Send) -> Response:
    # Rules from the config file are the user's own choice, and often are for raw reads.
    if not call.is_raw or (call.asked and call.settings.rules(call.client, call.asked)):
        return await send(call)
    body = call.request.body
    if body and (call.read_as != "raw-only" or mentions_annotation(body)):
        # The body may have been made from a view, so the write still has to keep what that view hid.
        return await send(replace(call, unshown=_FOR_MODELS))
    return await send(replace(call, lenses=tuple(lens for lens in call.lenses if lens.repair not in _FOR_MODELS)))


RECORD = Repair(
    name=NAME,
    summary="answers that the script reads raw kept free of stand-ins and filled-in fields",
    lasting_fix="Upgrade to a client release that needs no view.",
    step=repair,
    stage=Stage.LENS,
    rank=99,
    look_for="Nothing needs checking: without kubeshim a raw read gets the same answer.",
)
