"""`kubeshim run` as a process: streams, signals, exit status, files and mistakes."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from kubeshim import __version__
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.waiting import free_port
from tests.support import tools
from tests.support.commands import OLD, entry_of, kubeshim, output, python, run, script, write_kubeconfig

pytestmark = pytest.mark.programs

# Prints the name of each signal that it gets. The wake-up pipe has a byte for each, where handlers would merge two.
COUNTER = python("""
    import os, signal
    wakeups, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR2:
        signal.signal(number, lambda *_: None)
    print("ready", flush=True)
    while True:
        print(signal.Signals(os.read(wakeups, 1)[0]).name, flush=True)
""")


@pytest.fixture
def plain_kubeconfig(tmp_path):
    """Without a current context, no cluster has to be up."""
    return write_kubeconfig(tmp_path / "plain", {"a": {"server": "https://127.0.0.1:1"}}, {}, current="")


@contextmanager
def started(cluster, command, tmp_path, **options):
    words = [*KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--", *command]
    with tethered(words, stdout=subprocess.PIPE, env=clean_environment(TMPDIR=str(tmp_path)), **options) as process:
        yield process


def test_streams_arguments_and_status_pass_through_and_files_are_private(cluster, tmp_path):
    command = python("""
        import json, os, sys
        sys.stdout.buffer.write(sys.stdin.buffer.read())
        path = os.environ["KUBECONFIG"]
        modes = [os.stat(each).st_mode & 0o777 for each in (os.path.dirname(path), path)]
        proxies = [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy")]
        os.write(int(sys.argv[1]), json.dumps([sys.argv[2:], path, modes, proxies]).encode())
        print("own line", file=sys.stderr)
        sys.exit(42)
    """)
    with (tmp_path / "extra").open("w+") as extra:
        words = [*KUBESHIM, "run", "--", *command, str(extra.fileno()), "--verbose", "--", "a b"]
        environment = clean_environment(KUBECONFIG=str(cluster.kubeconfig))
        options = {"env": environment, "pass_fds": [extra.fileno()], "capture_output": True}
        result = subprocess.run(words, input=b"\xff\r\nbytes", **options)
    arguments, path, modes, proxies = json.loads((tmp_path / "extra").read_text())

    assert (result.returncode, result.stdout) == (42, b"\xff\r\nbytes")
    assert (arguments, modes, proxies) == (["--verbose", "--", "a b"], [0o700, 0o600], [])
    own, summary = result.stderr.decode().splitlines()
    assert own == "own line"
    assert summary.startswith("kubeshim: no request came through")
    assert not os.path.exists(os.path.dirname(path))


@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN], ids=["foreground", "background"])
def test_each_signal_arrives_once_and_a_fatal_one_ends_kubeshim_too(cluster, tmp_path, inherited):
    keyboard, terminal = pty.openpty()

    def take_the_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, inherited)

    with started(cluster, COUNTER, tmp_path, stdin=terminal, preexec_fn=take_the_terminal) as process:
        assert process.stdout.readline() == b"ready\n"
        for name, send in [
            ("SIGINT", lambda: os.write(keyboard, b"\x03")),
            ("SIGINT", lambda: process.send_signal(signal.SIGINT)),
            ("SIGINT", lambda: os.killpg(process.pid, signal.SIGINT)),
            ("SIGHUP", lambda: process.send_signal(signal.SIGHUP)),
            ("SIGQUIT", lambda: process.send_signal(signal.SIGQUIT)),
        ]:
            send()
            assert process.stdout.readline().decode().strip() == name
            # A second copy would come before this one or, at the latest, in place of the next.
            process.send_signal(signal.SIGUSR2)
            assert process.stdout.readline() == b"SIGUSR2\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    os.close(keyboard)
    os.close(terminal)
    assert not list(tmp_path.iterdir())


def test_the_summary_counts_repairs_and_no_cache_is_left(cluster, client, widget, tmp_path):
    source = script("""
        import glob, kubernetes.dynamic
        config.load_kube_config()
        patch(sys.argv[1], "a")
        patch(sys.argv[1], "b")
        kubernetes.dynamic.DynamicClient(client.ApiClient())
        assert glob.glob(os.environ["TMPDIR"] + "/osrcp-*")
    """)
    result = run(cluster.kubeconfig, client(OLD).python, "-c", source, widget.namespace, env={"TMPDIR": str(tmp_path)})
    assert not list(tmp_path.iterdir())
    assert widget.keys == {"a", "b"}
    assert result.stdout == ""
    line, *of_the_hook = result.stderr.splitlines()
    assert all(": applied by the import hook - " in each for each in of_the_hook)
    assert line.startswith("kubeshim: patch-type: 2 requests repaired")


def test_variables_set_options(cluster, client, widget):
    source = script("""
        config.load_kube_config()
        try:
            patch(sys.argv[1], "a")
        except client.ApiException as error:
            print(error.status)
    """)
    env = {
        "KUBESHIM_KUBECONFIG": str(cluster.kubeconfig),
        "KUBESHIM_DISABLE": "dry-run,patch-type",
        "KUBESHIM_QUIET": "1",
    }
    result = run(None, client(OLD).python, "-c", source, widget.namespace, env=env)
    assert (result.stdout, result.stderr, widget.keys) == ("400\n", "", set())


def test_the_status_is_kept_under_a_parent_that_ignores_its_children(cluster):
    ignoring = python(
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.execv(sys.argv[1], sys.argv[1:])"
    )
    words = [*ignoring, *KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--", "sh", "-c", "exit 3"]
    assert subprocess.run(words, env=clean_environment()).returncode == 3


@pytest.mark.parametrize("redirect", ["2>/dev/full", "2>&-", "2</dev/null", ">&- 2>&- <&-"])
@pytest.mark.parametrize(("command", "status"), [("sh -c 'exit 3'", 3), ("no-such-program", 127)])
def test_the_status_is_kept_whatever_becomes_of_standard_error(plain_kubeconfig, redirect, command, status):
    words = ["sh", "-c", f'exec "$@" run -- {command} {redirect}', "sh", *KUBESHIM]
    result = subprocess.run(words, env=clean_environment(KUBECONFIG=str(plain_kubeconfig)), stdout=subprocess.PIPE)
    assert (result.returncode, result.stdout) == (status, b"")


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LANG": "xx_XX.UTF-8", "LC_CTYPE": ""}])
def test_the_command_and_its_plugins_get_the_variables_that_kubeshim_got(plain_kubeconfig, locale):
    given = {"PATH": os.environ["PATH"], "KUBECONFIG": str(plain_kubeconfig), "ODD": "a=\udcff\n"} | locale

    def variables(*command):
        printed = subprocess.run([*KUBESHIM, "run", "--", *command], env=given, capture_output=True, check=True).stdout
        return dict(entry.split("=", 1) for entry in os.fsdecode(printed).split("\0")[:-1])

    seen = variables("env", "-0")
    assert seen == given | {name: seen[name] for name in ("KUBECONFIG", "PYTHONPATH", "KUBECACHEDIR")}
    as_plugin = 'exec env -u PWD -u _ -u SHLVL "$0" -I -S "${KUBECONFIG%/*}/plugin.py" "$1" -0'
    assert variables("sh", "-c", as_plugin, sys.executable, '["env", ".", ""]') == given


def test_the_folder_of_a_killed_run_is_removed_by_the_next_and_that_of_a_live_run_is_not(plain_kubeconfig, tmp_path):
    (tmp_path / "tmp").mkdir()
    env = {"TMPDIR": str(tmp_path / "tmp")}
    own = SimpleNamespace(kubeconfig=plain_kubeconfig)
    with started(own, ["sh", "-c", "echo; exec cat"], tmp_path / "tmp", stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        run(plain_kubeconfig, "true", env=env)
        assert len(list(tmp_path.glob("tmp/*/kubeconfig"))) == 1
        process.kill()
        process.wait()
        run(plain_kubeconfig, "true", env=env)
    assert not list(tmp_path.glob("tmp/*"))


def test_a_script_without_an_interpreter_line_runs_as_in_a_shell(cluster, tmp_path):
    (tmp_path / "old").write_text('echo "$1"')
    (tmp_path / "old").chmod(0o700)
    assert run(cluster.kubeconfig, tmp_path / "old", "a b").stdout == "a b\n"


@pytest.mark.parametrize(("context", "cause"), [("down", "refused"), ("untrusted", "certificate")])
def test_the_command_starts_without_its_cluster_and_learns_the_cause_when_it_calls(cluster, tmp_path, context, cause):
    down = entry_of(cluster, server=f"https://127.0.0.1:{free_port()}")
    clusters = {"down": down, "untrusted": {"server": cluster.url}}
    path = write_kubeconfig(tmp_path / "config", clusters, {context: {"token": "any"}}, current=context)
    result = kubeshim("run", "--kubeconfig", path, "--", tools.kubectl(), "get", "--raw=/version")
    [from_kubectl] = [line for line in result.stderr.splitlines() if line.startswith("Error from server")]
    assert (result.returncode, cause in from_kubectl) == (1, True)


@pytest.mark.programs
def test_the_command_starts_before_mitmproxy_is_imported(plain_kubeconfig):
    source = """
        import sys
        from kubeshim.cli import main
        sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("mitmproxy" in sys.modules))
        sys.argv[1:] = "run", "--", "true"
        main()
    """
    env = clean_environment(KUBECONFIG=str(plain_kubeconfig), HTTP_PROXY="http://127.0.0.1:1")
    assert set(output(python(source), env=env).split()) == {"False"}


def test_version():
    assert kubeshim("run", "--version").stdout == f"kubeshim {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--kubeconfig", "absent", "--", "touch", "ran"], 2, "absent: No such file"),
        (["--kubeconfig", "broken", "--", "touch", "ran"], 2, "broken:2: not valid YAML"),
        (["--context", "typo", "--", "touch", "ran"], 2, "no context 'typo' (it has 'up', 'down', 'untrusted')"),
        (["--disable", "patch-typo", "--", "touch", "ran"], 2, "patch-type"),
        (["--"], 2, "no command"),
        (["--", "no-such-program"], 127, "'no-such-program': command not found"),
        (["--", "./broken"], 126, "Permission denied"),
    ],
)
def test_a_mistake_gets_one_line(cluster, tmp_path, arguments, status, cause):
    down = entry_of(cluster, server=f"https://127.0.0.1:{free_port()}")
    clusters = {"up": entry_of(cluster), "down": down, "untrusted": {"server": cluster.url}}
    env = {"KUBECONFIG": str(write_kubeconfig(tmp_path / "config", clusters, {})), "TMPDIR": str(tmp_path)}
    (tmp_path / "broken").write_text("a: 1\nb: c: d\n")
    result = kubeshim("run", *arguments, env=env, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert line.startswith("kubeshim: ")
    assert cause in line
    assert {file.name for file in tmp_path.iterdir()} == {"config", "broken"}
