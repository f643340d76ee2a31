"""The speed targets. Each row is a function that yields the lines of the table."""

import itertools
import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import NamedTuple

from benchmarks import contenders
from benchmarks.measure import STRICT_CLIENT, drain, figure, getting, print_head, print_row, verdict
from benchmarks.objects import GATE, new_namespace, running_pod
from benchmarks.replay import replaying
from kubeshim.lab.api import MERGE, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, output_of, tethered
from kubeshim.lab.releases import client_python
from kubeshim.lab.waiting import free_port

DIRECT, KUBECTL, PLAIN, OURS = "direct", "kubectl proxy", "plain addon", "kubeshim"
FOUR = {
    DIRECT: contenders.direct,
    KUBECTL: contenders.kubectl_proxy,
    PLAIN: contenders.plain_addon,
    OURS: contenders.serve,
}
PODS = 3000
GET_INTERVAL = 0.01

SCRIPT = """
import sys, time
from kubernetes import client, config
config.load_kube_config(sys.argv[1])
api = client.CoreV1Api()
started = time.perf_counter()
assert len(api.list_namespaced_pod(sys.argv[2]).items) == int(sys.argv[3])
print((time.perf_counter() - started) * 1000)
"""


class Line(NamedTuple):
    work: str
    unit: str
    figures: dict
    against: str | None = None
    at_most: float | None = None
    at_least: float | None = None

    def print(self):
        """Bounds apply to kubeshim's figure or, given `against`, to its ratio to that contender's."""
        value, unit = self.figures[OURS], self.unit
        if self.against:
            value, unit = value / self.figures[self.against], f"of {self.against}"
        target, met = "", None
        if self.at_most is not None:
            target, met = f"at most {figure(self.at_most, unit)}", value <= self.at_most
        if self.at_least is not None:
            target, met = f"at least {figure(self.at_least, unit)}", value >= self.at_least
        cells = [figure(self.figures.get(name), self.unit) for name in FOUR]
        print_row(self.work, *cells, figure(value, unit) if self.against else "", target, verdict(met))
        return met


def print_titles():
    print_head("Work", *FOUR, "Ratio", "Target", "Met")


def clean_list(bench):
    yield from _list(bench, "nothing to repair", needs_repair=False, cpu=1 / 4, wall=None)


def repaired_list(bench):
    yield from _list(bench, "all repaired", needs_repair=True, cpu=1 / 3, wall=1.25)


def _list(bench, label, needs_repair, cpu, wall):
    count = bench.scaled(PODS)
    path = bench.pods(count, needs_repair)
    stored = bench.cluster.api.request("GET", path).body
    with bench.started(FOUR) as four:
        shown = four[OURS].api.request("GET", path)
        assert [_is_unrepaired(pod) for pod in shown.json["items"]] == [False] * count
        costs = bench.costs(four, getting(path))
    work = f"List of {count:,} pods ({len(stored) / 1e6:.1f} MB), {label}"
    yield Line(f"{work}: proxy CPU", "ms", _each(costs, "cpu"), PLAIN, cpu)
    yield Line(f"{work}: wall", "ms", _each(costs, "wall"), KUBECTL, wall)


def huge_list(bench):
    count = bench.scaled(PODS)
    with _replayed(bench) as server, bench.started(FOUR, server) as four:
        usual = bench.costs(four, getting(f"/api/v1/pods?count={count}"))
        huge = bench.costs(four, getting(f"/api/v1/pods?count={10 * count}"), rounds=min(bench.rounds, 3))
        peaks = {name: one.peak_megabytes() for name, one in four.items()}
    work = f"Replayed list of {10 * count:,} pods, all repaired"
    growth = {name: huge[name].cpu / usual[name].cpu for name in FOUR if name != DIRECT}
    yield Line(f"{work}: proxy CPU", "ms", _each(huge, "cpu"), PLAIN)
    yield Line(f"{work}: CPU against a tenth as many", "times", growth, at_most=12)
    yield Line(f"{work}: peak memory", "MB", peaks, at_most=150)


def small_get(bench):
    maps = at(new_namespace(bench.cluster.api), "configmaps")
    bench.cluster.api.create(maps, {"metadata": {"name": "shop"}, "data": {"mode": "fast"}})
    cases = [
        ("a ConfigMap", maps, 0.8),
        ("a pod", bench.pods(1, False), 0.8),
        ("a repaired pod", bench.pods(1, True), None),
    ]
    with bench.started(FOUR) as four:
        for label, path, bound in cases:
            costs = bench.costs(four, getting(f"{path}/shop"), repeat=bench.scaled(150))
            yield Line(f"Get of {label}, kept alive: proxy CPU", "ms", _each(costs, "cpu"), PLAIN, bound)
            yield Line(f"Get of {label}, kept alive: wall", "ms", _each(costs, "wall"), KUBECTL)


def watch_rate(bench):
    count = bench.scaled(5000)
    with _replayed(bench) as server, bench.started(FOUR, server) as four:
        events = four[OURS].api.request("GET", "/api/v1/pods?watch=true&count=20").body.splitlines()
        assert [_is_unrepaired(json.loads(event)["object"]) for event in events] == [False] * 20
        costs = bench.costs(four, getting(f"/api/v1/pods?watch=true&count={count}"), rounds=min(bench.rounds, 5))
    rates = {name: count * 1000 / max(cost) for name, cost in costs.items()}
    yield Line("Replayed watch, all repaired: events on one core", "a second", rates, at_least=5000)


