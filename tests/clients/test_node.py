"""A read, edit and replace with real releases of the Node client."""

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.processes import clean_environment
from tests.support.commands import kubeshim, output, run
from tests.support.node import node_project
from tests.support.tools import node
from tests.view.objects import make_deployment

SCRIPT = """
import * as k8s from "@kubernetes/client-node";

const [release, namespace] = process.argv.slice(2);
// Before 1.0, arguments are positional and the answer is wrapped.
const call = async (api, method, named) =>
  release.startsWith("0.") ? (await api[method](...Object.values(named))).body : api[method](named);
const config = new k8s.KubeConfig();
config.loadFromDefault();
const apps = config.makeApiClient(k8s.AppsV1Api);
const body = await call(apps, "readNamespacedDeployment", { name: "x", namespace });
body.spec.template.spec.initContainers[0].image = "proxy:2";
delete body.spec.template.spec.hostname;
await call(apps, "replaceNamespacedDeployment", { name: "x", namespace, body });
"""
LEASE = """
const leases = config.makeApiClient(k8s.CoordinationV1Api);
const lease = await call(leases, "readNamespacedLease", { name: "x", namespace });
lease.spec.renewTime = new Date("2031-01-01T00:00:00.250Z");
await call(leases, "replaceNamespacedLease", { name: "x", namespace, body: lease });
"""
NEWER = {
    "initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
    "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}, "seLinuxChangePolicy": "Recursive"},
    "hostname": "old",
}


@pytest.fixture
def command(tmp_path, ns):
    def write(release, source=SCRIPT):
        (tmp_path / "node_modules").symlink_to(node_project(release) / "node_modules")
        (tmp_path / "job.mjs").write_text(source)
        return node(), tmp_path / "job.mjs", release, ns

    return write


@pytest.fixture
def pod(direct, ns):
    make_deployment(direct, ns, **NEWER)
    return lambda: direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["template"]["spec"]


def edited(spec):
    spec["initContainers"][0]["image"] = "proxy:2"
    del spec["hostname"]
    return spec


@pytest.mark.parametrize("release", ["0.12.3", "0.22.3"])
def test_directly_the_replace_drops_newer_fields(cluster, command, pod, release):
    output(command(release), env=clean_environment(KUBECONFIG=str(cluster.kubeconfig)))
    assert "seLinuxChangePolicy" not in pod()["securityContext"]
    assert ("restartPolicy" in pod()["initContainers"][0]) == (release != "0.12.3")


@pytest.mark.parametrize("release", ["0.12.3", "0.22.3"])
def test_run_finds_the_release_and_keeps_them(cluster, command, pod, release):
    expected = edited(pod())
    assert "newer-fields" in run(cluster.kubeconfig, *command(release)).stderr
    assert pod() == expected


def test_serve_keeps_them_with_a_profile(serve, command, pod):
    expected = edited(pod())
    shim = serve("--profile", "client-node-0.12.3")
    output(command("0.12.3"), env=clean_environment(KUBECONFIG=str(shim.kubeconfig)))
    assert pod() == expected


def test_a_report_names_the_release_to_upgrade_to(cluster, command, pod, tmp_path):
    capture = tmp_path / "capture.jsonl"
    run(cluster.kubeconfig, *command("0.12.3"), flags=["--capture", capture])
    report = kubeshim("report", capture).stdout
    assert "Upgrade to client-node 1.0.0, the first release that does not need it" in " ".join(report.split())


def test_where_the_release_is_not_known_the_summary_asks_for_it(cluster, command, pod):
    assert "--profile client-node-" in run(cluster.kubeconfig, "sh", "-c", '"$@"', "sh", *command("0.12.3")).stderr


def test_a_time_that_the_script_leaves_alone_keeps_its_microseconds(cluster, direct, ns, command, pod):
    time = "2030-01-01T00:00:00.123456Z"
    leases = at(ns, "leases", "coordination.k8s.io/v1")
    direct.create(leases, {"metadata": {"name": "x"}, "spec": {"acquireTime": time, "renewTime": time}})
    run(cluster.kubeconfig, *command("0.12.3", SCRIPT + LEASE))
    assert direct.get(f"{leases}/x")["spec"] == {"acquireTime": time, "renewTime": "2031-01-01T00:00:00.250000Z"}
