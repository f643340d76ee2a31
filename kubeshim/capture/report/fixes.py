"""What would make a repair unnecessary. Where that is an upgrade, the shipped profiles say to which release."""

from functools import cached_property

from msgspec.structs import replace

from kubeshim.api.paths import Target
from kubeshim.call import Note
from kubeshim.capture.records import Change, RecordedClient
from kubeshim.catalog import REPAIRS
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import recognise
from kubeshim.clients.shipped import shipped_names, shipped_profile, shipped_profiles

MOST_FIXES = 10


def profile_of(client: RecordedClient) -> Profile | None:
    """Return the profile that kubeshim used, if that is a shipped one."""
    recognised = recognise(client.user_agent).profile
    if recognised and recognised.name == client.profile:
        return recognised
    if client.profile in shipped_names():
        return shipped_profile(client.profile)
    return None


class Remedy:
    """Collects the distinct cases of one repair for one client."""

    def __init__(self, repair: str, profile: Profile | None) -> None:
        self._record = REPAIRS.get(repair)
        self._profile = profile
        # The fixes that the changes themselves name, in order.
        self._exact: dict[str, None] = {}
        self._cases: dict[object, tuple[Target, Note]] = {}

    def add(self, target: Target | None, change: Change) -> None:
        if change.fix:
            self._exact[change.fix] = None
        resource = Target("", "", "", "")
        if target:
            resource = replace(target, namespace="", name="")
        fields = tuple(step for step in change.field if isinstance(step, str))
        if (resource, fields) not in self._cases:
            note = Note(change.repair, change.detail, field=change.field, before=change.before, after=change.after)
            self._cases[resource, fields] = (resource, note)

    @cached_property
    def first_releases(self) -> list[Profile]:
        """Return one for each package that the client may be: some releases of two packages share a User-Agent."""
        if self._profile is None:
            return []
        firsts: dict[str, Profile] = {}
        for own in self._profile.releases:
            # If the client's own release would do, the change came from a rule in the config file.
            if not self._is_needed_by(own):
                continue
            releases = shipped_profiles(own.package)
            for later in releases[releases.index(own) :]:
                if not self._is_needed_by(later):
                    firsts[own.package] = later
                    break
        return list(firsts.values())

    def fixes(self) -> list[str]:
        fixes = list(self._exact)[:MOST_FIXES]
        if len(self._exact) > MOST_FIXES:
            fixes.append(f"{len(self._exact) - MOST_FIXES} more like these are in the capture.")
        if self._record is None:
            return fixes
        if releases := " or ".join(f"{release.package} {release.version}" for release in self.first_releases):
            fixes.insert(0, f"{self._record.upgrade_advice} to {releases}, the first release that does not need it.")
        return fixes or [self._record.lasting_fix]

    def _is_needed_by(self, profile: Profile) -> bool:
        if self._record is None:
            return False
        if self._record.model_needs is None:
            return self._record.affects(profile)
        for resource, note in self._cases.values():
            model = profile.object_shape(resource)
            # A release that has dropped the resource is no way out.
            if model is None or self._record.model_needs(model, note):
                return True
        return False
