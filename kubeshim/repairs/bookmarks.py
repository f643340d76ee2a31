"""A watch's BOOKMARK is an empty object of the watched kind. Clients that parse it like any other event reject it."""

from collections.abc import Callable
from functools import lru_cache, partial

from kubeshim.api.documents import dig, encode, parse
from kubeshim.api.http import Response
from kubeshim.api.paths import is_true
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.config.rules import EnumRule, FillRule
from kubeshim.record import Repair, Stage
from kubeshim.schema.shapes import Shape
from kubeshim.view.checks import Check
from kubeshim.view.requirements import constraints
from kubeshim.view.watches import WatchFilter, are_all_changes, split_lines

NAME = "bookmarks"

_KEPT = ("kind", "apiVersion", "metadata")


def affects(profile: Profile) -> bool:
    return Trait.PARSES_BOOKMARKS in profile.traits


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    asked, profile = call.asked, call.client.profile
    if not (asked and asked.verb == "watch" and profile and is_true(call.request.param("allowWatchBookmarks"))):
        return answer
    model = profile.widest.object_shape(asked)
    if model and answer.is_json_success and affects(profile) and not call.is_raw:
        return answer.through(WatchFilter(partial(_cut_down, _check_of(model), call.note)))
    return answer


def _cut_down(check: Check, note: Callable[[Note], None], lines: bytes) -> bytes:
    events = split_lines(lines)
    if are_all_changes(events):
        return lines
    result = []
    for line in events:
        event = parse(line)
        if dig(event, "type") != "BOOKMARK" or check.passes(event["object"]):
            result.append(line)
            continue
        note(Note(NAME, "a bookmark's empty fields were left out"))
        event["object"] = {key: value for key, value in event["object"].items() if key in _KEPT}
        # A model may insist on a spec. The server promises no bookmarks, so that client can do without.
        if check.passes(event["object"]):
            result.append(encode(event) + b"\n")
    return b"".join(result)


@lru_cache(maxsize=256)
def _check_of(model: Shape) -> Check:
    required = [FillRule(path, None) for path, _, required in constraints(model) if required]
    limited = [EnumRule(path, shape.allowed, "report") for path, shape, _ in constraints(model) if shape.allowed]
    return Check([*required, *limited])


RECORD = Repair(
    name=NAME,
    summary="watch bookmark cut down to its metadata",
    lasting_fix="Upgrade to a client release that knows bookmarks.",
    step=repair,
    stage=Stage.ANSWER,
    rank=60,
    symptom="a watch that allows bookmarks raises on one",
    affects=affects,
    needs_profile=True,
)
