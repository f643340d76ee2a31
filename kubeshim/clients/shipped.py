"""The profiles that come with kubeshim. `make profiles` generates their data from the released packages."""

from functools import cache
from pathlib import Path

from kubeshim.clients.profile import PYTHON, Profile
from kubeshim.schema.archive import Archive

# Python's releases. Each other library has a folder of its own inside this one, so that no run reads them all.
ARCHIVE = Archive(Path(__file__).with_name("data"))


@cache
def archive_of(library: str) -> Archive:
    if library == PYTHON:
        return ARCHIVE
    return Archive(ARCHIVE.folder / library)


@cache
def shipped_names() -> dict[str, str]:
    """Return the library of each shipped release."""
    others = sorted(path.parent.name for path in ARCHIVE.folder.glob("*/releases.tsv"))
    return {name: library for library in (PYTHON, *others) for name in archive_of(library).releases}


@cache
def shipped_profile(name: str) -> Profile:
    return Profile(name, archive_of(shipped_names()[name]).release(name))


def shipped_release(library: str, version: str) -> Profile | None:
    name = f"{library}-{version}"
    if name in archive_of(library).releases:
        return shipped_profile(name)
    return None


def shipped_profiles(package: str | None = None) -> list[Profile]:
    """Return one profile a release, package by package, oldest first."""
    return [shipped_profile(name) for name in shipped_names() if package is None or name.startswith(f"{package}-")]
