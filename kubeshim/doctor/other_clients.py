"""Python clients that kubeshim has no profiles for. The doctor does not call an interpreter with one broken."""

import subprocess
from collections.abc import Mapping

_MODULES = ("pykube", "lightkube", "kr8s", "k8s", "aiokubernetes", "cloudcoil")
_OFFICIAL = ("kubernetes", "kubernetes_asyncio")
_SECONDS = 60
# It runs on Python 2.7 too. The modules are looked for and not imported, and never in the current folder.
_FIND = """
import sys
sys.path[:] = filter(None, sys.path)
try:
    from importlib.util import find_spec as find
except ImportError:
    from pkgutil import find_loader as find
print(" ".join(name for name in sys.argv[1:] if find(name)))
"""


def other_clients(python: str, package: str | None, environ: Mapping[str, str]) -> list[str]:
    """Return the other clients in an interpreter. Return none if the one to check is an official client."""
    if package and package not in _MODULES:
        return []
    command = [python, "-c", _FIND, *_OFFICIAL, *_MODULES]
    try:
        done = subprocess.run(command, capture_output=True, env=environ, timeout=_SECONDS, stdin=subprocess.DEVNULL)
    except OSError, subprocess.TimeoutExpired:
        return []
    found = done.stdout.decode(errors="replace").split()
    if not package and any(name in found for name in _OFFICIAL):
        return []
    return [name for name in _MODULES if name in found and package in (None, name)]
