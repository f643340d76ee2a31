"""Which removed versions a client is shown.

A manifest can be older than the tool that sends it, so a tool of any age sees them all. The Python clients are the
exception. Their dynamic client raises when a kind is in two versions, and a script that picks a version from discovery
needs its release to have a class for that version.
"""

from kubeshim.api.http import Request
from kubeshim.clients.recognise import Client
from kubeshim.config.settings import Settings
from kubeshim.repairs.old_discovery import NAME
from kubeshim.repairs.removed_versions.table import REMOVED, Removed

# With this header, the import hook asks for the versions that are `served`, or for `all`.
WISH = "Kubeshim-Discovery"

TRANSLATED = tuple(row for row in REMOVED if row.successor)


def shown_to(client: Client, request: Request, settings: Settings) -> tuple[Removed, ...]:
    if request.headers.get(WISH) == "served" or needs_switch(client, request, settings):
        return ()
    if _is_python(client) and _is_typed_call(request):
        return tuple(row for row in TRANSLATED if row.known_to(client.kubernetes_minor))
    return TRANSLATED


def needs_switch(client: Client, request: Request, settings: Settings) -> bool:
    """Whether this is a dynamic client without the hook, for which the user has not switched the repair by name."""
    if not _is_python(client) or _is_typed_call(request) or WISH in request.headers:
        return False
    return NAME not in dict(settings.switches_for(client, None))


def _is_python(client: Client) -> bool:
    if client.profile and client.profile.package in ("kubernetes", "kubernetes_asyncio"):
        return True
    return client.user_agent.endswith("/python")


def _is_typed_call(request: Request) -> bool:
    """`get_api_versions` and `get_api_resources` end their paths with a slash. The dynamic client does not."""
    return request.path.endswith("/")
