"""Released Python clients, each in a cached environment of its own."""

import ast
import functools
import os
import sys
from pathlib import Path

from kubeshim.lab import programs
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import output_of

CLIENT_PYTHON = "3.11"

# These releases name no upper bounds, but use `getheaders` and `pkg_resources`, which later versions dropped.
BOUNDS_BEFORE_35 = ("urllib3<2", "setuptools<80")
# The oldest pin dependencies that do not work on Python 3.11, and before 10 call `yaml.load` as PyYAML 6 forbids.
OVERRIDES = "PyYAML>=6"
OVERRIDES_BEFORE_10 = "PyYAML==5.3.1\nurllib3>=1.26,<2"

UV_NAMES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}


def client_python(release: str, package: str = "kubernetes") -> Path:
    """The interpreter of an environment that holds this release, installed on first use."""

    def install(folder: Path) -> None:
        major = int(release.split(".")[0])
        requirements = [f"{package}=={release}"]
        if major < 35:
            requirements += BOUNDS_BEFORE_35
        purpose = f"install {package} {release}"
        uv(purpose, "venv", "--python", programs.python(CLIENT_PYTHON), folder)
        overrides = folder / "overrides.txt"
        if major < 10:
            overrides.write_text(OVERRIDES_BEFORE_10)
        else:
            overrides.write_text(OVERRIDES)
        uv(purpose, "pip", "install", "--python", folder, "--override", overrides, *requirements)

    return cached(f"clients/{package}-{release}", install) / "bin" / "python"


def uv(purpose: str, *arguments: str | Path) -> str:
    """Run uv with the system's certificates and pip's indexes."""
    defaults = {"UV_SYSTEM_CERTS": "1", "UV_INDEX_STRATEGY": "unsafe-best-match", **_pip_settings()}
    return output_of(purpose, [sys.executable, "-m", "uv", "--quiet", *arguments], env=defaults | dict(os.environ))


@functools.cache
def _pip_settings() -> dict[str, str]:
    listing = output_of("read pip's settings", [sys.executable, "-m", "pip", "config", "list"])
    settings = dict(line.split("=", 1) for line in listing.splitlines())
    return {
        variable: " ".join(ast.literal_eval(value).split())
        for section in ("global", "install", ":env:")
        for name, variable in UV_NAMES.items()
        if (value := settings.get(f"{section}.{name}"))
    }
