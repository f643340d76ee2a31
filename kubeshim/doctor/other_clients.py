"""Python clients that kubeshim has no profiles for. An interpreter that has one is not broken."""

import subprocess
from collections.abc import Mapping

_MODULES = ("pykube", "lightkube", "kr8s", "k8s", "aiokubernetes", "cloudcoil")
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
    """Return the other clients in an interpreter, unless the client to check is an official one that it has."""
    if package and package not in _MODULES:
        return []
    official = () if package else ("kubernetes", "kubernetes_asyncio")
    command = [python, "-c", _FIND, *official, *_MODULES]
    try:
        done = subprocess.run(command, capture_output=True, env=environ, timeout=_SECONDS, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired):
        return []
    found = done.stdout.decode(errors="replace").split()
    if any(name in found for name in official):
        return []
    return [name for name in _MODULES if name in found and package in (None, name)]
