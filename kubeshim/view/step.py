"""The step that applies a call's lenses: to what the client writes, and to every answer that holds objects."""

from msgspec.structs import replace

from kubeshim.api.documents import Json
from kubeshim.api.http import APPLY_PATCH, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, Send, Write
from kubeshim.config.rules import EnumRule
from kubeshim.errors import Refusal
from kubeshim.view.lists import ListFilter
from kubeshim.view.patterns import ignored_section
from kubeshim.view.reads import Viewer
from kubeshim.view.true_values import mentions_annotation
from kubeshim.view.watches import WatchFilter
from kubeshim.view.writes import WriteBack

_FORMS: dict[str, Json] = {
    "create": "create",
    "update": "replace",
    JSON_PATCH: "json",
    MERGE_PATCH: "merge",
    STRATEGIC_PATCH: "strategic",
    APPLY_PATCH: "apply",
}


async def apply_lenses(call: Call, send: Send) -> Response:
    target = call.target
    verb = target.verb if target else "get"
    if not call.lenses or (target and (target.is_connection or target.subresource == "log")):
        answer = await send(call)
        return answer.through(WatchFilter()) if verb == "watch" and answer.is_json_success else answer

    call = replace(call, request=call.request.accepting_only_json() or call.request)
    streams = verb in ("list", "watch", "deletecollection")
    if verb == "list" and "as=Table" in call.request.headers.get("Accept", "").partition(",")[0]:
        if call.request.param("includeObject") != "Object":
            return await send(call)
        streams = False
    if not streams:
        call = call.buffered()

    write = _read_write(call, target) if target else None
    answer = await (WriteBack(call, target, write, send).run() if target and write else send(call))
    if not answer.is_json_success:
        return answer
    viewer = Viewer(call.lenses, call.note)
    if not streams:
        return replace(answer, body=viewer.object(answer.body))
    if verb == "watch":
        return answer.through(WatchFilter(viewer.events))
    return answer.through(ListFilter(viewer.envelope, viewer.items))


def _read_write(call: Call, target: Target) -> Write | None:
    """Return None for a request that writes no object, or that the server is sure to turn down."""
    request = call.request
    form = _FORMS.get(request.media_type if target.verb == "patch" else target.verb)
    if form is None or (form != "create" and not target.name):
        return None
    body = request.document()
    if isinstance(body, list if form == "json" else dict):
        return Write(form, body)
    if body is None and request.body:
        # The server reads more than kubeshim can: protobuf, and JSON with broken characters.
        for lens in call.lenses:
            if _may_lean_on(lens, form, request.body, ignored_section(target)):
                cause = "the body must be read to be converted, and it is not valid JSON in UTF-8; send it as such"
                raise Refusal(lens.repair, cause, 415 if "protobuf" in request.media_type else 400)
    return None


def _may_lean_on(lens: Lens, form: str, unreadable: bytes, ignored: str) -> bool:
    """Whether a body could store a stand-in or the annotation, or drop what was hidden."""
    if lens.rules is None or mentions_annotation(unreadable):
        return True
    rules = [rule for rule in lens.rules if isinstance(rule, EnumRule)]
    hides = form != "create" and any(rule.otherwise == "hide" and rule.path[0] != ignored for rule in rules)
    return hides or any(rule.stand_in and rule.stand_in.encode() in unreadable for rule in rules)
