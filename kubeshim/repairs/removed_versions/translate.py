"""The step that sends a call for a removed version to its successor, if this server's discovery says that it must."""

from functools import partial

from msgspec.structs import replace

from kubeshim.api.http import APPLY_PATCH, JSON, Response
from kubeshim.api.paths import Target
from kubeshim.api.status import explained, names_an_object
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.applies import Applier
from kubeshim.repairs.removed_versions.apps import Scale
from kubeshim.repairs.removed_versions.conversion import REPAIR, Conversion
from kubeshim.repairs.removed_versions.deletes import with_old_policy
from kubeshim.repairs.removed_versions.events import CoreEvent
from kubeshim.repairs.removed_versions.lens import Translation
from kubeshim.repairs.removed_versions.statuses import retold
from kubeshim.repairs.removed_versions.table import Removed, dead_end, in_version, removed
from kubeshim.repairs.removed_versions.untranslated import with_reason

NAME = REPAIR

# A 404 brings discovery up to date at once. This bounds only how long a version that has come back is still translated.
DISCOVERY_SECONDS = 10

_SCALE = Scale()
_CORE_EVENT = CoreEvent()


async def repair(call: Call, send: Send) -> Response:
    old, row = call.target, removed(call.target)
    if old is None or not ("alpha" in old.version or "beta" in old.version):
        return await send(call)
    if row is None or dead_end(old):
        answer = await send(call)
    else:
        answer = await _send_where_served(call, send, row, old)
    if _is_unserved(answer):
        return await with_reason(call, old, answer, DISCOVERY_SECONDS)
    return answer


async def _send_where_served(call: Call, send: Send, row: Removed, old: Target) -> Response:
    try:
        successor = await successor_of(call, row)
    except Refusal:
        # The server may still have the version. If not, its 404 or 403 would say nothing true about the object.
        answer = await send(call)
        if _is_unserved(answer) or answer.code == 403:
            raise
        return answer
    answer = await _send_to(call, send, row, old, successor)
    if _is_unserved(answer):
        # The cluster may have been upgraded.
        stale, successor = successor, await successor_of(call, row, fresh=True)
        if successor != stale:
            return await _send_to(call, send, row, old, successor)
    return answer


async def successor_of(call: Call, row: Removed, fresh: bool = False) -> str:
    """Return the version to translate to. Empty if the server has the old one, or has no successor."""
    max_age = DISCOVERY_SECONDS
    if fresh:
        max_age = 0
    resources = partial(call.upstream.discovery.resources, call.look_up, max_age=max_age)
    if row.plural in await resources(row.api_version):
        return ""
    for successor in row.successors:
        if row.plural in await resources(successor):
            return successor
    return ""


async def _send_to(call: Call, send: Send, row: Removed, old: Target, successor: str) -> Response:
    if not successor:
        return await send(call)
    name = f"{row.api_version} {row.kind}"
    request = call.request.accepting_only_json()
    if request is None:
        raise Refusal(REPAIR, f"{name} is translated only as JSON; accept {JSON}, or use {successor}", 406)
    if row.orphans and request.method == "DELETE":
        request = await with_old_policy(call.with_request(request), in_version(old, successor))
    call = call.with_request(request)

    conversion = row.conversion
    if old.subresource == "scale":
        conversion = _SCALE
    answer = await _converted(call, send, old, in_version(old, successor), conversion)
    if row.kind == "Event" and answer.code == 422:
        answer = await _as_core_event(call, send, old, answer)
    if not _is_unserved(answer):
        call.note(Note(REPAIR, f"{name} sent to {successor}", fix=f"Call {successor} {row.kind}."))
    deprecation = f"is deprecated in v1.{row.life.deprecated}+, unavailable in v1.{row.life.gone}+"
    if row.is_alpha:
        deprecation = "is an alpha version that this server does not have"
    return answer.with_warning(f"{name} {deprecation}; use {successor} {row.kind}")


async def _as_core_event(call: Call, send: Send, old: Target, invalid: Response) -> Response:
    answer = await _converted(call, send, old, in_version(old, "v1"), _CORE_EVENT)
    if answer.code != 403:
        return answer
    cause = f"{old.group}/v1 validates more strictly than {old.api_version} Event did"
    return explained(invalid, f"{cause}; let the caller write core v1 events, which do not")


async def _converted(call: Call, send: Send, old: Target, new: Target, conversion: Conversion) -> Response:
    call = call.with_request(replace(call.request, path=new.path))
    applier = None
    is_apply = new.verb == "patch" and not new.subresource and call.request.media_type == APPLY_PATCH
    if is_apply and conversion.has_defaults:
        found = await call.live_object(new)
        live = None
        if found.ok:
            live = found.json()
        elif found.code != 404:
            cause = f"to get the defaults of {old.api_version}, an apply is compared with the live object"
            call.note(Note(REPAIR, cause, "refused"))
            return explained(found, f"{cause}; let the caller get that object, or apply {new.api_version}")
        applier = Applier(call.request.param("fieldManager") or "", live)
    answer = await send(call.with_lens(Translation(old, new, conversion, applier)))
    if answer.ok and new.verb != "delete":
        return answer
    return retold(answer, old, new, conversion)


def _is_unserved(answer: Response) -> bool:
    return answer.code == 404 and not names_an_object(answer)
