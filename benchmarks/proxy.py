"""What the proxy itself costs, beside the alternatives. Each row is a function that yields lines of the table."""

import itertools
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from benchmarks import contenders
from benchmarks.comparison import DIRECT, FOUR, KUBECTL, OURS, PLAIN, Line, each, only, print_titles
from benchmarks.measure import JAVA_CLIENT, drain, getting
from benchmarks.objects import GATE, GATES, new_namespace, pod_spec, running_pod
from benchmarks.replay import replaying
from kubeshim.lab.api import MERGE, at

__all__ = ["ROWS", "print_titles"]

PODS = 3000
GET_INTERVAL = 0.01
# With a time-out, kubeshim does not resume a watch that the server has ended.
REPLAYED_WATCH = "/api/v1/pods?watch=true&resourceVersion=1&timeoutSeconds=1"


def clean_list(bench):
    yield from _list(bench, "nothing to repair", needs_repair=False, cpu=1 / 7, wall=None)


def repaired_list(bench):
    yield from _list(bench, "all repaired", needs_repair=True, cpu=1 / 6, wall=1.25)


def _list(bench, label, needs_repair, cpu, wall):
    count = bench.scaled(PODS)
    path = bench.pods(count, needs_repair)
    stored = bench.cluster.api.request("GET", path).body
    with bench.started(FOUR) as four:
        shown = four[OURS].api.request("GET", path)
        assert [_is_unrepaired(pod) for pod in shown.json["items"]] == [False] * count
        costs = bench.costs(four, getting(path), warm_up=getting(f"{path}?limit=100"))
    work = f"List of {count:,} pods ({len(stored) / 1e6:.1f} MB), {label}"
    yield Line(f"{work}: CPU", "ms", each(costs, "cpu"), PLAIN, cpu)
    yield Line("Wall time", "ms", each(costs, "wall"), KUBECTL, wall)


def java_list(bench):
    count, java = bench.scaled(PODS), {"User-Agent": JAVA_CLIENT}
    with _replayed(bench) as server, bench.started(only(PLAIN, OURS), server) as running:
        assert b'"observedGeneration"' in server.request("GET", _pods(3)).body
        assert b'"observedGeneration"' not in running[OURS].api.request("GET", _pods(3), headers=java).body
        work, warm_up = getting(_pods(count), java), getting(_pods(100), java)
        costs = bench.costs(running, work, rounds=bench.few_rounds, warm_up=warm_up)
    work = f"{count:,} pods, each with a field that a Java client rejects: CPU"
    yield Line(work, "ms", each(costs, "cpu"), PLAIN, 1 / 3)


def pod_shapes(bench):
    api, count = bench.cluster.api, bench.scaled(PODS)
    body = {"metadata": {"name": "shop"}, "spec": {**pod_spec(100), "readinessGates": GATES}}
    pending = api.create(at(new_namespace(api), "pods"), body)
    bare = {**pending, "metadata": {"name": "shop"}, "status": {}}
    small = {**bare, "spec": {"containers": [{"name": "web", "image": "web:1"}], "readinessGates": GATES}}
    shapes = [
        ("of 100 variables each, not yet running", pending, 1 / 4),
        ("of little else than those variables", bare, 1 / 4),
        ("of little else than the readiness gate", small, 1 / 4),
    ]
    for label, pod, bound in shapes:
        with replaying(bench.cluster, pod) as server, bench.started(only(PLAIN, OURS), server) as running:
            assert GATES not in [item["spec"]["readinessGates"] for item in running[OURS].api.get(_pods(3))["items"]]
            costs = bench.costs(running, getting(_pods(count)), warm_up=getting(_pods(100)))
        yield Line(f"{count:,} pods {label}, all repaired: CPU", "ms", each(costs, "cpu"), PLAIN, bound)


def huge_list(bench):
    count = bench.scaled(PODS)
    with _replayed(bench) as server, bench.started(only(KUBECTL, PLAIN, OURS), server) as running:
        usual = bench.costs({OURS: running[OURS]}, getting(_pods(count)))
        huge = bench.costs(running, getting(_pods(10 * count)), rounds=1, warm_up=getting(_pods(100)))
        peaks = {name: one.peak_megabytes() for name, one in running.items()}
    yield Line(f"List of {10 * count:,} pods, all repaired: CPU", "ms", each(huge, "cpu"), PLAIN)
    yield Line("CPU against a tenth as many", "times", {OURS: huge[OURS].cpu / usual[OURS].cpu}, at_most=12)
    yield Line("Peak memory", "MB", peaks, at_most=150)


def small_get(bench):
    maps = at(new_namespace(bench.cluster.api), "configmaps")
    bench.cluster.api.create(maps, {"metadata": {"name": "shop"}, "data": {"mode": "fast"}})
    cases = [
        ("a ConfigMap", maps, 1 / 2.5),
        ("a pod", bench.pods(1, False), 1 / 2.5),
        ("a repaired pod", bench.pods(1, True), 1 / 2),
    ]
    with bench.started({**FOUR, "stock": contenders.stock_addon}) as running:
        for label, path, bound in cases:
            costs = bench.costs(running, getting(f"{path}/shop"), repeat=bench.scaled(100), rounds=bench.many_rounds)
            cpu = each(costs, "cpu")
            yield Line(f"Get of {label}, on a kept-alive connection: CPU", "ms", cpu, PLAIN, bound)
            yield Line("CPU with kubeshim in stock mitmdump", "ms", {PLAIN: cpu[PLAIN], OURS: cpu["stock"]}, PLAIN, 1)
            yield Line("Wall time", "ms", each(costs, "wall"), KUBECTL)


def watch_rate(bench):
    count = bench.scaled(5000)
    with _replayed(bench) as server, bench.started(FOUR, server) as four:
        events = four[OURS].api.request("GET", f"{REPLAYED_WATCH}&count=20").body.splitlines()
        assert [_is_unrepaired(json.loads(event)["object"]) for event in events] == [False] * 20
        costs = bench.costs(four, getting(f"{REPLAYED_WATCH}&count={count}"), rounds=bench.few_rounds)
    rates = {name: count * 1000 / max(cost) for name, cost in costs.items()}
    yield Line("Watch events on one core, all repaired", "a second", rates, at_least=25_000)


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
    yield Line("From a write to its repaired event", "ms", delays)
    added = {name: max(0, delay - delays[DIRECT]) for name, delay in delays.items()}
    yield Line("Median added delay", "ms", added, at_most=2)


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
    yield Line("With every event, in order", "watches", whole, at_least=count)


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
        # One list has room for some 60 gets. A 99th percentile needs hundreds, or one hiccup decides it.
        runs = bench.interleaved(four, sample, 2 * bench.rounds)
    samples = {name: sorted(itertools.chain(*lists)) for name, lists in runs.items()}
    p99 = {name: delays[int(len(delays) * 0.99)] for name, delays in samples.items()}
    yield Line("Gets while a large list is repaired: p99", "ms", p99, at_most=50)


def _pods(count):
    return f"/api/v1/pods?count={count}"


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


ROWS = [
    clean_list,
    repaired_list,
    pod_shapes,
    java_list,
    huge_list,
    small_get,
    watch_rate,
    watch_delay,
    open_watches,
    gets_during_list,
]
