"""Who is calling, as far as the User-Agent says."""

from dataclasses import dataclass

from kubeshim.clients.profile import Profile


@dataclass(frozen=True)
class Client:
    user_agent: str
    # A short name from a bounded set, fit for a metric's label: python/23.3.0, kubectl/1.17, other.
    label: str = "other"
    profile: Profile | None = None
    # The Kubernetes release that the client was built for, where that is known.
    kubernetes_minor: int | None = None


def recognise(user_agent: str) -> Client:
    return Client(user_agent)
