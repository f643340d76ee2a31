"""A delete of a beta workload or CronJob that named no policy left the dependents running. The successor cascades."""

from kubeshim.api.documents import dig
from kubeshim.api.http import DELETE_POLICIES, Request
from kubeshim.api.paths import Target
from kubeshim.call import Call
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.conversion import REPAIR


async def with_old_policy(call: Call, target: Target) -> Request:
    """The object's own finalizer comes before the default, so a second delete does not undo a foreground deletion."""
    orphaning = _orphaning(call.request)
    if orphaning is not call.request and target.name:
        live = (await call.live_object(target)).json()
        if "foregroundDeletion" in (dig(live, "metadata", "finalizers") or ()):
            return call.request
    return orphaning


def _orphaning(request: Request) -> Request:
    """Ask for Orphan where the server reads the options, unless a policy stands there."""
    if not request.body:
        if any(request.param(name) is not None for name in DELETE_POLICIES):
            return request
        return request.with_params({"propagationPolicy": "Orphan"})
    options = request.delete_options()
    if options is None:
        cause = "the delete options must be read to keep this version's policy, Orphan; send them as a JSON object"
        if "protobuf" in request.media_type:
            raise Refusal(REPAIR, cause, 415)
        raise Refusal(REPAIR, cause, 400)
    if any(options.get(name) is not None for name in DELETE_POLICIES):
        return request
    return request.with_document(options | {"propagationPolicy": "Orphan"})
