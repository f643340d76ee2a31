"""A delete of a beta workload or CronJob that named no policy left the dependents running. The successor cascades."""

from kubeshim.api.http import DELETE_POLICIES, Request
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.conversion import REPAIR


def orphaning(request: Request) -> Request:
    """Ask for Orphan where the server reads the options, unless a policy stands there."""
    if not request.body:
        if any(request.param(name) is not None for name in DELETE_POLICIES):
            return request
        return request.with_params({"propagationPolicy": "Orphan"})
    options = request.delete_options()
    if options is None:
        cause = "the delete options must be read to keep this version's policy, Orphan; send them as a JSON object"
        raise Refusal(REPAIR, cause, 415 if "protobuf" in request.media_type else 400)
    if any(options.get(name) is not None for name in DELETE_POLICIES):
        return request
    return request.with_document(options | {"propagationPolicy": "Orphan"})
