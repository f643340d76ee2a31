"""Regenerates the shipped profiles of the Java clients from their released jars: `make profiles`."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from kubeshim.api.documents import Object
from kubeshim.clients.java import PROBE, derive_java
from kubeshim.clients.shipped import archive_of
from kubeshim.lab.processes import clean_environment, output_of
from tests.support import java

STABLE = {"client-java": r"(9|[1-9]\d)\.\d+\.\d+(-legacy)?", "fabric8": r"[4-7]\.\d+\.\d+"}


def stable_releases(package: str) -> list[str]:
    versions = [version for version in java.versions(package) if re.fullmatch(STABLE[package], version)]
    if package == "fabric8":
        # It says its exact version, and renews its models only in a minor release. The last of each stands for all.
        versions = list({version.rpartition(".")[0]: version for version in versions}.values())
    return [f"{package}-{version}" for version in versions]


def derived(release: str, classes: Path) -> Object:
    classpath = f"{classes}{os.pathsep}{java.classpath(release)}"
    document = derive_java(classpath, [str(java.java()), *java.QUICK_JVM], PROBE.stem, clean_environment())
    print(release, flush=True)
    return document | {"version": release.removeprefix(f"{document['package']}-")}


def main() -> None:
    with TemporaryDirectory() as classes, ThreadPoolExecutor(os.cpu_count()) as pool:
        output_of("compile the probe", [java.java().with_name("javac"), "-d", classes, PROBE])
        for package in STABLE:
            releases = stable_releases(package)
            java.fetch(releases)
            documents = pool.map(derived, releases, [Path(classes)] * len(releases))
            archive_of(package).write(dict(zip(releases, documents, strict=True)))


if __name__ == "__main__":
    main()
