"""Real apiservers, client releases and kubeshim processes, shared by all the tests."""

import compileall
import functools
import gc
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from kubeshim.lab import programs
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import clean_environment
from tests.support import tools
from tests.support.audit import Audit
from tests.support.clients import Client
from tests.support.commands import Widget
from tests.support.kubelet import running_kubelet
from tests.support.served import serving

settings.register_profile("repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("repeatable")

# A background job or nohup ignores these, and children would inherit that. They do not inherit a handler.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_sessionstart(session):
    # With PYTHONDONTWRITEBYTECODE set, each run would compile the tests again, and each kubeshim process the package.
    sys.dont_write_bytecode = False
    compileall.compile_dir(session.config.rootpath / "kubeshim", quiet=1)
    # At its default pace, the garbage collector takes a tenth of a quick run.
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def until_the_end():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    return Audit(tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="session")
def cluster_of(until_the_end, audit):
    """`cluster_of("1.24")` starts that version on first use."""

    @functools.cache
    def start(version):
        return until_the_end.enter_context(ControlPlane(version, audit.flags if version == programs.CURRENT else ()))

    return start


@pytest.fixture(scope="session")
def cluster(cluster_of):
    return cluster_of(programs.CURRENT)


@pytest.fixture(scope="session")
def direct(cluster):
    return cluster.api


@pytest.fixture(scope="session")
def kubelet(cluster, until_the_end):
    """`kubelet.pod(ns, "name", log=[b"chunk"])` makes a pod that has logs, exec, attach and port-forward."""
    return until_the_end.enter_context(running_kubelet(cluster))


@pytest.fixture
def ns(direct):
    name = f"t-{secrets.token_hex(4)}"
    direct.create("/api/v1/namespaces", {"metadata": {"name": name}})
    return name


@pytest.fixture(scope="session")
def shim(cluster, until_the_end, tmp_path_factory):
    """`kubeshim serve` with its defaults, in front of `cluster`."""
    return until_the_end.enter_context(serving(cluster.kubeconfig, tmp_path_factory.mktemp("shim")))


def _serve(request, tmp_path_factory):
    with ExitStack() as stack:

        def start(*flags, kubeconfig=None, env=None, folder=None):
            kubeconfig = kubeconfig or request.getfixturevalue("cluster").kubeconfig
            return stack.enter_context(serving(kubeconfig, folder or tmp_path_factory.mktemp("serve"), flags, env))

        yield start


serve = pytest.fixture(_serve, name="serve")
serve_for_module = pytest.fixture(_serve, name="serve_for_module", scope="module")


@pytest.fixture(scope="session")
def client(until_the_end, tmp_path_factory):
    """`client("23.3.0")`, or `client("24.2.0", package="kubernetes_asyncio")`."""

    @functools.cache
    def start(release, package):
        started = Client(release, package, tmp_path_factory.mktemp("client"))
        until_the_end.callback(started.close)
        return started

    return lambda release, package="kubernetes": start(release, package)


@pytest.fixture(scope="session")
def kubectl(tmp_path_factory):
    """`kubectl(shim, "get", "pods")` returns the CompletedProcess, with text output."""
    environment = clean_environment(HOME=str(tmp_path_factory.mktemp("kubectl")))

    def run(via, *arguments, version=programs.CURRENT, input=None, check=True):
        command = [tools.kubectl(version), "--kubeconfig", getattr(via, "kubeconfig", via), *arguments]
        result = subprocess.run(command, input=input or "", capture_output=True, text=True, env=environment)
        assert not (check and result.returncode), result.stderr
        return result

    return run


@pytest.fixture
def widget(direct, ns):
    return Widget(direct, ns)
