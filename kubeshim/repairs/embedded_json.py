"""A few kinds embed free JSON that may not change. The server compares its bytes, and Python adds spaces.

The write goes as it is first: an object that Python created is stored with those spaces.
"""

from kubeshim.api.go_json import encoded_as_go
from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage

NAME = "embedded-json"

_RESOURCES = ("controllerrevisions.apps", "resourceclaims.resource.k8s.io", "resourceclaimtemplates.resource.k8s.io")


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    target = call.target
    if answer.code != 422 or not target or target.verb != "update" or target.resource not in _RESOURCES:
        return answer
    if b"field is immutable" not in answer.body or call.request.json() is None:
        return answer
    body = encoded_as_go(call.request.body)
    if body == call.request.body:
        return answer
    answer = await send(call.with_request(call.request.with_body(body)))
    if answer.ok:
        call.note(Note(NAME, "the body encoded as the server encodes it, so that its embedded JSON is unchanged"))
    return answer


RECORD = Repair(
    name=NAME,
    summary="immutable embedded JSON sent as the server encodes it",
    lasting_fix="Patch the fields that change, in place of a replace.",
    step=repair,
    stage=Stage.SERVER,
    rank=30,
    only_for_writes=True,
)
