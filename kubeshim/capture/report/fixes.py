"""What would make a repair unnecessary. Where that is an upgrade, the shipped profiles say to which release."""

from collections.abc import Callable
from functools import cached_property
from itertools import filterfalse, islice

from msgspec.structs import replace

from kubeshim.api.documents import FieldPath, clone
from kubeshim.api.paths import Target
from kubeshim.capture.records import Change
from kubeshim.capture.redact.documents import skeleton
from kubeshim.catalog import REPAIRS
from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.repairs import bookmarks, discovery_names, log_chunks, self_link
from kubeshim.schema.shapes import Shape
from kubeshim.view.shapes import project, walk

MOST_FIXES = 10

# Whether a release needs the change that was made at this target.
Needs = Callable[[Profile, Target, Change], bool]


class Remedy:
    """Collects the distinct cases of one repair for one client."""

    def __init__(self, repair: str, profile: str) -> None:
        self._repair = repair
        self._profile = profile
        self._exact: dict[str, None] = {}
        self._cases: dict[object, tuple[Target, Change]] = {}

    def add(self, target: Target | None, change: Change) -> None:
        if change.fix:
            self._exact[change.fix] = None
        if self._repair in _NEEDS:
            resource = replace(target, namespace="", name="") if target else Target("", "", "", "")
            fields = tuple(step for step in change.field if isinstance(step, str))
            self._cases.setdefault((resource, fields), (resource, change))

    @cached_property
    def first_releases(self) -> list[Profile]:
        """Return one for each package that the client may be: some releases of two packages share a User-Agent."""
        agents = [profile.user_agent for profile in shipped_profiles() if profile.name == self._profile]
        firsts: dict[str, Profile] = {}
        for own in shipped_profiles():
            # If the client's own release would do, the change came from a rule in the config file.
            if own.user_agent in agents and self._is_needed_by(own):
                releases = shipped_profiles(own.package)
                for later in islice(filterfalse(self._is_needed_by, releases[releases.index(own) :]), 1):
                    firsts[own.package] = later
        return list(firsts.values())

    def fixes(self) -> list[str]:
        fixes = list(self._exact)[:MOST_FIXES]
        if len(self._exact) > MOST_FIXES:
            fixes.append(f"{len(self._exact) - MOST_FIXES} more like these are in the capture.")
        if releases := " or ".join(f"{release.package} {release.version}" for release in self.first_releases):
            # No release brings selfLink back: a later one is only no longer given it.
            advice = "Do not read metadata.self_link, and upgrade" if self._repair == self_link.NAME else "Upgrade"
            fixes.insert(0, f"{advice} to {releases}, the first release that does not need it.")
        if self._repair in REPAIRS and not fixes:
            fixes.append(REPAIRS[self._repair].lasting_fix)
        return fixes

    def _is_needed_by(self, profile: Profile) -> bool:
        return any(_NEEDS[self._repair](profile, *case) for case in self._cases.values())


def _in_model(test: Callable[[Shape, Change], bool]) -> Needs:
    def needs(profile: Profile, target: Target, change: Change) -> bool:
        # A release that has dropped the resource is no way out.
        model = profile.object_shape(target)
        return model is None or test(model, change)

    return needs


def _at(model: Shape, path: FieldPath) -> Shape:
    for step in path:
        model = model.entry if isinstance(step, int) else model.child(step)
    return model


def _rejects_value(model: Shape, change: Change) -> bool:
    parts = walk(change.before, _at(model, change.field))
    return any(shape.allowed is not None and str(value) not in shape.allowed for value, shape, _ in parts)


def _requires_field(model: Shape, change: Change) -> bool:
    return bool(change.field) and change.field[-1] in _at(model, change.field[:-1]).required


def _drops_field(model: Shape, change: Change) -> bool:
    return bool(project(skeleton(change.field, True if change.after is None else clone(change.after)), model))


_NEEDS: dict[str, Needs] = {
    "unknown-enums": _in_model(_rejects_value),
    "required-fields": _in_model(_requires_field),
    "newer-fields": _in_model(_drops_field),
    "bookmarks": lambda profile, *_: bookmarks.affects(profile),
    "discovery-names": lambda profile, *_: discovery_names.affects(profile),
    "log-chunks": lambda profile, *_: log_chunks.affects(profile),
    "self-link": lambda profile, *_: self_link.affects(profile),
}
