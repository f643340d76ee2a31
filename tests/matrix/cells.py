"""One client release against one server: every call, directly and through kubeshim."""

import json
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from kubeshim.api.http import PROTOBUF
from kubeshim.clients.java_releases import must_be_named, senders_of
from kubeshim.clients.shipped import shipped_profile
from kubeshim.lab.api import Api
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import clean_environment, tethered
from kubeshim.lab.releases import client_python
from tests.matrix.stock import LABEL, Stock
from tests.support import go, java
from tests.support.node import node_project
from tests.support.served import serving
from tests.support.tools import node

SERVERS = ("1.23", "1.34")
CHANGED = "changed "
NOT_READ = "not read"


@dataclass(frozen=True)
class Cell:
    """`direct` and `shimmed` are empty for a call that worked, and otherwise say what went wrong."""

    api_version: str
    kind: str
    translated: bool
    verb: str
    case: str
    direct: str
    shimmed: str
    library: str = ""

    @property
    def title(self):
        return f"{self.api_version} {self.kind} {self.verb} {self.case}".strip()


@dataclass
class Bench:
    version: str
    stock: Stock
    kubeconfig: Path
    direct: Api
    shimmed: Api
    # A replace can damage the stock for a moment, so releases take turns.
    turn: threading.Lock


@contextmanager
def bench(version):
    """A cluster of its own, since the stock holds cluster-wide objects that other tests would trip over."""
    with ExitStack() as stack:
        cluster = stack.enter_context(ControlPlane(version))
        stock = stack.enter_context(closing(Stock(cluster)))
        shim = stack.enter_context(serving(cluster.kubeconfig, cluster.folder))
        yield Bench(version, stock, cluster.kubeconfig, cluster.api, shim, threading.Lock())


class Worker:
    def __init__(self, process, profile):
        self.profile = profile
        self._process = process

    def attempt(self, *job):
        self._process.stdin.write(json.dumps(job).encode() + b"\n")
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())

    def require(self, *job):
        outcome = self.attempt(*job)
        assert "error" not in outcome, outcome["error"]
        return outcome["result"]

    def connect(self, api):
        self.require("connect", api.url, str(api.ca), api.token)

    def fault(self, expected, *job):
        outcome = self.attempt(*job)
        if "error" in outcome:
            return outcome["error"]
        return "" if sorted(outcome["result"]) == sorted(expected) else f"wrong answer: {outcome['result']}"


@contextmanager
def worker(release, content_type=PROTOBUF):
    """Only client-go takes `content_type`."""
    profile = shipped_profile(release)
    package, version = profile.package, release.removeprefix(f"{profile.package}-")
    here, folder = Path(__file__).parent, None
    if package == "client-go":
        command = [go.program("worker"), content_type]
    elif package == "client-node":
        command = [node(), "--no-warnings", "--input-type=module", "-e", (here / "worker.mjs").read_text()]
        folder = node_project(version)
    elif package in java.ARTIFACTS:
        command = java.worker_command(release)
    else:
        command = [client_python(version, package), "-I", here / "worker.py", package]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tethered(command, cwd=folder, env=clean_environment(), **pipes) as child:
        yield Worker(child, profile)


def measure(client, bench):
    """Return the cells of one release on one server. One that its User-Agent does not tell is named with --profile."""
    if client.profile.user_agent and not _must_be_named(client.profile):
        return _measure(client, bench, bench.shimmed)
    flags = ["--profile", client.profile.name]
    with TemporaryDirectory() as folder, serving(bench.kubeconfig, Path(folder), flags) as shim:
        return _measure(client, bench, shim)


def _must_be_named(profile):
    return profile.package in java.ARTIFACTS and must_be_named(profile, senders_of(profile.user_agent, profile.library))


def _measure(client, bench, shim):
    client.connect(shim)
    verbs = {resource: client.require("verbs", asdict(resource)) for resource in bench.stock.resources}
    resources = [resource for resource in verbs if verbs[resource]]
    with bench.turn:
        shimmed = {r: _calls(client, bench.stock, r, verbs[r], audited=True) for r in resources}
        client.connect(bench.direct)
        direct = {
            r: _calls(client, bench.stock, r, verbs[r], audited=False, listed=_readable(shimmed[r])) for r in resources
        }
    library = client.profile.library
    return [
        Cell(resource.api_version, resource.kind, resource.translated, *call, direct[resource][call], fault, library)
        for resource in resources
        for call, fault in shimmed[resource].items()
    ]


def _calls(client, stock, resource, verbs, audited, listed=None):
    """Return what went wrong with each (verb, case). If `audited`, an answer that shows no change is not trusted."""
    address, items, faults = asdict(resource), stock.items[resource.kind], {}
    for item in items:
        unread = faults["get", item.case] = client.fault([item.name], "get", address, item.name)
        for verb in (verb for verb in verbs if verb.startswith("replace")):
            if unread:
                faults[verb, item.case] = NOT_READ
                continue
            fault = client.fault([item.stored["metadata"]["resourceVersion"]], "replace", address, item.name, verb)
            if (fault or audited) and (changes := stock.undo(item)):
                fault = CHANGED + ", ".join(changes)
                unread = client.fault([item.name], "get", address, item.name)
            faults[verb, item.case] = fault
    # One object that cannot be read fails a whole list, which would hide how the others fare.
    chosen = [item for item in items if item.case in (listed or _readable(faults))]
    selector = f"{LABEL} in ({','.join(item.case for item in chosen)})"
    names = [item.name for item in chosen]
    faults["list", ""] = client.fault(names, "list", address, selector)
    faults["watch", ""] = client.fault(names, "watch", address, selector, len(names))
    return faults


def _readable(faults):
    gets = {case: fault for (verb, case), fault in faults.items() if verb == "get"}
    return [case for case, fault in gets.items() if not fault] or list(gets)
