import subprocess
import sys

import pytest

from kubeshim.cli import COMMANDS
from tests.support.commands import kubeshim

pytestmark = pytest.mark.programs


def test_without_a_command_it_lists_the_commands():
    result = kubeshim()
    assert (result.returncode, result.stdout) == (2, "")
    assert all(f"\n    {name} " in result.stderr for name in COMMANDS)


@pytest.mark.parametrize("command", ["run", "serve"])
def test_a_listener_can_open_before_the_slow_libraries_are_loaded(command):
    code = f"import sys, kubeshim.cli.{command}, kubeshim.launch.{command}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "kubeshim.proxy.server" in loaded
    assert not loaded & {"aiohttp", "jsonschema", "mitmproxy", "prometheus_client", "python_socks"}


def test_the_doctor_says_that_a_program_is_missing(tmp_path):
    result = kubeshim("doctor", "--program", "absent", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (2, "kubeshim: cannot read absent: No such file or directory\n")
