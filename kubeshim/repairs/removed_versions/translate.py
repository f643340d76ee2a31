"""The step that sends a call for a removed version to its successor, if this server's discovery says that it must."""

import math
from functools import partial

from msgspec.structs import replace

from kubeshim.api.documents import Object
from kubeshim.api.http import APPLY_PATCH, JSON, Response
from kubeshim.api.paths import Target
from kubeshim.api.status import explained, names_an_object
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.applies import Applier
from kubeshim.repairs.removed_versions.apps import Scale
from kubeshim.repairs.removed_versions.conversion import REPAIR, Conversion
from kubeshim.repairs.removed_versions.deletes import orphaning
from kubeshim.repairs.removed_versions.events import CoreEvent
from kubeshim.repairs.removed_versions.lens import Translation
from kubeshim.repairs.removed_versions.statuses import retold
from kubeshim.repairs.removed_versions.table import Removed, dead_end, in_version, removed

NAME = REPAIR

# A 404 brings discovery up to date at once. This bounds only how long a version that has come back is still translated.
DISCOVERY_SECONDS = 10

_SCALE = Scale()
_CORE_EVENT = CoreEvent()


async def repair(call: Call, send: Send) -> Response:
    row = removed(call.target)
    if row is None or call.target is None:
        return await send(call)
    old = call.target
    if replacement := dead_end(old):
        return _with_replacement(call, old, await send(call), replacement)

    successor = await _successor(call, row, DISCOVERY_SECONDS)
    if old.verb == "watch" and successor != row.successor:
        # A second attempt cannot stream, so a watch has to be right the first time.
        successor = await _successor(call, row, 0)
    answer = await (_translated(call, send, row, old, successor) if successor else send(call))
    if old.verb != "watch" and _is_unserved(answer):
        # The cluster may have been upgraded.
        stale, successor = successor, await _successor(call, row, 0)
        if successor != stale:
            answer = await (_translated(call, send, row, old, successor) if successor else send(call))
    return answer


async def _successor(call: Call, row: Removed, max_age: float) -> str:
    """Return the version to translate to. Empty if the server has the old one, has no successor, or does not say."""
    served = await _resources(call, row.api_version, max_age)
    if served is None or row.plural in served:
        return ""
    for successor in row.successors:
        if row.plural in (await _resources(call, successor, max_age) or ()):
            return successor
    return ""


async def _resources(call: Call, api_version: str, max_age: float) -> dict[str, Object] | None:
    read = partial(call.upstream.discovery.resources, call.look_up, api_version)
    found = await read(max_age)
    # While a busy server sheds look-ups, an old answer is better than a 404 that says that the object is gone.
    return await read(math.inf) if found is None else found


async def _translated(call: Call, send: Send, row: Removed, old: Target, successor: str) -> Response:
    name = f"{row.api_version} {row.kind}"
    request = call.request.accepting_only_json()
    if request is None:
        raise Refusal(REPAIR, f"{name} is translated only as JSON; accept {JSON}, or use {successor}", 406)
    if row.orphans and request.method == "DELETE":
        request = orphaning(request)
    call = call.with_request(request)

    conversion = _SCALE if old.subresource == "scale" else row.conversion
    answer = await _converted(call, send, old, in_version(old, successor), conversion)
    if row.kind == "Event" and answer.code == 422:
        lenient = await _converted(call, send, old, in_version(old, "v1"), _CORE_EVENT)
        why = f"{successor} validates more strictly than {name} did; let the caller write core v1 events, which do not"
        answer = explained(answer, why) if lenient.code == 403 else lenient
    if not _is_unserved(answer):
        call.note(Note(REPAIR, f"{name} sent to {successor}", fix=f"Call {successor} {row.kind}."))
    deprecation = f"is deprecated in v1.{row.life.deprecated}+, unavailable in v1.{row.life.gone}+"
    return answer.with_warning(f"{name} {deprecation}; use {successor} {row.kind}")


async def _converted(call: Call, send: Send, old: Target, new: Target, conversion: Conversion) -> Response:
    call = call.with_request(replace(call.request, path=new.path))
    lens = Translation(old, new, conversion, await _applier(call, new) if conversion.has_defaults else None)
    answer = await send(call.with_lens(lens))
    return retold(answer, old, new, conversion) if new.verb == "delete" or not answer.ok else answer


async def _applier(call: Call, new: Target) -> Applier | None:
    if new.verb != "patch" or new.subresource or call.request.media_type != APPLY_PATCH:
        return None
    found = await call.look_up(new.path)
    if not found.ok and found.code != 404:
        return None
    return Applier(call.request.param("fieldManager") or "", found.json() if found.ok else None)


def _with_replacement(call: Call, old: Target, answer: Response, replacement: str) -> Response:
    if not _is_unserved(answer):
        return answer
    resource = "/".join(filter(None, (old.plural, old.subresource)))
    cause = f"{old.api_version} {resource} was removed and has no successor to translate to; use {replacement}"
    call.note(Note(REPAIR, cause, "refused", fix=f"Use {replacement}."))
    return explained(answer, cause)


def _is_unserved(answer: Response) -> bool:
    return answer.code == 404 and not names_an_object(answer)
