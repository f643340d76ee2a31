"""The server answers a Binding with a Status. The pod is bound, and the client raises as it parses a Binding."""

from kubeshim.api.documents import dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.record import Repair, Stage

NAME = "binding"

_BINDINGS = (("bindings", ""), ("pods", "binding"))
_POD_BINDING = Target("create", "", "v1", "pods", subresource="binding")


async def repair(call: Call, send: Send) -> Response:
    target, profile = call.target, call.client.profile
    if not (target and profile and target.verb == "create" and (target.resource, target.subresource) in _BINDINGS):
        return await send(call)
    binding = call.request.json()
    if call.is_raw or not _rejects_status(profile, target) or not isinstance(binding, dict):
        return await send(call)
    answer = await send(call.buffered())
    status = answer.json()
    if not answer.ok or dig(status, "kind") != "Status":
        return answer
    metadata = (binding.get("metadata") or {}) | {"namespace": target.namespace}
    echo = binding | {"kind": "Binding", "apiVersion": target.api_version, "metadata": metadata}
    call.note(Note(NAME, "the Status of a successful binding replaced by the Binding", before=status, after=echo))
    return answer.with_json(echo)


def _rejects_status(profile: Profile, binding: Target) -> bool:
    model = profile.response_shape(binding)
    return model is not None and "target" in model.required


RECORD = Repair(
    name=NAME,
    summary="Binding echoed in place of a Status",
    lasting_fix="Do not let the client parse the answer. In Python, pass _preload_content=False.",
    step=repair,
    stage=Stage.ANSWER,
    rank=20,
    only_for_writes=True,
    symptom="creating a Binding raises, although the pod is bound",
    affects=lambda profile: _rejects_status(profile, _POD_BINDING),
    needs_profile=True,
)
