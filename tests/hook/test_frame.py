"""What holds for every job of the hook."""

import sys
from pathlib import Path

import pytest

from kubeshim import hook
from kubeshim.catalog import REPAIRS
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish
from tests.support.commands import output, run, write_kubeconfig
from tests.support.python2 import python_2

NO_KUBECONFIG = {"HOME": "/nonexistent"}
SOURCE = Path(hook.__file__).parent


def test_each_job_has_a_record():
    jobs = {file.stem.replace("_", "-") for file in SOURCE.glob("jobs/[a-z]*.py")}
    assert "own-server" in jobs
    assert jobs <= REPAIRS.keys()


@pytest.mark.programs
def test_python_2_can_read_all_but_the_asynchronous_modules():
    check = "import sys\nfor name in sys.argv[1:]: compile(open(name).read(), name, 'exec')"
    files = [file for file in SOURCE.rglob("*.py") if "asynchronous" not in file.stem]
    result = finish([python_2()[0], "-c", check, *files])
    assert (result.returncode, result.stderr) == (0, "")


def test_no_job_steps_aside_from_a_released_client(script, cluster):
    source = """
        for part in ".stream", ".dynamic":
            outcome(importlib.import_module, PACKAGE + part)
        show(whoami(connect(loaded())))
    """
    result = script.run(source, {"KUBECONFIG": str(cluster.kubeconfig)})
    assert result.shown == ["admin"]
    assert "stepped aside" not in result.stderr


@pytest.mark.programs
def test_a_job_steps_aside_from_a_client_that_it_does_not_understand_and_says_so(tmp_path):
    modules = ["client.rest", "config.kube_config", "watch.watch"]
    for module in modules:
        file = tmp_path.joinpath("kubernetes", *module.split(".")).with_suffix(".py")
        file.parent.mkdir(parents=True)
        file.write_text(f"print({module!r})")
    source = "\n".join(f"import kubernetes.{module}" for module in modules)
    result = run(None, sys.executable, "-c", source, env=NO_KUBECONFIG, cwd=tmp_path)
    assert result.stdout.split() == modules
    assert "own-server: stepped aside in kubernetes.client.rest, which it does not understand" in result.stderr


@pytest.mark.programs
def test_a_program_without_a_client_gets_only_the_finder():
    source = "import sys; print([name for name in sys.modules if 'kubeshim_hook' in name], 'hook' in str(sys.path))"
    assert run(None, sys.executable, "-c", source, env=NO_KUBECONFIG).stdout == "['_kubeshim_hook'] False\n"


@pytest.mark.programs
def test_a_folder_too_long_for_a_socket_adds_nothing_to_the_output(tmp_path):
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    kubeconfig = write_kubeconfig(tmp_path / "config", {"unused": {"server": "https://127.0.0.1:1"}}, {})
    usual, long = (run(kubeconfig, "true", env={"TMPDIR": str(each)}).stderr for each in ("/tmp", folder))
    assert long == usual


def test_one_run_inside_another(script_on, cluster):
    command = script_on("12.0.1").command("api = connect(loaded()); show(whoami(api), old_version(api))")
    result = run(cluster.kubeconfig, *KUBESHIM, "run", "--", *command)
    assert result.stdout.split() == ['"admin"', '"repaired"']


@pytest.mark.parametrize(("own", "rest"), [({}, "/dev/null"), ({"PYTHONPATH": "/a b:/c"}, "/a b:/c")])
def test_the_exports_of_serve_keep_the_shells_own_path(shim, own, rest):
    echo = '. "$0"; printf %s "$PYTHONPATH"'
    path = output(["sh", "-c", echo, shim.log_path.with_name("env")], env=clean_environment(**own))
    assert path == f"{shim.kubeconfig.parent}/hook:{rest}"
