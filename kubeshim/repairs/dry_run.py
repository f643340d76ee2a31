"""The only dry run that the server knows is `All`, and scripts pass `True`."""

from kubeshim.api.documents import Json
from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage

NAME = "dry-run"


async def repair(call: Call, send: Send) -> Response:
    request = call.request
    if not call.target or call.target.is_connection:
        return await send(call)
    if (given := request.param("dryRun")) != "All" and means_dry_run(given):
        request = request.with_params({"dryRun": "All"})
        call.note(Note(NAME, "dryRun in the query sent as All", before=f"dryRun={given}", after="dryRun=All"))
    if request.method == "DELETE" and b"dryRun" in request.body:
        options = request.delete_options() or {}
        if (given := options.get("dryRun")) != ["All"] and means_dry_run(given):
            request = request.with_document(options | {"dryRun": ["All"]})
            call.note(Note(NAME, "dryRun in the body sent as All", field=("dryRun",), before=given, after=["All"]))
    if request is not call.request:
        call = call.with_request(request)
    return await send(call)


def means_dry_run(value: Json) -> bool:
    if isinstance(value, list):
        return any(map(means_dry_run, value))
    return str(value).lower() in ("all", "true")


RECORD = Repair(
    name=NAME,
    summary="dryRun=True sent as All",
    lasting_fix='Pass dry_run="All".',
    step=repair,
    stage=Stage.REQUEST,
    rank=20,
    only_for_writes=True,
)
