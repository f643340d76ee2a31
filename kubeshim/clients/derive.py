"""Reading a client from its own interpreter."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from kubeshim.api.documents import Object, parse
from kubeshim.api.http import Headers, Request
from kubeshim.api.paths import target_of
from kubeshim.clients.profile import PYTHON, Profile
from kubeshim.errors import UserError
from kubeshim.schema.models import resource_key

_PROBE = Path(__file__).with_name("probe.py")
_PROBE_SECONDS = 120
# Neither the probe's folder nor the current one may be on the path: a file there could stand in for a module.
_RUN_INPUT = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.stdin.read())"


def derive(python: str, package: str | None = None, environ: Mapping[str, str] | None = None) -> Object:
    """Return the profile document of the client that this interpreter imports."""
    command = [python, "-c", _RUN_INPUT, *filter(None, [package])]
    report = run_probe(command, python, "a Python interpreter", environ, _PROBE.read_bytes())
    document = with_resources(report, python)
    return document | {"library": PYTHON, "traits": sorted(Profile("", document).traits)}


def with_resources(report: Object, source: str) -> Object:
    """Turn the calls that a probe found, each a method, a path and a model, into the table of resources."""
    resources: dict[str, dict[str, str]] = {}
    for method, path, model in report.pop("operations"):
        target = target_of(Request(method=method, path=path, headers=Headers()))
        key, verb = path.rstrip("/"), method.lower()
        if target:
            key, verb = resource_key(target), target.verb
        # A placeholder left in the key marks the calls for custom objects.
        if "{" not in key:
            resources.setdefault(key, {})[verb] = model
    if not resources:
        raise UserError(f"cannot read the client in {source}: its {report['package']} package has no generated calls")
    return report | {"resources": {key: dict(sorted(resources[key].items())) for key in sorted(resources)}}


def run_probe(
    command: list[str], source: str, expected: str, environ: Mapping[str, str] | None, script: bytes = b""
) -> Object:
    """Return the JSON on the last line that the command prints."""
    try:
        probe = subprocess.run(command, input=script, capture_output=True, env=environ, timeout=_PROBE_SECONDS)
    except OSError as error:
        raise UserError(f"cannot run {command[0]}: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise UserError(f"{command[0]} did not finish reading its client in {_PROBE_SECONDS} seconds") from error
    report = parse(_last_line(probe.stdout))
    if probe.returncode or not isinstance(report, dict) or "operations" not in report:
        cause = _last_line(probe.stderr) or f"it does not behave like {expected}"
        raise UserError(f"cannot read the client in {source}: {cause}")
    return report


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]
