"""Which releases of the Java clients send a User-Agent.

The official client's often lags its release, so several send the same. fabric8 sends its exact version from 6.0 on.
Before that it sends only the name of its HTTP library, as do programs that have nothing to do with it.
"""

import re
from collections.abc import Sequence

from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import archive_of, shipped_profile
from kubeshim.clients.traits import Trait

OFFICIAL = "client-java"
FABRIC8 = "fabric8"


def senders_of(user_agent: str, library: str) -> list[Profile]:
    releases = archive_of(library).releases
    return [shipped_profile(name) for name, about in releases.items() if about["userAgent"] == user_agent]


def fabric8_series(version: str) -> Profile | None:
    """Return the profile for a version such as 6.7.0. That of the last release in each minor series stands for it."""
    if series := re.match(r"\d+\.\d+\.", version):
        for name, about in archive_of(FABRIC8).releases.items():
            if about["version"].startswith(series[0]):
                return shipped_profile(name)
    return None


def must_be_named(release: Profile, senders: Sequence[Profile]) -> bool:
    """Whether a release can fail on what kubeshim shows for the sake of the others that send its User-Agent."""
    if release.user_agent.startswith("okhttp/"):
        return True
    if Trait.CHECKS_ENUMS in release.traits and any(Trait.CHECKS_ENUMS not in other.traits for other in senders):
        return True
    is_older = any(other.kubernetes_minor > release.kubernetes_minor for other in senders)
    return is_older and Trait.REJECTS_UNKNOWN_FIELDS in release.traits


def version_only(senders: Sequence[Profile]) -> Profile | None:
    """Return a profile that repairs /version and no object, for a client that may or may not be one of these."""
    newest = senders[-1]
    if "/version" not in newest.document["resources"]:
        return None
    return Profile(newest.name, newest.document | {"resources": {"/version": newest.document["resources"]["/version"]}})
