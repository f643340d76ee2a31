"""When a DELETE has a body, the server ignores the options in its query: a dry run deletes, and Orphan cascades.

The options that delete less are copied into the body. The others are only reported, since a script that has run for
years without them could start to delete more.
"""

from kubeshim.api.documents import Object
from kubeshim.api.http import DELETE_POLICIES, Request, Response
from kubeshim.api.paths import is_true
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.repairs.dry_run import means_dry_run

NAME = "delete-options"

_NO_DRY_RUN = ("", "0", "false", "none")


async def repair(call: Call, send: Send) -> Response:
    request = call.request
    if request.method != "DELETE" or not (request.body and request.query) or not call.target:
        return await send(call)
    safeguards = _safeguards(request)
    options = request.delete_options()
    if options is None:
        if safeguards:
            names = " and ".join(safeguards)
            cause = f"the server would ignore {names} in the query, and the body cannot be read to take it"
            raise Refusal(NAME, f"{cause}; give the options in one place only")
        return await send(call)

    copied = {name: value for name, value in safeguards.items() if _lacks(options, name)}
    for name, value in copied.items():
        call.note(Note(NAME, f"{name} copied from the query into the body", field=(name,), after=value))
    for name in (*DELETE_POLICIES, "gracePeriodSeconds"):
        given = request.param(name)
        if given and name not in copied and given.lower() != str(options.get(name)).lower():
            call.note(Note(NAME, f"the server ignores {name} in the query of a DELETE that has a body", "reported"))
    if copied:
        call = call.with_request(request.with_document(options | copied))
    return await send(call)


def _safeguards(request: Request) -> Object:
    """Return the query's options that make a delete do less, as a body spells them."""
    safeguards: Object = {}
    dry_run = request.param("dryRun") or ""
    if means_dry_run(dry_run):
        safeguards["dryRun"] = ["All"]
    elif dry_run.lower() not in _NO_DRY_RUN:
        # Copied as it is, this draws the error that it would draw without a body, where otherwise it would delete.
        safeguards["dryRun"] = [dry_run]
    if request.param("propagationPolicy") == "Orphan":
        safeguards["propagationPolicy"] = "Orphan"
    elif is_true(request.param("orphanDependents")):
        safeguards["orphanDependents"] = True
    return safeguards


def _lacks(options: Object, name: str) -> bool:
    if name in DELETE_POLICIES:
        return all(options.get(policy) in (None, []) for policy in DELETE_POLICIES)
    return options.get(name) in (None, [])


RECORD = Repair(
    name=NAME,
    summary="delete options copied from the query into the body",
    lasting_fix="Put dry_run and propagation_policy in the V1DeleteOptions body, or send no body.",
    step=repair,
    stage=Stage.REQUEST,
    rank=30,
    only_for_writes=True,
    symptom="a delete with a body has its dry_run argument ignored, and really deletes",
    affects=lambda profile: profile.library in ("python", "client-java", "client-node"),
)
