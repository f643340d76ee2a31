"""`force` belongs to server-side apply, which most Python clients cannot ask for. Any other patch fails with it."""

from kubeshim.api.documents import Json, dig
from kubeshim.api.http import APPLY_PATCH, Response
from kubeshim.api.paths import is_true
from kubeshim.api.status import explained
from kubeshim.call import Call, Note, Send
from kubeshim.patch.strategic_as_merge import directive_in
from kubeshim.record import Repair, Stage

NAME = "patch-force"


async def repair(call: Call, send: Send) -> Response:
    request, target = call.request, call.target
    if not target or target.verb != "patch" or target.is_connection or (force := request.param("force")) is None:
        return await send(call)
    if request.media_type.startswith(APPLY_PATCH.removesuffix("yaml")):
        return await send(call)
    if not is_true(force):
        call.note(Note(NAME, "force=false left out", before=f"force={force}", fix="Leave out force."))
        return await send(call.with_request(request.with_params({"force": None})))
    if request.param("fieldManager") and _is_whole_object(request.json()):
        detail = "a forced patch of a whole object sent as a server-side apply"
        call.note(Note(NAME, detail, before=request.media_type, after=APPLY_PATCH))
        return await send(call.with_request(request.with_header("Content-Type", APPLY_PATCH)))

    answer = await send(call)
    if answer.code != 422:
        return answer
    cause = (
        "force belongs to server-side apply, which takes a field manager and an object with apiVersion, kind and "
        "metadata.name; give those, or leave out force"
    )
    call.note(Note(NAME, cause, "refused"))
    return explained(answer, cause)


def _is_whole_object(body: Json) -> bool:
    names = dig(body, "apiVersion"), dig(body, "kind"), dig(body, "metadata", "name")
    return all(names) and not directive_in(body)


RECORD = Repair(
    name=NAME,
    summary="force on a patch that is not an apply",
    lasting_fix=f"Send a server-side apply with Content-Type: {APPLY_PATCH}, and leave force out of other patches.",
    step=repair,
    stage=Stage.REQUEST,
    # Later steps treat an apply differently.
    rank=15,
    only_for_writes=True,
)
