"""The server answers some deletes with the object and others with a Status, and a typed client expects only one.

The object is deleted either way, and the client raises as it parses the answer. So it does after an eviction.
"""

from kubeshim.api.documents import Object, clone, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.record import Repair, Stage
from kubeshim.schema.shapes import Shape
from kubeshim.view.projection import drop_rejected

NAME = "delete-answers"

_STATUS = "V1Status"


def affects(profile: Profile) -> bool:
    return Trait.CHECKS_TYPES in profile.traits


async def repair(call: Call, send: Send) -> Response:
    asked, profile = call.asked, call.client.profile
    if not (asked and profile and affects(profile)):
        return await send(call)
    model = profile.widest.response_shape(asked)
    is_eviction = (asked.verb, asked.subresource) == ("create", "eviction")
    if model is None or not (is_eviction or (asked.verb == "delete" and model.name == _STATUS)):
        return await send(call)

    answer = await send(call.buffered())
    document = answer.json()
    if not answer.is_json_success or not isinstance(document, dict) or _parses(document, model):
        return answer
    if is_eviction:
        call.note(Note(NAME, "the Status of a successful eviction replaced by the Eviction"))
        names = {"name": asked.name, "namespace": asked.namespace}
        return answer.with_json({"kind": "Eviction", "apiVersion": "policy/v1", "metadata": names})
    if document.get("kind") == "Status":
        return answer
    call.note(Note(NAME, f"the deleted {document.get('kind')} replaced by a Status"))
    return answer.with_json(_status_for(document, asked, answer.code))


def _parses(document: Object, model: Shape) -> bool:
    """A Status has text where an object has its `status`."""
    return not isinstance(document.get("status"), dict) and not drop_rejected(clone(document), model)


def _status_for(deleted: Object, asked: Target, code: int) -> Object:
    """Return what the server says when it answers a delete with a Status."""
    details = {"name": dig(deleted, "metadata", "name"), "kind": asked.plural, "uid": dig(deleted, "metadata", "uid")}
    if asked.group:
        details["group"] = asked.group
    status = {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Success",
        "details": details,
        "code": code,
    }
    if dig(deleted, "metadata", "deletionTimestamp"):
        status["message"] = "the deletion has begun; the object may remain until its grace period and finalizers end"
    return status


RECORD = Repair(
    name=NAME,
    summary="answer to a delete given in the form that the client expects",
    lasting_fix="Delete through GenericKubernetesApi, which takes either answer.",
    step=repair,
    stage=Stage.ANSWER,
    rank=25,
    symptom="a delete raises where the server answers with the object, although that is deleted",
    affects=affects,
    needs_profile=True,
)
