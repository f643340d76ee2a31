"""The choices in force, as the repairs ask about them.

Of the config file's entries that apply to a call, a later one overrides an earlier one. Switches override them all.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape

from kubeshim.api.paths import WHOLE_OBJECT_SUBRESOURCES, Target
from kubeshim.clients.profile import Profile
from kubeshim.clients.programs import ProgramClient
from kubeshim.clients.recognise import Client, recognise
from kubeshim.config.rules import Rule
from kubeshim.errors import UserError

# Callers choose the keys of the caches, so both their number and their size are bounded.
_CACHED = 2048
_LONGEST_KEY = 512


@dataclass(frozen=True)
class Scoped[Choice]:
    """A choice from the config file, and the calls that it applies to. Without patterns it applies to every call."""

    choice: Choice
    clients: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()

    def applies(self, client: Client, resource: str) -> bool:
        return _matches(self.clients, client.user_agent, client.label) and _matches(self.resources, resource)


@dataclass(frozen=True)
class _Decision:
    switches: frozenset[tuple[str, bool]]
    rules: tuple[Rule, ...]
    replaces_lists: bool


class Settings:
    def __init__(
        self,
        switches: Mapping[str, bool] | None = None,
        *,
        profile: Profile | None = None,
        profiles: Sequence[Scoped[Profile]] = (),
        repairs: Sequence[Scoped[dict[str, bool]]] = (),
        list_replacement: Sequence[Scoped[bool]] = (),
        rules: Sequence[Scoped[Rule]] = (),
    ) -> None:
        # From --enable and --disable.
        self.switches = dict(switches or {})
        # From --profile.
        self.profile = profile
        self._profiles = profiles
        self._repairs = repairs
        self._list_replacement = list_replacement
        self._rules = rules
        self._recognised = lru_cache(_CACHED)(self._recognise)
        self._decided = lru_cache(_CACHED)(self._decide)
        # Equal tuples of rules are kept once, since compiled rules are cached by the tuple's identity.
        self._rule_sets: dict[tuple[Rule, ...], tuple[Rule, ...]] = {}

    def assume(self, program: ProgramClient) -> None:
        """Give a program the profile that its files show, unless the user has chosen one. Call this before any use."""
        self._profiles = [Scoped(program.profile, program.user_agents), *self._profiles]

    def client(self, user_agent: str) -> Client:
        return self._recognised(user_agent[:_LONGEST_KEY])

    def switches_for(self, client: Client, target: Target | None) -> frozenset[tuple[str, bool]]:
        """Return the repairs that the user has switched for this call, each with whether it is on."""
        return self._decision(client, target).switches

    def rules(self, client: Client, target: Target) -> tuple[Rule, ...]:
        """Return the config file's rules for objects of this resource: at most one of each type for a path."""
        if target.subresource and target.subresource not in WHOLE_OBJECT_SUBRESOURCES:
            return ()
        return self._decision(client, target).rules

    def rules_of_all_clients(self, target: Target) -> tuple[Rule, ...]:
        """Return every rule for this resource. One client may write what another has exported."""
        return tuple(entry.choice for entry in self._rules if _matches(entry.resources, target.resource[:_LONGEST_KEY]))

    def replaces_lists(self, client: Client, target: Target) -> bool:
        """Whether a strategic patch that this resource refuses may go as merge even where that drops entries."""
        return self._decision(client, target).replaces_lists

    def _decision(self, client: Client, target: Target | None) -> _Decision:
        if target is None:
            return self._decided(client, "")
        return self._decided(client, target.resource[:_LONGEST_KEY])

    def _recognise(self, user_agent: str) -> Client:
        client = recognise(user_agent)
        # A script may run kubectl, or a client of another library, beside the one that the user had in mind.
        if self.profile and client.library in ("", self.profile.library):
            return _with_profile(client, self.profile)
        for entry in reversed(self._profiles):
            if entry.applies(client, ""):
                return _with_profile(client, entry.choice)
        return client

    def _decide(self, client: Client, resource: str) -> _Decision:
        def chosen[Choice](entries: Sequence[Scoped[Choice]]) -> list[Choice]:
            return [entry.choice for entry in entries if entry.applies(client, resource)]

        states: dict[str, bool] = {}
        for switches in (*chosen(self._repairs), self.switches):
            states |= switches
        latest_rules = {(type(rule), rule.path): rule for rule in chosen(self._rules)}
        rules = tuple(latest_rules.values())
        return _Decision(
            switches=frozenset(states.items()),
            rules=self._rule_sets.setdefault(rules, rules),
            replaces_lists=next(reversed(chosen(self._list_replacement)), False),
        )


def switches_of(enabled: Collection[str], disabled: Collection[str]) -> dict[str, bool]:
    if both := set(enabled) & set(disabled):
        raise UserError(f"the repair {min(both)} is both enabled and disabled; choose one")
    return dict.fromkeys(enabled, True) | dict.fromkeys(disabled, False)


def _with_profile(client: Client, profile: Profile) -> Client:
    return replace(client, profile=profile, kubernetes_minor=profile.kubernetes_minor, candidates=())


def _matches(patterns: tuple[str, ...], *names: str) -> bool:
    # Only * is special: User-Agents have brackets.
    globs = ["*".join(map(escape, pattern.lower().split("*"))) for pattern in patterns]
    return not globs or any(fnmatchcase(name.lower(), glob) for name in names for glob in globs)
