"""A server URL that ends in a slash gives paths like //api/v1, which the server does not know.

Slashes further in stay. They stand for an empty name, and without them the path would address something else.
"""

from msgspec.structs import replace

from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage

NAME = "double-slash"


async def repair(call: Call, send: Send) -> Response:
    if call.request.path.startswith("//"):
        call = call.with_request(replace(call.request, path="/" + call.request.path.lstrip("/")))
        call.note(Note(NAME, "the path began with more than one slash", before="//", after="/"))
    return await send(call)


RECORD = Repair(
    name=NAME,
    summary="doubled slash removed from the path",
    lasting_fix="Remove the slash from the end of the server URL.",
    step=repair,
    stage=Stage.REQUEST,
    rank=10,
)
