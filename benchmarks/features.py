"""The proxy's other features, each on a small input and on one ten times the size."""

import itertools
import json
from dataclasses import replace
from functools import partial

from benchmarks.growth import WAYS, Line, print_titles, sizes
from benchmarks.measure import JAVA_CLIENT, drain, getting
from benchmarks.objects import GATES, deployment, multiply, new_namespace, widget
from kubeshim.lab.api import MERGE, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, output_of
from kubeshim.lab.releases import client_python
from tests.proxy.test_websocket_watch import watching
from tests.support.balancer import balancing

__all__ = ["ROWS", "print_titles"]

PROTOBUF = "application/vnd.kubernetes.protobuf"
OLD_CONTROLLER = "kube-controller-manager/v1.20.3 (linux/amd64) kubernetes/01849e7"

AS_THE_CLIENT_WRITES_IT = """
import json, sys
from kubernetes import client, config
config.load_kube_config()
body = client.AppsV1Api().read_namespaced_deployment("shop", sys.argv[1])
body.metadata.managed_fields = None
print(json.dumps(client.ApiClient().sanitize_for_serialization(body)))
"""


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
        work = f"Read and replace of a Deployment with {{}} variables, as client {release}"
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

    yield _through_each_way(bench, "Emulated `/status` patch, object of {} keys", 200, prepare, repeat=5)


def removed_version(bench):
    def prepare(count):
        api, namespace = bench.cluster.api, new_namespace(bench.cluster.api)
        original = api.create(at(namespace, "deployments", "apps/v1"), deployment("shop"))
        multiply(bench.cluster, original, "deployments", count)
        return _getting_as("11.0.0", at(namespace, "deployments", "extensions/v1beta1"))

    yield _through_each_way(bench, "List of {} extensions/v1beta1 Deployments", 100, prepare)


def self_link(bench):
    work = "List of {} pods with selfLink, for client 11.0.0"
    yield _through_each_way(bench, work, 100, lambda count: _getting_as("11.0.0", bench.pods(count, False)))


def gzip(bench):
    work, accept = "Gzipped list of {} pods, all repaired", {"Accept-Encoding": "gzip"}
    yield _through_each_way(bench, work, 100, lambda count: getting(bench.pods(count, True), accept))


def new_connections(bench):
    path = f"{bench.pods(1, False)}/shop"

    def prepare(count):
        return lambda via, _: [via.get(path) for _ in range(count)]

    yield _through_each_way(bench, "{} gets, each on a new connection", 3, prepare)


def capture(bench):
    def capturing(way):
        return lambda cluster, server: WAYS[way](
            cluster, server, "--capture", cluster.folder / f"{way.strip('`')}.jsonl"
        )

    def gets(count):
        get = getting(f"{bench.pods(1, True)}/shop")
        return lambda via, connection: [get(via, connection) for _ in range(count)]

    ways = {way: capturing(way) for way in ("`run`", "`serve`")}
    yield _through_each_way(bench, "{} repaired gets, captured", 10, gets, ways=ways)
    work = "List of {} pods, all repaired, captured"
    yield _through_each_way(bench, work, 100, lambda count: getting(bench.pods(count, True)), ways=ways)


def java_view(bench):
    work, java = "List of {} pods for a Java client that rejects newer fields", {"User-Agent": JAVA_CLIENT}
    yield _through_each_way(bench, work, 100, lambda count: getting(bench.pods(count, True), java))


def protobuf(bench):
    api = bench.cluster.api
    headers = {"User-Agent": OLD_CONTROLLER, "Accept": PROTOBUF}

    def prepare(variables):
        path = at(new_namespace(api), "deployments", "apps/v1")
        api.create(path, deployment("shop", variables))
        body = api.request("GET", f"{path}/shop", headers=headers).body
        return lambda via, connection: drain(via.send(connection, "PUT", f"{path}/shop", body, PROTOBUF, headers))

    yield _through_each_way(bench, "Replace in protobuf of a Deployment with {} variables", 100, prepare, repeat=2)


def old_manifest(bench):
    path = at(new_namespace(bench.cluster.api), "deployments?dryRun=All", "apps/v1")
    owner = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "name": "shop", "uid": "1"}

    def prepare(variables):
        body = deployment("shop", variables)
        body["metadata"]["ownerReferences"] = [owner]
        seccomp = {"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"}
        body["spec"]["template"]["metadata"]["annotations"] = seccomp
        return lambda via, connection: drain(via.send(connection, "POST", path, body))

    work = "Create of a Deployment with {} variables, a seccomp annotation and an owner in a removed version"
    yield _through_each_way(bench, work, 100, prepare, repeat=2)


def websocket_watch(bench):
    def prepare(count):
        path = f"{bench.pods(count, True)}?watch=true&resourceVersion=0"

        def work(via, _):
            with watching(via, path) as watch:
                for _ in range(count):
                    watch.text()

        return work

    yield _through_each_way(bench, "Watch of {} repaired pods over WebSocket", 100, prepare)


def resumed_watch(bench):
    api, turns = bench.cluster.api, itertools.count()

    def prepare(count):
        path = bench.pods(count, True)

        def work(via, _):
            with via.stream(f"{path}?watch=true") as events:
                assert len(list(itertools.islice(events, count))) == count
                balancer.cut()
                api.patch(f"{path}/shop", {"metadata": {"labels": {"turn": f"resumed-{next(turns)}"}}})
                assert json.loads(events.readline())["type"] == "MODIFIED"

        return work

    with balancing(bench.cluster.port) as balancer:
        server = replace(api, url=f"https://127.0.0.1:{balancer.port}")
        with bench.started(WAYS, server) as running:
            costs = {count: bench.costs(running, prepare(count), rounds=1) for count in sizes(bench, 100)}
    yield Line("Watch of {} repaired pods, cut and resumed", costs)


def _getting_as(release, path):
    return lambda via, connection: getting(path)(via.as_client(release), connection)


def _through_each_way(bench, work, small, prepare, repeat=1, ways=WAYS):
    """`prepare(size)` stores what is needed, and returns the work to time."""
    with bench.started(ways) as running:
        costs = {size: bench.costs(running, prepare(size), repeat, bench.few_rounds) for size in sizes(bench, small)}
    return Line(work, costs)


ROWS = [
    write_back,
    status,
    removed_version,
    self_link,
    gzip,
    new_connections,
    capture,
    java_view,
    protobuf,
    old_manifest,
    websocket_watch,
    resumed_watch,
]
