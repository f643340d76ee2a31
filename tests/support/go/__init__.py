"""The Go toolchain, released Go modules, and the programs in this folder. They use client-go 0.20.2."""

import json
import os
from hashlib import sha256
from pathlib import Path

from kubeshim.lab.cache import cache_folder, cached
from kubeshim.lab.processes import output_of
from kubeshim.lab.programs import conda_bin

SOURCE = Path(__file__).parent


def module(path, version):
    """Return the folder of a released module, such as `module("k8s.io/api", "v0.20.6")`."""
    report = _go(f"fetch {path} {version}", "mod", "download", "-json", f"{path}@{version}", cwd=cache_folder())
    return Path(json.loads(report)["Dir"])


def program(name):
    """Return the executable of `operator` or `worker`. It is built on first use, and again after a change."""
    files = sorted([*SOURCE.glob("go.*"), *SOURCE.glob(f"{name}/*.go")])
    digest = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]

    def build(folder):
        # Optimising would take longer than the programs ever run.
        _go(f"build {name}", "build", "-gcflags=all=-N -l", "-ldflags=-s -w", "-o", folder, f"./{name}", cwd=SOURCE)

    return cached(f"go/{name}-{digest}", build) / name


def _go(purpose, *arguments, cwd):
    go = conda_bin("go-nocgo", "1.26") / "go"
    environment = {name: value for name, value in os.environ.items() if name != "GOROOT"} | {
        "CGO_ENABLED": "0",
        "GOCACHE": str(cache_folder() / "go" / "build"),
        "GOMODCACHE": str(cache_folder() / "go" / "modules"),
        "GOFLAGS": "-modcacherw -trimpath",
        # conda-forge's Go is a release behind, and fetches this one as a module.
        "GOTOOLCHAIN": "go1.27.5",
    }
    return output_of(purpose, [go, *arguments], cwd=cwd, env=environment)
