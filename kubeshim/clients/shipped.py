"""The profiles that come with kubeshim. `make profiles` generates their data from the released packages."""

from functools import cache
from pathlib import Path

from kubeshim.clients.profile import Profile
from kubeshim.schema.archive import Archive

ARCHIVE = Archive(Path(__file__).with_name("data"))


@cache
def shipped_profile(name: str) -> Profile:
    return Profile(name, ARCHIVE.release(name))


def shipped_profiles(package: str | None = None) -> list[Profile]:
    """Return one profile a release, package by package, oldest first."""
    return [shipped_profile(name) for name, about in ARCHIVE.releases.items() if package in (None, about["package"])]
