"""The server answers a Binding with a Status. The pod is bound, and the client raises as it parses a Binding."""

from kubeshim.api.documents import dig
from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send

NAME = "binding"

_BINDINGS = (("bindings", ""), ("pods", "binding"))


async def repair(call: Call, send: Send) -> Response:
    target, profile = call.target, call.client.profile
    if not (target and profile and target.verb == "create" and (target.resource, target.subresource) in _BINDINGS):
        return await send(call)
    model = profile.response_shape(target)
    binding = call.request.json()
    if not (model and "target" in model.required and isinstance(binding, dict)):
        return await send(call)
    answer = await send(call.buffered())
    status = answer.json()
    if not answer.ok or dig(status, "kind") != "Status":
        return answer
    metadata = (binding.get("metadata") or {}) | {"namespace": target.namespace}
    echo = binding | {"kind": "Binding", "apiVersion": target.api_version, "metadata": metadata}
    call.note(Note(NAME, "the Status of a successful binding replaced by the Binding", before=status, after=echo))
    return answer.with_json(echo)
