"""Programs from conda-forge. Each function downloads on first use, and returns the executable's path."""

import sys
from pathlib import Path

from kubeshim.lab.cache import cached
from kubeshim.lab.processes import output_of

CURRENT = "1.34"
RELEASES = {
    "1.17": "1.17.5",
    "1.21": "1.21.2",
    "1.23": "1.23.6",
    "1.24": "1.24.3",
    "1.25": "1.25.3",
    "1.29": "1.29.4",
    "1.31": "1.31.4",
    "1.34": "1.34.3",
}


def apiserver(version: str = CURRENT) -> Path:
    return conda_bin("kubernetes-server", RELEASES.get(version, version)) / "kube-apiserver"


def etcd() -> Path:
    return conda_bin("etcd", "3.4.16") / "etcd"


def python(version: str) -> Path:
    return conda_bin("python", version) / "python"


def conda_bin(package: str, version: str) -> Path:
    def install(folder: Path) -> None:
        command = [sys.executable, "-m", "kubeshim.lab.conda", str(folder), f"{package}={version}"]
        output_of(f"fetch {package} {version} from conda-forge", command)

    return cached(f"programs/{package}-{version}", install) / "bin"
