"""What a script feels: its own wall time, directly and through kubeshim."""

import json
import statistics
import subprocess
import tempfile
import time
from functools import partial

from benchmarks import contenders
from benchmarks.comparison import DIRECT, KUBECTL, OURS, PLAIN, Line, each, only, print_titles
from benchmarks.link import distant
from benchmarks.measure import STRICT_CLIENT, getting
from benchmarks.objects import deployment
from kubeshim.lab.processes import KUBESHIM, clean_environment, output_of, tethered
from kubeshim.lab.programs import conda_bin
from kubeshim.lab.releases import client_python
from kubeshim.lab.waiting import free_port
from tests.support import tools

__all__ = ["ROWS", "print_titles"]

PODS = 2000
TIMED = """
import time
from kubernetes import client, config
config.load_kube_config()
started = time.perf_counter()
{}
print((time.perf_counter() - started) * 1000)
"""


def real_script(bench):
    count = bench.scaled(PODS)
    work = f"assert len(client.CoreV1Api().list_namespaced_pod({_namespace(bench, count)!r}).items) == {count}"
    for release in "12.0.1", STRICT_CLIENT, "32.0.1":
        times = _script_times(bench, bench.cluster.api, release, work)
        yield Line(f"Client {release} lists and parses {count:,} pods", "ms", times, DIRECT, 1 / 2.5)


def distant_list(bench):
    count = bench.scaled(PODS)
    path = bench.pods(count, False)
    with distant(bench.cluster.api) as server, bench.started(only(DIRECT, KUBECTL, OURS), server) as running:
        costs = bench.costs(running, getting(path), rounds=bench.few_rounds, warm_up=getting(f"{path}?limit=1"))
    yield Line(f"Raw list of {count:,} pods from a distant cluster", "ms", each(costs, "wall"), DIRECT, 1 / 3)


def distant_calls(bench):
    count = bench.scaled(20)
    work = f"for _ in range({count}): client.CoreV1Api().read_namespaced_pod('shop', {_namespace(bench, 1)!r})"
    with distant(bench.cluster.api) as server:
        times = _script_times(bench, server, STRICT_CLIENT, work)
    yield Line(f"{count} gets from a distant cluster, each with a new `CoreV1Api()`", "ms", times, DIRECT, 1 / 2)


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
    yield Line("Start and stop: `kubeshim run -- true`, and mitmdump with no addon", "ms", times, PLAIN, 1)


def tool_start(bench):
    """Each run has an empty cache, and so reads discovery and OpenAPI."""
    folder = bench.cluster.folder
    manifest = folder / "chart/templates/shop.json"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps(deployment("shop")))
    (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    helm = conda_bin("kubernetes-helm", "3.19.0") / "helm"
    commands = {
        "`kubectl get`": [tools.kubectl(), "get", "configmaps"],
        "`kubectl apply`": [tools.kubectl(), "apply", "--dry-run=server", "--filename", manifest],
        "`helm install`": [helm, "install", "--dry-run=server", "shop", folder / "chart"],
    }

    def sample(command, kubeconfig):
        environment = clean_environment(KUBECONFIG=str(kubeconfig), HOME=tempfile.mkdtemp(dir=folder))
        started = time.perf_counter()
        output_of("run the tool", command, env=environment)
        return (time.perf_counter() - started) * 1000

    with contenders.serve(bench.cluster, bench.cluster.api) as ours:
        kubeconfigs = {DIRECT: bench.cluster.kubeconfig, OURS: ours.api.kubeconfig}
        for label, command in commands.items():
            samples = bench.interleaved(kubeconfigs, partial(sample, command), bench.many_rounds + 1)
            times = {name: statistics.median(values[1:]) for name, values in samples.items()}
            yield Line(f"{label} with no cache, through `serve`", "ms", times, DIRECT, 1.2)


def _namespace(bench, pods):
    return bench.pods(pods, False).split("/")[-2]


def _script_times(bench, server, release, work):
    """The script times its own work, which leaves its imports and kubeshim's start-up aside."""
    script = [client_python(release), "-c", TIMED.format(work)]
    environment = clean_environment(KUBECONFIG=str(contenders.kubeconfig_for(bench.cluster, server)))

    def sample(command):
        return float(output_of("run the script", command, env=environment))

    samples = bench.interleaved({DIRECT: script, OURS: [*KUBESHIM, "run", "--", *script]}, sample, bench.few_rounds)
    return {name: statistics.median(values) for name, values in samples.items()}


ROWS = [real_script, distant_list, distant_calls, start_up, tool_start]
