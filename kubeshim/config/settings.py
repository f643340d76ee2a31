"""The choices in force, as the repairs ask about them."""

from dataclasses import dataclass, field

from kubeshim.catalog import REPAIRS
from kubeshim.clients.recognise import Client, recognise
from kubeshim.config.rules import Rule
from kubeshim.kube.paths import Target


@dataclass(frozen=True)
class Settings:
    # From --enable and --disable.
    switches: dict[str, bool] = field(default_factory=dict)

    def client(self, user_agent: str) -> Client:
        return recognise(user_agent)

    def enabled(self, client: Client, target: Target | None) -> frozenset[str]:
        """Return the names of the repairs that are on for this call."""
        return frozenset(name for name, repair in REPAIRS.items() if self.switches.get(name, repair.on_by_default))

    def rules(self, client: Client, target: Target) -> tuple[Rule, ...]:
        """Return the config file's rules for objects of this resource."""
        return ()

    def replaces_lists(self, client: Client, target: Target) -> bool:
        """Whether a strategic patch that this resource refuses may go as merge even where that drops entries."""
        return False
