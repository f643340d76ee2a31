"""Who is calling, as far as the User-Agent says."""

from dataclasses import dataclass
from functools import lru_cache

from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import shipped_profiles


@dataclass(frozen=True)
class Client:
    user_agent: str
    # A short name from a bounded set, fit for a metric's label: python/23.3.0, kubectl/1.17, other.
    label: str = "other"
    profile: Profile | None = None
    # The Kubernetes release that the client was built for, where that is known.
    kubernetes_minor: int | None = None


@lru_cache(256)
def recognise(user_agent: str) -> Client:
    for profile in shipped_profiles():
        if profile.user_agent == user_agent:
            return Client(user_agent, f"python/{profile.version}", profile, profile.kubernetes_minor)
    return Client(user_agent)
