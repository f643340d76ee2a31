"""Who is calling, as far as the User-Agent says."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from kubeshim.clients.common import common_profile
from kubeshim.clients.java_releases import FABRIC8, OFFICIAL, fabric8_series, must_be_named, senders_of, version_only
from kubeshim.clients.profile import PYTHON, Profile
from kubeshim.clients.shipped import ARCHIVE, shipped_profile, shipped_release

_CACHED_USER_AGENTS = 256
_MOST_NAMED = 12

# Such as OpenAPI-Generator/23.3.0b1/python, or 23.0.0-snapshot from a checkout.
_PRE_RELEASE = re.compile(r"(?P<series>[\w-]+/(?P<major>\d+)\.)\d+\.\d+(?:(?:a|b|rc)\d+|[-+]snapshot)/python")
# Such as kubectl/v1.17.5 (linux/amd64) kubernetes/e0fccaf. Programs built outside Kubernetes itself say v0.0.0.
_CLIENT_GO = re.compile(r"(?P<program>[^/\s]+)/(?:v1\.(?P<minor>[1-9]?[0-9])\.)?\S+ \(\w+/\w+\) kubernetes/")
# Any other program may put a version of its own there, which says nothing about its client-go.
_KUBERNETES_PROGRAMS = ("kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet")
# Releases before 2.0 do not name themselves.
_CLIENT_NODE = re.compile(r"kubernetes-client-javascript/(?P<version>\S+)")
_CLIENT_JAVA = re.compile(r"Kubernetes Java Client(/\S+)?|OpenAPI-Generator/1\.0-SNAPSHOT/java")
_FABRIC8 = re.compile(r"fabric8-kubernetes-client/(?P<version>\S+)")


@dataclass(frozen=True)
class Client:
    user_agent: str
    # A short name from a bounded set, fit for a metric's label: python/23.3.0, kubectl/1.17, other.
    label: str = "other"
    profile: Profile | None = None
    # The Kubernetes release that the client was built for, where that is known.
    kubernetes_minor: int | None = None
    # As a profile names it, such as python or client-go. It is kubectl for kubectl, and empty if nothing shows it.
    library: str = ""
    # The shipped profiles among which the user should choose with --profile, if it matters which release this is.
    candidates: tuple[str, ...] = ()


@lru_cache(_CACHED_USER_AGENTS)
def recognise(user_agent: str) -> Client:
    if user_agent in _releases_by_user_agent():
        return _python_client(user_agent, user_agent.split("/")[1], user_agent)
    if pre_release := _PRE_RELEASE.fullmatch(user_agent):
        # A pre-release has the models of the first release that followed it.
        for released in _releases_by_user_agent():
            if released.startswith(pre_release["series"]):
                return _python_client(user_agent, f"{pre_release['major']}-pre", released)
    elif go := _CLIENT_GO.match(user_agent):
        return _go_client(user_agent, go["program"], go["minor"])
    elif node := _CLIENT_NODE.fullmatch(user_agent):
        return _node_client(user_agent, node["version"])
    elif _CLIENT_JAVA.fullmatch(user_agent):
        return _official_java_client(user_agent)
    elif fabric8 := _FABRIC8.match(user_agent):
        return _fabric8_client(user_agent, fabric8["version"])
    elif user_agent.startswith("okhttp/") and (senders := senders_of(user_agent, FABRIC8)):
        return Client(user_agent, user_agent, version_only(senders), candidates=_names(senders))
    return Client(user_agent)


def advice_on_profile(client: Client) -> str:
    """The text depends only on the label and the candidates, so that no caller can make it vary without bound."""
    names = client.candidates
    if len(names) > _MOST_NAMED:
        names = (*names[:2], "...", *names[-2:])
    return (
        f"{client.label}: the User-Agent does not tell which release this client is, so kubeshim hid nothing that one "
        f"of them can read. If it cannot parse an answer, name it with --profile: {', '.join(names)}"
    )


def _go_client(user_agent: str, program: str, minor: str | None) -> Client:
    library = "client-go"
    if program in ("kubectl", "kubectl.exe"):
        library = "kubectl"
    if minor is None:
        return Client(user_agent, library, library=library)
    profile = None
    if program in _KUBERNETES_PROGRAMS:
        profile = shipped_release(library, f"1.{minor}")
    return Client(user_agent, f"{library}/1.{minor}", profile, int(minor), library)


def _node_client(user_agent: str, version: str) -> Client:
    profile = shipped_release("client-node", version)
    if profile is None:
        return Client(user_agent, "client-node", library="client-node")
    return Client(user_agent, f"client-node/{version}", profile, profile.kubernetes_minor, profile.library)


def _official_java_client(user_agent: str) -> Client:
    senders = senders_of(user_agent, OFFICIAL)
    if not senders:
        return Client(user_agent, OFFICIAL, library=OFFICIAL)
    profile = _common(tuple(senders))
    candidates: tuple[str, ...] = ()
    if any(must_be_named(release, senders) for release in senders):
        candidates = _names(senders)
    return Client(user_agent, f"{OFFICIAL}/{profile.version}", profile, profile.kubernetes_minor, OFFICIAL, candidates)


def _fabric8_client(user_agent: str, version: str) -> Client:
    profile = fabric8_series(version)
    if profile is None:
        return Client(user_agent, FABRIC8, library=FABRIC8)
    label = f"{FABRIC8}/{profile.version.rpartition('.')[0]}"
    return Client(user_agent, label, profile, profile.kubernetes_minor, FABRIC8)


def _names(profiles: list[Profile]) -> tuple[str, ...]:
    return tuple(profile.name for profile in profiles)


def _python_client(user_agent: str, version: str, released_user_agent: str) -> Client:
    profile = _common(tuple(map(shipped_profile, _releases_by_user_agent()[released_user_agent])))
    return Client(user_agent, f"python/{version}", profile, profile.kubernetes_minor, PYTHON)


_common = cache(common_profile)


@cache
def _releases_by_user_agent() -> dict[str, list[str]]:
    senders: dict[str, list[str]] = {}
    for name, about in ARCHIVE.releases.items():
        senders.setdefault(about["userAgent"], []).append(name)
    return senders
