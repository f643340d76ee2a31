"""The commands other than the proxy, and what depends on the number of API groups."""

import itertools
import json
import resource
import sys
import time

import yaml

from benchmarks import contenders
from benchmarks.growth import COMMAND, WAYS, Line, print_titles, sizes
from benchmarks.measure import Bench, Cost, drain, getting, medians
from benchmarks.objects import deployment, new_namespace, pod_spec, running_pod
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish, output_of
from kubeshim.lab.releases import client_python
from kubeshim.lab.waiting import wait_for
from tests.capture.test_audit_log import event, lines

__all__ = ["ROWS", "print_titles"]

KUBECTL = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
DOCUMENTS = {
    "Aggregated discovery": ("/apis", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"),
    "OpenAPI v2 as JSON": ("/openapi/v2", "application/json"),
    "OpenAPI v2 as protobuf": ("/openapi/v2", "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"),
    "OpenAPI v3 of a removed version": ("/openapi/v3/apis/extensions/v1beta1", "application/json"),
}


def report(bench):
    folder, namespace = bench.cluster.folder, new_namespace(bench.cluster.api)
    recorded = folder / "recorded.jsonl"
    running_pod(bench.cluster.api, namespace, "shop", needs_repair=True)
    with contenders.serve(bench.cluster, bench.cluster.api, "--capture", recorded) as one:
        _usual_calls(one.api.as_client("23.3.0"), namespace)
        one.api.process.terminate()
        one.api.process.wait()
    start, *records = recorded.read_text().splitlines()

    def repeated(count):
        """Each round is in a namespace of its own, so that no cache of URLs is flattered."""
        path = folder / f"repeated-{count}.jsonl"
        with path.open("w") as file:
            print(start, file=file)
            for number, line in zip(range(count), itertools.cycle(records)):
                turn = number // len(records)
                record = json.loads(line.replace(namespace, f"team-{turn}"))
                record |= {"id": f"{record['id']}-{turn}", "started": record["started"] + turn}
                print(json.dumps(record), file=file)
        return path

    captures = {count: repeated(count) for count in sizes(bench, 5000)}
    for form in "text", "html":
        commands = {count: ["report", path, f"--format={form}"] for count, path in captures.items()}
        yield Line(f"`report --format {form}` on {{}} records", {n: _command(bench, c) for n, c in commands.items()})


def _usual_calls(api, namespace):
    """Of these ten, one is repaired and one fails."""
    config_maps = at(namespace, "configmaps")
    api.get("/version")
    api.get(f"/api/v1/namespaces/{namespace}")
    api.get(at(namespace, "pods/shop"))
    api.get(at(namespace, "jobs?labelSelector=app%3Dshop&limit=500", "batch/v1"))
    api.request("GET", f"{config_maps}/settings")
    api.create(config_maps, {"metadata": {"name": "settings"}, "data": {"colour": "blue"}})
    api.patch(f"{config_maps}/settings?fieldManager=deploy", {"data": {"colour": "green"}})
    api.get(f"{config_maps}?fieldSelector=metadata.name%3Dsettings")
    api.get(f"{config_maps}/settings")
    api.delete(f"{config_maps}/settings")


def inject(bench):
    def cost(count):
        manifest = bench.cluster.folder / "manifest.yaml"
        manifest.write_text(yaml.safe_dump_all(deployment(f"shop-{number}") for number in range(count)))
        return _command(bench, ["inject", manifest])

    yield Line("`inject` into {} Deployments", {count: cost(count) for count in sizes(bench, 30)})


def audit_log(bench):
    resources = ["batch/v1beta1/cronjobs", "apps/v1/deployments", "batch/v1/jobs", "coordination.k8s.io/v1/leases"]
    hundred = lines(*(event(resources[number % 4], user=f"user-{number % 25}") for number in range(100)))

    log = bench.cluster.folder / "audit.log"
    arguments = ["report", log, "--target", "1.34"]

    def cost(count):
        with log.open("wb") as file:
            file.writelines([hundred] * (count // 100 or 1))
        return _command(bench, arguments)

    costs = {count: cost(count) for count in sizes(bench, 100_000)}
    kibibytes = output_of("read the log", [sys.executable, "-c", PEAK_MEMORY, *KUBESHIM, *arguments])
    yield Line(f"`report` on an audit log of {{}} events, in {int(kibibytes) * 1024 / 1e6:.0f} MB of memory", costs)


def webhook(bench):
    def admitting(variables):
        pod = {"metadata": {"name": "shop"}, "spec": pod_spec(variables)}
        request = {"uid": "1", "kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "object": pod}
        review = {"apiVersion": "admission.k8s.io/v1", "request": request}
        assert running[COMMAND].api.create("/inject", review)["response"]["patch"]
        return lambda via, connection: drain(via.send(connection, "POST", "/inject", review))

    with bench.started({COMMAND: contenders.webhook}) as running:
        costs = {count: bench.costs(running, admitting(count), repeat=10) for count in sizes(bench, 100)}
    yield Line("`webhook` injects a pod of {} variables", costs)


def api_groups(shared):
    """These have a cluster of their own: the groups would slow other rows, and their pods would slow `doctor`."""
    costs = {name: {} for name in (*DOCUMENTS, "`doctor`")}
    with ControlPlane() as cluster:
        bench = Bench(cluster, shared.scale, shared.few_rounds)
        doctor = ["doctor", "--kubeconfig", cluster.kubeconfig, "--python", client_python("23.3.0")]
        with bench.started(WAYS) as running:
            for count in sizes(bench, 5):
                _install_groups(cluster.api, count)
                for name, (path, accept) in DOCUMENTS.items():
                    costs[name][count] = bench.costs(running, getting(path, {"Accept": accept, "User-Agent": KUBECTL}))
                costs["`doctor`"][count] = _command(bench, doctor, statuses=(0, 1))
    for name, by_count in costs.items():
        yield Line(f"{name}, with {{}} more API groups", by_count)


def _install_groups(api, count):
    for number in range(count):
        api.install_crd("Gadget", f"group{number}.test")
    wait_for(lambda: f"group{count - 1}.test".encode() in api.request("GET", "/openapi/v2").body, "OpenAPI")


def _command(bench, arguments, statuses=(0,)):
    """One sample is enough for work that takes this long. Start-up is included."""

    def children_cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def sample(command):
        wall, cpu = time.perf_counter(), children_cpu()
        result = finish(command, env=clean_environment())
        assert result.returncode in statuses and result.stdout, result.stderr
        return Cost((time.perf_counter() - wall) * 1000, (children_cpu() - cpu) * 1000)

    return medians(bench.interleaved({COMMAND: [*KUBESHIM, *arguments]}, sample, 1))


ROWS = [report, audit_log, inject, webhook, api_groups]
