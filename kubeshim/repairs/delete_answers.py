"""The server answers some deletes with the object and others with a Status, and a typed client expects only one.

The object is deleted either way, and the client raises as it parses the answer. So it does after an eviction.
"""

from kubeshim.api.documents import Object, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.record import Repair, Stage

NAME = "delete-answers"

_STATUS = "V1Status"
_EVICTION = Target("create", "", "v1", "pods", subresource="eviction")


def affects(profile: Profile) -> bool:
    return Trait.REJECTS_DELETED_OBJECTS in profile.traits or _rejects_status(profile, _EVICTION)


async def repair(call: Call, send: Send) -> Response:
    asked, profile = call.asked, call.client.profile
    if asked and profile and asked.verb == "delete" and Trait.REJECTS_DELETED_OBJECTS in profile.traits:
        model = profile.widest.response_shape(asked)
        if model and model.name == _STATUS:
            return _as_status(call, asked, await send(call.buffered()))
    if asked and profile and asked.subresource == "eviction" and _rejects_status(profile, asked):
        return _as_eviction(call, asked, await send(call.buffered()))
    return await send(call)


def _rejects_status(profile: Profile, eviction: Target) -> bool:
    model = profile.widest.response_shape(eviction)
    return model is not None and model.unknown_fields == "rejected"


def _as_eviction(call: Call, asked: Target, answer: Response) -> Response:
    if not answer.is_json_success:
        return answer
    call.note(Note(NAME, "the Status of a successful eviction replaced by the Eviction"))
    names = {"name": asked.name, "namespace": asked.namespace}
    return answer.with_json({"kind": "Eviction", "apiVersion": "policy/v1", "metadata": names})


def _as_status(call: Call, asked: Target, answer: Response) -> Response:
    """A Status has text where an object has its `status`. An object without one is parsed, and so it stays."""
    deleted = answer.json()
    if not answer.is_json_success or not isinstance(dig(deleted, "status"), dict):
        return answer
    call.note(Note(NAME, f"the deleted {deleted.get('kind')} replaced by a Status"))
    return answer.with_json(_status_for(deleted, asked, answer.code))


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
    lasting_fix="Delete through GenericKubernetesApi, which takes either answer, and catch the error of an eviction.",
    step=repair,
    stage=Stage.ANSWER,
    rank=25,
    only_for_writes=True,
    symptom="a delete or an eviction raises on the server's answer, although it has taken effect",
    affects=affects,
    needs_profile=True,
)
