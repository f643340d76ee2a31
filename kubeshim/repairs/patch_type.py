"""Python clients choose a patch's Content-Type by the method that was called. Here its body chooses.

A combination that the server accepts is never changed, and apply is never chosen. What is sure to fail is retyped
before it is sent, since old servers answer some of it with a 500, after which nothing may be resent.
"""

from kubeshim.api.documents import Json, Object, spell
from kubeshim.api.go_json import encoded_as_go
from kubeshim.api.http import JSON, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, Response
from kubeshim.api.limits import OverLimit
from kubeshim.api.status import explained
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import PYTHON
from kubeshim.errors import Refusal
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.preconditions import pinned, resource_version
from kubeshim.patch.recognise import patch_in, tests_foreign_encoding, why_no_patch
from kubeshim.patch.strategic_as_merge import directive_in, first_loss, lists_that_may_merge
from kubeshim.record import Repair, Stage
from kubeshim.view.retry import read_then_write

NAME = "patch-type"

_UNFIT_FOR_AN_OBJECT = ("", JSON, JSON_PATCH)
_MALFORMED = (400, 415, 422, 500)


async def repair(call: Call, send: Send) -> Response:
    if not call.target or call.target.verb != "patch" or call.target.is_connection:
        return await send(call)
    try:
        body = call.request.json()
        patch = patch_in(body)
    except OverLimit:
        # Its type may well be right.
        answer = await send(call)
        if answer.code in (400, 415):
            raise
        return answer
    if flaw := why_no_patch(body):
        return await _send_as_it_is(call, send, body, flaw)
    if isinstance(body, str):
        call = call.with_request(call.request.with_body(body.encode()))
        call.note(Note(NAME, "a patch passed as JSON text was decoded", before="JSON text", after="JSON"))
    if isinstance(patch, list):
        return await _send_operations(call, send)
    if isinstance(patch, dict) and call.request.media_type in (*_UNFIT_FOR_AN_OBJECT, STRATEGIC_PATCH):
        return await _send_object(call, send, patch)
    return await send(call)


async def _send_as_it_is(call: Call, send: Send, body: Json, flaw: str) -> Response:
    answer = await send(call)
    if answer.ok and isinstance(body, dict):
        call.note(Note(NAME, f"the server took the keys of the body for fields: {flaw}", "reported"))
    # The server is lenient with a list that is labelled as a JSON patch, so there only a 400 is about its form.
    if isinstance(body, list) and call.request.media_type == JSON_PATCH and answer.code != 400:
        return answer
    if answer.code in _MALFORMED:
        return _refused(call, answer, flaw)
    return answer


async def _send_operations(call: Call, send: Send) -> Response:
    if call.request.media_type != JSON_PATCH:
        _note_type(call, JSON_PATCH)
        call = _typed(call, JSON_PATCH)
    answer = await send(call)
    if answer.code != 422 or not tests_foreign_encoding(call.request.body):
        return answer
    answer = await send(call.with_request(call.request.with_body(encoded_as_go(call.request.body))))
    if answer.ok:
        call.note(Note(NAME, "the value of a test operation encoded as the server encodes it"))
    return answer


async def _send_object(call: Call, send: Send, patch: Object) -> Response:
    """Strategic comes first: as a merge patch, one container of a Deployment would delete the others."""
    chose_strategic = call.request.media_type == STRATEGIC_PATCH
    answer = await send(_typed(call, STRATEGIC_PATCH))
    if answer.code != 415:
        if not chose_strategic:
            _note_type(call, STRATEGIC_PATCH)
        return answer
    if directive := directive_in(patch):
        cause = f"a merge patch would store {spell(directive)} as data; use a JSON patch"
        return _no_strategic(call, answer, cause)
    assert call.target
    if chose_strategic and not call.settings.replaces_lists(call.client, call.target):
        return await _merge_if_nothing_is_lost(call, send, patch, answer)
    _note_type(call, MERGE_PATCH)
    return await send(_typed(call, MERGE_PATCH))


async def _merge_if_nothing_is_lost(call: Call, send: Send, patch: Object, unsupported: Response) -> Response:
    assert call.target
    if call.target.subresource == "status":
        # A write to /status stores nothing else.
        lists = list(lists_that_may_merge({"status": patch.get("status")}))
    else:
        lists = list(lists_that_may_merge(patch))

    async def write(found: Response) -> Response:
        if found.code == 403:
            cause = f"a merge patch would replace {spell(lists[0])}, which the caller may not read"
            return _no_strategic(call, unsupported, f"{cause}; allow get, or send it as {MERGE_PATCH}")
        if not found.ok:
            return found
        live = found.json()
        is_stale = resource_version(patch) not in ("", resource_version(live))
        if not is_stale and (loss := first_loss(live, patch, lists)):
            cause = f"a merge patch would replace the whole list and drop all or part of {spell(loss)}"
            way_out = f"send every entry in full, use a JSON patch, or send it as {MERGE_PATCH} to replace the list"
            return _no_strategic(call, unsupported, f"{cause}; {way_out}")
        return await send(_typed(_pinned_to(live, call, patch), MERGE_PATCH))

    if lists:
        answer = await read_then_write(call, call.target, write, retries=not resource_version(patch))
    else:
        answer = await send(_typed(call, MERGE_PATCH))
    if answer.code != 415:
        _note_type(call, MERGE_PATCH)
    return answer


def _pinned_to(live: Object, call: Call, patch: Object) -> Call:
    if resource_version(patch):
        return call
    try:
        return call.with_request(call.request.with_json(pinned(live, patch)))
    except BadPatch as error:
        raise Refusal(NAME, str(error), error.code) from None


def _typed(call: Call, media_type: str) -> Call:
    if call.request.media_type == media_type:
        return call
    return call.with_request(call.request.with_header("Content-Type", media_type))


def _note_type(call: Call, media_type: str) -> None:
    before = call.request.media_type or "no Content-Type"
    fix = f"Send this patch with Content-Type: {media_type}."
    if call.client.library == PYTHON:
        fix += " Give it an ApiClient of its own, and call set_default_header on that."
    call.note(Note(NAME, f"patch sent as {media_type}", before=before, after=media_type, fix=fix))


def _no_strategic(call: Call, unsupported: Response, cause: str) -> Response:
    return _refused(call, unsupported, f"this resource takes no strategic merge patch, and {cause}")


def _refused(call: Call, answer: Response, cause: str) -> Response:
    call.note(Note(NAME, cause, "refused"))
    return explained(answer, cause)


RECORD = Repair(
    name=NAME,
    summary="patch sent with the Content-Type that its body needs",
    lasting_fix="Send the patch with the Content-Type that fits it, as a list or dict and not as text.",
    step=repair,
    stage=Stage.PATCH,
    only_for_writes=True,
    symptom="a JSON patch (a list) for a custom object goes with the wrong Content-Type, and is rejected",
    affects=lambda profile: profile.library == PYTHON,
)
