"""The other features, each on a small input and on one ten times the size."""

import itertools
import json
import resource
import time
from contextlib import closing
from functools import partial
from typing import NamedTuple

import yaml

from benchmarks import contenders
from benchmarks.measure import Cost, drain, figure, getting, medians, print_head, print_row, verdict
from benchmarks.objects import GATES, deployment, multiply, new_namespace, widget
from kubeshim.lab.api import MERGE, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish, output_of
from kubeshim.lab.releases import client_python

WAYS = {"run": contenders.run, "serve": contenders.serve, "addon": contenders.stock_addon}
COMMAND = "command"
COLUMNS = [*WAYS, COMMAND]
# Noise and memory effects allow this much beyond proportion.
SLACK = 1.2

AS_THE_CLIENT_WRITES_IT = """
import json, sys
from kubernetes import client, config
config.load_kube_config()
body = client.AppsV1Api().read_namespaced_deployment("shop", sys.argv[1])
body.metadata.managed_fields = None
print(json.dumps(client.ApiClient().sanitize_for_serialization(body)))
"""


class Line(NamedTuple):
    """`costs` holds each way's cost for the small size, and for the large."""

    work: str
    costs: dict

    def print(self, row):
        (few, small), (many, large) = self.costs.items()
        growth = max(large[way].cpu / small[way].cpu for way in small)
        met = growth <= many / few * SLACK
        print_row(row, self.work.format(few), *_cells(small), "", "")
        print_row("", self.work.format(many), *_cells(large), figure(growth, "times"), verdict(met))
        return met


def _cells(costs):
    return [" / ".join(figure(ms, "ms") for ms in costs[way]) if way in costs else "-" for way in COLUMNS]


def print_titles():
    print_head("Row", "Work (wall / CPU)", *COLUMNS, "CPU growth", "At most linear")


def write_back(bench):
    api, turns, paths = bench.cluster.api, itertools.count(), []

    def prepare(release, variables):
        namespace = new_namespace(api)
        api.create(at(namespace, "deployments", "apps/v1"), deployment("shop", variables))
        paths.append(path := at(namespace, "deployments/shop", "apps/v1"))
        command = [*KUBESHIM, "run", "--", client_python(release), "-c", AS_THE_CLIENT_WRITES_IT, namespace]
        environment = clean_environment(KUBECONFIG=str(bench.cluster.kubeconfig))
        body = json.loads(output_of("read the Deployment", command, env=environment))

        def work(via, connection):
            via = via.as_client(release)
            read = json.load(via.send(connection, "GET", path))
            body["metadata"]["resourceVersion"] = read["metadata"]["resourceVersion"]
            body["spec"]["replicas"] = next(turns)
            drain(via.send(connection, "PUT", path, body))

        return work

    for release in "23.3.0", "11.0.0":
        work = f"Read and replace of a Deployment with {{:,}} variables, as client {release}"
        yield _through_each_way(bench, work, 100, partial(prepare, release), repeat=2)
    for pod in (api.get(path)["spec"]["template"]["spec"] for path in paths):
        assert pod["readinessGates"] == GATES and "seccompProfile" in pod["containers"][0]["securityContext"]


def status(bench):
    api, turns = bench.cluster.api, itertools.count()
    api.install_crd("Widget")

    def prepare(keys):
        path = at(new_namespace(api), "widgets", "lab.test/v1")
        api.create(path, widget("shop", spec={f"key{n}": n for n in range(keys)}))
        return lambda via, connection: drain(
            via.send(connection, "PATCH", f"{path}/shop/status", {"status": {"turn": next(turns)}}, MERGE)
        )

    yield _through_each_way(bench, "Emulated `/status` patch, object of {:,} keys", 200, prepare, repeat=5)


def removed_version(bench):
    def prepare(count):
        api, namespace = bench.cluster.api, new_namespace(bench.cluster.api)
        original = api.create(at(namespace, "deployments", "apps/v1"), deployment("shop"))
        multiply(bench.cluster, original, "deployments", count)
        return _getting_as("11.0.0", at(namespace, "deployments", "extensions/v1beta1"))

    yield _through_each_way(bench, "List of {:,} extensions/v1beta1 Deployments", 100, prepare)


def self_link(bench):
    work = "List of {:,} pods with selfLink, for client 11.0.0"
    yield _through_each_way(bench, work, 300, lambda count: _getting_as("11.0.0", bench.pods(count, False)))


