"""Scripts that run on every kind of client: the oldest and newest release of each package, and Python 2.7."""

import json
import textwrap
from pathlib import Path

import pytest

from kubeshim.lab.processes import clean_environment, finish
from tests.support.commands import kubeshim
from tests.support.python2 import python_2

OLDEST_AND_NEWEST = ["8.0.0", "37.0.3", "asyncio-8.0.0", "asyncio-37.3.0", "aio-37.0.3"]
EVERY_CLIENT = ["python-2.7", *(pytest.param(name, marks=pytest.mark.slow) for name in OLDEST_AND_NEWEST)]
PACKAGES = {"": "kubernetes", "python": "kubernetes", "asyncio": "kubernetes_asyncio", "aio": "kubernetes.aio"}


class Script:
    """Runs source text behind `prelude.py`, which hides the differences between the clients."""

    def __init__(self, client, name):
        kind, _, release = name.rpartition("-")
        self.name, self.package = name, PACKAGES[kind]
        if kind == "python":
            self.python, self._preamble = python_2()
        else:
            self.python, self._preamble = client(release, self.package.removesuffix(".aio")).python, ""

    def command(self, source, **values):
        """Each of the values becomes a global variable of the script."""
        values = json.loads(json.dumps(values | {"PACKAGE": self.package}, default=str))
        prelude = Path(__file__).with_name("prelude.py").read_text()
        text = f"{self._preamble}globals().update({values!r})\n{prelude}{textwrap.dedent(source)}"
        return self.python, "-W", "ignore", "-c", text

    def run(self, source, env, flags=(), **values):
        """Run under `kubeshim run`. The result has `shown`, a list of what the script passed to `show`."""
        return _read(kubeshim("run", *flags, "--", *self.command(source, **values), env=env))

    def shown(self, source, env, **values):
        """Run with no kubeshim, or with the exports of one that is serving."""
        return _read(finish(self.command(source, **values), env=clean_environment(**env))).shown


def _read(result):
    assert result.returncode == 0, result.stderr
    result.shown = [json.loads(line) for line in result.stdout.splitlines()]
    return result


@pytest.fixture(scope="session")
def script_on(client):
    return lambda name: Script(client, name)


@pytest.fixture(params=EVERY_CLIENT)
def script(request, script_on):
    return script_on(request.param)


@pytest.fixture(scope="session")
def hooked(shim):
    """The variables that lead a script to the shared `serve`, and give it the hook."""
    return {name: shim.exports[name] for name in ("KUBECONFIG", "PYTHONPATH")}
