"""Regenerates the shipped profiles from every stable release of the Python clients: `make profiles`."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubeshim.api.documents import Object
from kubeshim.clients.derive import derive
from kubeshim.clients.shipped import ARCHIVE
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import clean_environment, output_of
from kubeshim.lab.releases import uv

PACKAGES = ("kubernetes", "kubernetes_asyncio")
OLDEST_MAJOR = 8
# Imported by old releases, and no longer required by new ones.
FORMER_DEPENDENCIES = ("adal", "google-auth", "setuptools<80", "six")


def stable_releases(package: str) -> list[str]:
    listing = output_of(f"list the releases of {package}", [sys.executable, "-m", "pip", "index", "versions", package])
    newest_first = re.findall(r"\d[\d.]*", listing.partition("Available versions:")[2].partition("\n")[0])
    return [version for version in reversed(newest_first) if int(version.partition(".")[0]) >= OLDEST_MAJOR]


def installed(name: str, *requirements: str) -> Path:
    def install(folder: Path) -> None:
        uv(f"install {name}", "pip", "install", "--python", sys.executable, "--target", folder, *requirements)

    return cached(f"profiles/{name}", install)


def main() -> None:
    versions = {package: stable_releases(package) for package in PACKAGES}
    # One set of dependencies lets every release be imported, which is all that the probe needs.
    newest = f"kubernetes=={versions['kubernetes'][-1]}"
    dependencies = installed(f"dependencies-{newest}-{sys.implementation.cache_tag}", newest, *FORMER_DEPENDENCIES)

    def derived(release: tuple[str, str]) -> tuple[str, Object]:
        name = "-".join(release)
        folder = installed(name, "--no-deps", "==".join(release))
        environ = clean_environment(PYTHONPATH=f"{folder}{os.pathsep}{dependencies}")
        document = derive(sys.executable, release[0], environ)
        print(name, flush=True)
        return name, document

    releases = [(package, version) for package in PACKAGES for version in versions[package]]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        ARCHIVE.write(dict(pool.map(derived, releases)))


if __name__ == "__main__":
    main()
