"""The step that applies a call's lenses: to what the client writes, and to every answer that holds objects."""

from collections.abc import Callable

from msgspec.structs import replace

from kubeshim.api.documents import Json
from kubeshim.api.http import APPLY_PATCH, JSON_PATCH, MERGE_PATCH, PROTOBUF, STRATEGIC_PATCH, Response
from kubeshim.api.limits import OverLimit, check_operations
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send, Write
from kubeshim.errors import Refusal
from kubeshim.view.lists import ListFilter
from kubeshim.view.reads import Viewer
from kubeshim.view.strict import StrictViewer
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
    verb = "get"
    if target:
        verb = target.verb
    if not call.lenses or (target and (target.is_connection or target.subresource == "log")):
        answer = await send(call)
        if verb == "watch" and answer.is_json_success:
            return answer.through(WatchFilter())
        return answer

    # If no lens changes the answer to a write, that may stay protobuf.
    if verb not in ("update", "patch") or any(lens.rules != frozenset() or lens.strict_model for lens in call.lenses):
        call = replace(call, request=call.request.accepting_only_json() or call.request)
    streams = verb in ("list", "watch", "deletecollection")
    is_table = verb == "list" and "as=Table" in call.request.headers.get("Accept", "").partition(",")[0]
    # A Table's rows hold whole objects only on request.
    if is_table and call.request.param("includeObject") != "Object":
        return await send(call)
    if not streams:
        call = call.buffered()

    if target and (write := _read_write(call, target)):
        answer = await WriteBack(replace(call, note=_without_repeats(call.note)), target, write, send).run()
    else:
        answer = await send(call)
    if not answer.is_json_success:
        return answer
    viewer = _viewer_for(call)
    if not streams:
        return replace(answer, body=viewer.object(answer.body))
    if verb == "watch":
        return answer.through(WatchFilter(viewer.events))
    return answer.through(ListFilter(viewer.envelope, viewer.items))


def _viewer_for(call: Call) -> Viewer | StrictViewer:
    if any(lens.strict_model for lens in call.lenses):
        return StrictViewer(call.shown_lenses, call.note)
    return Viewer(call.shown_lenses, call.note)


def _read_write(call: Call, target: Target) -> Write | None:
    """Return None for a request that writes no object, or that can go as it is without being read."""
    request = call.request
    form = _FORMS.get(target.verb)
    if target.verb == "patch":
        form = _FORMS.get(request.media_type)
    if form is None or (form != "create" and not target.name):
        return None
    try:
        body = request.document()
        if isinstance(body, list):
            check_operations(body)
    except OverLimit:
        if any(lens.must_read(request.body, form) for lens in call.lenses):
            raise
        return None
    if (form == "json" and isinstance(body, list)) or (form != "json" and isinstance(body, dict)):
        return Write(form, body)
    if body is not None or not request.body:
        # The server is sure to turn it down.
        return None
    # The server reads more than kubeshim can: protobuf of a later release, and text with broken characters.
    for lens in call.lenses:
        if lens.must_read(request.body, form):
            cause = "the body must be read to be converted"
            if request.media_type == PROTOBUF:
                raise Refusal(lens.repair, f"{cause}, and has protobuf that kubeshim cannot read; send it as JSON", 415)
            raise Refusal(lens.repair, f"{cause}, and it is not valid JSON in UTF-8; send it as such", 400)
    return None


def _without_repeats(note: Callable[[Note], None]) -> Callable[[Note], None]:
    """A write is converted again for each attempt."""
    seen = set()

    def note_once(each: Note) -> None:
        key = each.repair, each.detail, each.field
        if key not in seen:
            seen.add(key)
            note(each)

    return note_once
