"""An aggregated API may list a resource that it does not serve, or serves for other verbs. Its 404 does not say so."""

from kubeshim.api.documents import dig
from kubeshim.api.http import Response
from kubeshim.api.status import explained, names_an_object
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import kind_of

NAME = "verbless-resource"

# How many seconds old discovery may be. Scripts poll for objects that are not there yet, so those 404s allow more.
_MAX_AGE = 2
_MAX_AGE_FOR_AN_OBJECT = 60


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    target = call.target
    if answer.code != 404 or not target or not target.verb or target.is_connection:
        return answer
    about_an_object = names_an_object(answer)
    if about_an_object and (not target.group or kind_of(target)):
        return answer
    max_age = _MAX_AGE
    if about_an_object:
        max_age = _MAX_AGE_FOR_AN_OBJECT
    try:
        resources = await call.upstream.discovery.resources(call.look_up, target.api_version, max_age)
    except Refusal:
        # The 404 is right as it stands. Only its explanation is lost.
        return answer
    name = f"{target.plural}/{target.subresource}".rstrip("/")
    entry = dig(resources, name)
    verbs = dig(entry, "verbs") or []
    if not entry or target.verb in verbs or "*" in verbs:
        return answer
    cause = f"{target.api_version} lists {name} with verbs: [{', '.join(verbs)}], so it does not serve {target.verb}"
    fix = "Use one of those verbs."
    if not verbs:
        fix = "The resource cannot be used: ask whoever runs this API."
    call.note(Note(NAME, cause, "reported", fix=fix))
    return explained(answer, f"{cause}. {fix}")


RECORD = Repair(
    name=NAME,
    summary="404 explained: the API lists the resource without that verb",
    lasting_fix="Use a verb or a resource that the API serves.",
    step=repair,
    stage=Stage.ANSWER,
    rank=10,
)
