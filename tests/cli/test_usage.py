import pytest

from kubeshim.cli import COMMANDS
from tests.support.commands import kubeshim

pytestmark = pytest.mark.programs


def test_without_a_command_it_lists_the_commands():
    result = kubeshim()
    assert (result.returncode, result.stdout) == (2, "")
    assert all(f"\n    {name} " in result.stderr for name in COMMANDS)


def test_the_doctor_says_that_a_program_is_missing(tmp_path):
    result = kubeshim("doctor", "--program", "absent", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (2, "kubeshim: cannot read absent: No such file or directory\n")
