"""The reason for a 404 from an alpha or beta version that kubeshim does not translate."""

from contextlib import suppress

from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.api.status import explained
from kubeshim.call import Call, Note
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.conversion import REPAIR
from kubeshim.repairs.removed_versions.table import dead_end, removed


async def with_reason(call: Call, old: Target, not_found: Response, max_age: float) -> Response:
    """Name what replaces the resource, if anything does. The code and the reason stay."""
    resource = "/".join(filter(None, (old.plural, old.subresource)))
    if replacement := dead_end(old):
        cause = f"{old.api_version} {resource} was removed and has no successor to translate to; use {replacement}"
    else:
        replacement, row = await _served_instead(call, old, max_age), removed(old)
        # If the call was translated, then the 404 is the successor's own.
        if not replacement or (row and replacement in row.successors):
            return not_found
        cause = (
            f"this server has {old.plural} in {replacement} and not in {old.api_version}. "
            f"kubeshim knows no conversion between them that keeps the meaning; use {replacement}"
        )
    call.note(Note(REPAIR, cause, "refused", fix=f"Use {replacement}."))
    return explained(not_found, cause)


async def _served_instead(call: Call, old: Target, max_age: float) -> str:
    discovery = call.upstream.discovery
    # The 404 is right as it stands. A failed look-up loses only its explanation.
    with suppress(Refusal):
        if old.plural not in await discovery.resources(call.look_up, old.api_version, max_age):
            for api_version in await discovery.versions(call.look_up, old.group, max_age):
                if old.plural in await discovery.resources(call.look_up, api_version, max_age):
                    return api_version
    return ""
