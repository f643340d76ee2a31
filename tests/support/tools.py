"""Programs that only the tests run. Each function downloads on first use, and returns the executable's path."""

from kubeshim.lab.programs import CURRENT, RELEASES, conda_bin


def kubectl(version=CURRENT):
    return conda_bin("kubernetes-client", RELEASES.get(version, version)) / "kubectl"


def node(version="26"):
    """npm is beside it, and needs that folder on PATH."""
    return conda_bin("nodejs", version) / "node"