def gzip(bench):
    work, accept = "Gzipped list of {:,} pods, all repaired", {"Accept-Encoding": "gzip"}
    yield _through_each_way(bench, work, 300, lambda count: getting(bench.pods(count, True), accept))


def new_connections(bench):
    path = f"{bench.pods(1, False)}/shop"

    def prepare(count):
        return lambda via, _: [via.get(path) for _ in range(count)]

    yield _through_each_way(bench, "{:,} gets, each on a new connection", 3, prepare, scaled=False)


def capture(bench):
    def capturing(way):
        return lambda cluster, server: WAYS[way](cluster, server, "--capture", cluster.folder / f"{way}.jsonl")

    def gets(count):
        get = getting(f"{bench.pods(1, True)}/shop")
        return lambda via, connection: [get(via, connection) for _ in range(count)]

    ways = {way: capturing(way) for way in ("run", "serve")}
    yield _through_each_way(bench, "{:,} repaired gets, captured", 10, gets, ways=ways, scaled=False)
    work = "List of {:,} pods, all repaired, captured"
    yield _through_each_way(bench, work, 300, lambda count: getting(bench.pods(count, True)), ways=ways)


def report(bench):
    folder = bench.cluster.folder
    recorded = folder / "recorded.jsonl"
    with contenders.serve(bench.cluster, bench.cluster.api, "--capture", recorded) as one:
        via = one.api.as_client("23.3.0")
        with closing(via.connect()) as connection:
            for path in [f"{bench.pods(1, True)}/shop", *["/api/v1/namespaces/default"] * 9]:
                getting(path)(via, connection)
        one.api.process.terminate()
        one.api.process.wait()
    start, *records = map(json.loads, recorded.read_text().splitlines())

    def repeated(count):
        path = folder / f"repeated-{count}.jsonl"
        with path.open("w") as file:
            print(json.dumps(start), file=file)
            for number, record in zip(range(count), itertools.cycle(records)):
                print(json.dumps({**record, "id": f"{record['id']}-{number // len(records)}"}), file=file)
        return path

    captures = {count: repeated(count) for count in _sizes(bench, 10_000)}
    for form in "text", "html":
        commands = {count: ["report", path, f"--format={form}"] for count, path in captures.items()}
        yield Line(f"`report --format {form}` on {{:,}} records", {n: _command(bench, c) for n, c in commands.items()})


def inject(bench):
    def cost(count):
        manifest = bench.cluster.folder / "manifest.yaml"
        manifest.write_text(yaml.safe_dump_all(deployment(f"shop-{number}") for number in range(count)))
        return _command(bench, ["inject", manifest])

    yield Line("`inject` into {:,} Deployments", {count: cost(count) for count in _sizes(bench, 50)})


def doctor(bench):
    def cost(count):
        for number in range(count):
            bench.cluster.api.install_crd("Gadget", f"group{number}.test")
        arguments = ["doctor", "--kubeconfig", bench.cluster.kubeconfig, "--python", client_python("23.3.0")]
        return _command(bench, arguments, statuses=(0, 1))

    yield Line("`doctor` with {:,} more API groups", {count: cost(count) for count in _sizes(bench, 10)})


def _sizes(bench, small):
    return bench.scaled(small), 10 * bench.scaled(small)


def _getting_as(release, path):
    return lambda via, connection: getting(path)(via.as_client(release), connection)


def _through_each_way(bench, work, small, prepare, repeat=1, ways=WAYS, scaled=True):
    """`prepare(size)` stores what is needed, and returns the work to time."""
    with bench.started(ways) as running:
        sizes, rounds = _sizes(bench, small) if scaled else (small, 10 * small), min(bench.rounds, 3)
        return Line(work, {size: bench.costs(running, prepare(size), repeat, rounds) for size in sizes})


def _command(bench, arguments, statuses=(0,)):
    def children_cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def sample(command):
        wall, cpu = time.perf_counter(), children_cpu()
        result = finish(command, env=clean_environment())
        assert result.returncode in statuses and result.stdout, result.stderr
        return Cost((time.perf_counter() - wall) * 1000, (children_cpu() - cpu) * 1000)

    return medians(bench.interleaved({COMMAND: [*KUBESHIM, *arguments]}, sample, min(bench.rounds, 3)))


ROWS = [write_back, status, removed_version, self_link, gzip, new_connections, capture, report, inject, doctor]
