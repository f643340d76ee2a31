"""The record of this repair. It leaves no note: a tool reads discovery whether or not it needs a removed version."""

from kubeshim.api.http import Response
from kubeshim.call import Call, Send
from kubeshim.record import Repair, Stage
from kubeshim.repairs.old_discovery import NAME, listing, openapi
from kubeshim.repairs.removed_versions.conversion import REPAIR as TRANSLATION


async def repair(call: Call, send: Send) -> Response:
    if call.target or call.request.method != "GET" or TRANSLATION not in call.enabled:
        return await send(call)
    match call.request.path.strip("/").split("/"):
        case ["apis", *names]:
            return await listing.answer(call, send, names)
        case ["openapi", "v2"]:
            return await openapi.version_2(call, send)
        case ["openapi", "v3"]:
            return await openapi.version_3_index(call, send)
        case ["openapi", "v3", "apis", group, version]:
            return await openapi.version_3(call, send, f"{group}/{version}")
    return await send(call)


RECORD = Repair(
    name=NAME,
    summary="removed API versions listed in discovery and described in OpenAPI",
    lasting_fix="Call the successor API version.",
    step=repair,
    stage=Stage.ANSWER,
    rank=70,
)