def watch_delay(bench):
    """The time from sending a write, directly, to reading its event."""
    api, numbers = bench.cluster.api, itertools.count()
    with bench.started(FOUR) as four, closing(api.connect()) as writer, ExitStack() as stack:
        watches = {}
        for name, one in four.items():
            pods, since = _pod_to_watch(api)
            watches[name] = pods, stack.enter_context(one.api.stream(f"{pods}?{since}"))

        def sample(watch):
            pods, events = watch
            started = time.perf_counter()
            answer = api.send(writer, "PATCH", f"{pods}/shop", _turn(next(numbers)), MERGE)
            assert events.readline()
            delay = time.perf_counter() - started
            drain(answer)
            return delay * 1000

        samples = bench.interleaved(watches, sample, bench.scaled(300))
    delays = {name: statistics.median(values) for name, values in samples.items()}
    yield Line("Watch: from a write to its repaired event", "ms", delays)
    added = {name: max(0, delay - delays[DIRECT]) for name, delay in delays.items()}
    yield Line("Watch: median added delay", "ms", added, at_most=2)


def open_watches(bench):
    api, count, turns = bench.cluster.api, bench.scaled(1000), list(range(10))
    peaks, faulty = {}, {}
    with bench.started(FOUR) as four:
        for name, one in four.items():
            pods, since = _pod_to_watch(api)
            with ExitStack() as stack:
                watches = [stack.enter_context(one.api.stream(f"{pods}?{since}")) for _ in range(count)]
                for turn in turns:
                    api.patch(f"{pods}/shop", _turn(turn))
                seen = [[_turn_in(line) for line in itertools.islice(watch, len(turns))] for watch in watches]
                peaks[name], faulty[name] = one.peak_megabytes(), count - seen.count(turns)
    yield Line(f"{count:,} open watches: peak memory", "MB", peaks, at_most=300)
    whole = {name: count - faults for name, faults in faulty.items()}
    yield Line(f"{count:,} open watches: with every event, in order", "watches", whole, at_least=count)


def gets_during_list(bench):
    pods = bench.pods(bench.scaled(PODS), True)

    def sample(one):
        """Each get is timed from when it was due, so that a stall counts for all the gets that it holds up."""
        delays = []
        with closing(one.api.connect()) as lists, closing(one.api.connect()) as gets, ThreadPoolExecutor() as pool:
            for connection in lists, gets:
                getting(f"{pods}/shop")(one.api, connection)
            listing, due = (
                pool.submit(lambda: (getting(pods)(one.api, lists), time.perf_counter())),
                time.perf_counter(),
            )
            while not listing.done() or due < listing.result()[1]:
                time.sleep(max(0, due - time.perf_counter()))
                getting(f"{pods}/shop")(one.api, gets)
                delays.append((time.perf_counter() - due) * 1000)
                due += GET_INTERVAL
        return delays

    with bench.started(FOUR) as four:
        # One list has room for some 60 gets. A 99th percentile needs over a thousand, or one hiccup decides it.
        runs = bench.interleaved(four, sample, 3 * bench.rounds)
    samples = {name: sorted(itertools.chain(*each)) for name, each in runs.items()}
    p99 = {name: delays[int(len(delays) * 0.99)] for name, delays in samples.items()}
    yield Line("Gets while a large list is repaired: p99", "ms", p99, at_most=50)


def start_up(bench):
    cluster, port = bench.cluster, free_port()
    commands = {
        KUBECTL: contenders.kubectl_proxy_command(cluster.kubeconfig, port),
        PLAIN: contenders.mitmdump_command(cluster, port),
        OURS: [*KUBESHIM, "run", "--kubeconfig", cluster.kubeconfig, "--", "true"],
    }

    def sample(command):
        """The two servers are stopped as soon as they say that they listen."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        started = time.perf_counter()
        with tethered(command, env=clean_environment(PYTHONUNBUFFERED="1"), **pipes) as process:
            if any(str(port).encode() in line for line in process.stdout):
                process.terminate()
                process.wait()
            else:
                assert process.wait() == 0, command
            return (time.perf_counter() - started) * 1000

    samples = bench.interleaved(commands, sample, bench.rounds + 1)
    times = {name: statistics.median(values[1:]) for name, values in samples.items()}
    yield Line("Start and stop (mitmdump with no addon; `kubeshim run -- true`)", "ms", times, PLAIN, 1)


def real_script(bench):
    count = bench.scaled(PODS)
    namespace = bench.pods(count, False).split("/")[-2]

    def sample(one):
        kubeconfig = contenders.kubeconfig_for(bench.cluster, one.api)
        command = [client_python(STRICT_CLIENT), "-c", SCRIPT, kubeconfig, namespace, str(count)]
        return float(output_of("list the pods", command, env=clean_environment()))

    with bench.started(FOUR) as four:
        samples = bench.interleaved(four, sample, (bench.rounds + 1) // 2)
    times = {name: statistics.median(values) for name, values in samples.items()}
    yield Line(f"Client {STRICT_CLIENT} lists {count:,} pods", "ms", times, DIRECT, 1.03)


def _replayed(bench):
    return replaying(bench.cluster, bench.cluster.api.get(f"{bench.pods(1, True)}/shop"))


def _pod_to_watch(api):
    namespace = new_namespace(api)
    version = running_pod(api, namespace, "shop", needs_repair=True)["metadata"]["resourceVersion"]
    return at(namespace, "pods"), f"watch=true&resourceVersion={version}"


def _turn(number):
    return {"metadata": {"labels": {"turn": str(number)}}}


def _turn_in(event):
    return int(json.loads(event)["object"]["metadata"]["labels"]["turn"])


def _is_unrepaired(pod):
    return any(condition["type"] == GATE for condition in pod["status"]["conditions"])


def _each(costs, field):
    return {name: getattr(cost, field) for name, cost in costs.items()}


ROWS = [
    clean_list,
    repaired_list,
    huge_list,
    small_get,
    watch_rate,
    watch_delay,
    open_watches,
    gets_during_list,
    start_up,
    real_script,
]
