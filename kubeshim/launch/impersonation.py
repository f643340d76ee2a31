"""Reports a client that ignores its kubeconfig's `as`, and so acts with the full rights of its credentials."""

from contextlib import suppress
from pathlib import Path

from kubeshim.api.documents import Object
from kubeshim.call import Note
from kubeshim.catalog import enabled_repairs
from kubeshim.config.settings import Settings
from kubeshim.errors import UserError
from kubeshim.hook.jobs.impersonation import WARNING
from kubeshim.kubeconfig.document import NamedEntry
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.pipeline import Exchange, Observer
from kubeshim.repairs.impersonation import NAME


class IgnoredImpersonation(Observer):
    """A request does not say which of the kubeconfig's users sent it, and several may share their credentials.

    It is reported if it may come from the current user and that one has `as`, or if only users with `as` fit.
    """

    def __init__(self, config: Kubeconfig, settings: Settings) -> None:
        self._settings = settings
        self._reported_by_hook: set[str] = set()
        self.follow(config)

    def follow(self, config: Kubeconfig) -> None:
        self._users = config.every("user")
        self._is_needed = any(user.fields.get("as") for user in self._users)
        self._current: Object = {}
        with suppress(UserError):
            self._current = config.current_user()

    def opened(self, exchange: Exchange) -> None:
        headers = exchange.request.headers
        if not self._is_needed or "Impersonate-User" in headers:
            return
        user = self._sender(headers.get("Authorization", "").strip())
        if not user or NAME not in enabled_repairs(self._settings, exchange.client, exchange.target):
            return
        warning = WARNING % (user.fields["as"], user.name)
        if warning not in self._reported_by_hook:
            exchange.note(Note(NAME, warning, "reported", caution=warning))

    def hooked(self, note: Note) -> None:
        if note.repair == NAME:
            self._reported_by_hook.add(note.detail)

    def _sender(self, authorization: str) -> NamedEntry | None:
        """Return the user with `as` who is taken to have sent this, if there is one."""
        users = [user for user in self._users if authorization == _fixed_authorization(user.fields)]
        if not users:
            # The kubeconfig does not show what these users send.
            users = [user for user in self._users if user.fields.keys() & {"exec", "auth-provider", "username"}]
        if current := [user for user in users if user.fields is self._current]:
            users = current
        if users and all(user.fields.get("as") for user in users):
            return users[0]
        return None


def _fixed_authorization(user: Object) -> str | None:
    """Return the user's Authorization header, or None if the kubeconfig does not tell."""
    if user.get("token"):
        return f"Bearer {user['token']}".strip()
    if user.get("tokenFile"):
        with suppress(OSError, ValueError):
            return f"Bearer {Path(user['tokenFile']).read_text().strip()}"
    if user.get("client-certificate") or user.get("client-certificate-data"):
        return ""
    return None
