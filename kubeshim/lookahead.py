"""What a later Kubernetes release will break, as far as kubeshim's data can tell without that server."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from kubeshim.api.paths import Target
from kubeshim.catalog import REPAIRS
from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.record import Repair, ServerFacts
from kubeshim.repairs.removed_versions.table import Removed, dead_end, in_version, removed
from kubeshim.schema import builtin
from kubeshim.schema.models import resource_key


@dataclass(frozen=True)
class Removal:
    """The end of a resource in one API version."""

    # The first minor release that is known not to serve it.
    gone: int
    # The version that kubeshim translates it to. Empty if it cannot.
    successor: str
    fix: str


def removal(target: Target, minor: int, profile: Profile | None = None) -> Removal | None:
    """Return None if release 1.`minor` still serves the target, or if the target is not built in."""
    resource = Target("get", target.group, target.version, target.plural, subresource=target.subresource)
    return _removal(resource, minor, profile)


def untranslated(gone: int) -> Removal:
    return Removal(gone, "", "Call a version that `kubectl api-resources` lists on the new release.")


def known_failures(profile: Profile, minor: int) -> list[Repair]:
    """Return the repairs whose symptoms any release with this profile can show on release 1.`minor`."""
    server = ServerFacts(minor, frozenset())
    return [
        record
        for record in REPAIRS.values()
        if record.symptom and any(record.affects(each) and record.occurs_on(each, server) for each in profile.releases)
    ]


def beyond_knowledge(minor: int) -> str:
    """Return a warning if the target is newer than kubeshim's data, and otherwise nothing."""
    newest = builtin.newest_minor()
    if minor <= newest:
        return ""
    return f"kubeshim knows what was removed up to 1.{newest}, and not what 1.{minor} removes beyond that."


@lru_cache(maxsize=4096)
def _removal(resource: Target, minor: int, profile: Profile | None) -> Removal | None:
    row = removed(resource)
    if row is None:
        return _by_schema(resource, minor)
    if minor < row.life.gone:
        return None
    if replacement := dead_end(resource):
        return Removal(row.life.gone, "", f"Use {replacement}.")
    successor = _successor(row, resource, minor)
    if not successor:
        return untranslated(row.life.gone)
    fix = f"Call {successor} {row.kind}."
    if release := _first_release_with(in_version(resource, successor), profile):
        fix += f" That needs {release.package} {release.version} or later."
    return Removal(row.life.gone, successor, fix)


def _successor(row: Removed, resource: Target, minor: int) -> str:
    """An interim version is deprecated by the release that brings the lasting one."""
    if row.interim and (interim := removed(in_version(resource, row.interim))) and minor < interim.life.deprecated:
        return row.interim
    return row.successor


def _by_schema(resource: Target, minor: int) -> Removal | None:
    """Each release of the built-in schema holds the resources that no later one serves."""
    key = resource_key(Target("", resource.group, resource.version, resource.plural))
    for release, following in pairwise(builtin.ARCHIVE.releases):
        gone = int(following.partition(".")[2])
        if gone <= minor and key in builtin.ARCHIVE.release(release)["resources"]:
            return untranslated(gone)
    return None


def _first_release_with(resource: Target, profile: Profile | None) -> Profile | None:
    """Return None unless the client has to be upgraded before it can call the resource."""
    if profile is None or profile.object_shape(resource):
        return None
    for release in shipped_profiles(profile.package):
        if release.kubernetes_minor > profile.kubernetes_minor and release.object_shape(resource):
            return release
    return None
