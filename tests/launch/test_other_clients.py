"""The Node client and kubernetes_asyncio label their patches wrongly too, each in its own way."""

import json

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.processes import clean_environment
from tests.support.commands import output
from tests.support.node import node_project
from tests.support.tools import node

# Tries each patch with each kubeconfig, and prints which succeeded.
NODE_SCRIPT = """
import * as k8s from "@kubernetes/client-node";

const [release, namespace, ...kubeconfigs] = process.argv.slice(1);
const custom = { group: "lab.test", version: "v1", namespace, plural: "widgets", name: "x" };
// Before 1.0, arguments are positional.
const call = (api, method, named) => api[method](...(release.startsWith("0.") ? Object.values(named) : [named]));
const succeeded = [];
for (const file of kubeconfigs) {
  const config = new k8s.KubeConfig();
  config.loadFromFile(file);
  const [core, objects] = [k8s.CoreV1Api, k8s.CustomObjectsApi].map((api) => config.makeApiClient(api));
  const builtIn = (body) => call(core, "patchNamespacedConfigMap", { name: "x", namespace, body });
  const widget = (body) => call(objects, "patchNamespacedCustomObject", { ...custom, body });
  const outcomes = await Promise.allSettled([
    builtIn({ data: { object: "1" } }),
    builtIn([{ op: "add", path: "/data/list", value: "1" }]),
    widget({ spec: { object: true } }),
    widget([{ op: "add", path: "/spec/list", value: true }]),
  ]);
  succeeded.push(outcomes.map(({ status }) => status === "fulfilled"));
}
console.log(JSON.stringify(succeeded));
"""


@pytest.fixture
def config_map_keys(direct, ns):
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "x"}, "data": {"kept": "1"}})
    return lambda: set(direct.get(at(ns, "configmaps/x"))["data"])


@pytest.mark.parametrize("release", ["0.22.3", "1.4.0"])
def test_the_node_client(cluster, shim, ns, widget, config_map_keys, release):
    command = [
        node(),
        "--input-type=module",
        "-e",
        NODE_SCRIPT,
        release,
        ns,
        cluster.kubeconfig,
        shim.kubeconfig,
    ]
    directly, through = json.loads(output(command, cwd=node_project(release), env=clean_environment()))
    assert (directly[0], directly[2], through) == (False, False, [True] * 4)
    assert (widget.keys, config_map_keys()) == ({"object", "list"}, {"kept", "object", "list"})


@pytest.mark.parametrize("release", ["12.1.2", "24.2.0"])
def test_kubernetes_asyncio(cluster, shim, client, ns, widget, config_map_keys, release):
    async def patch(k8s):
        async with k8s.client.ApiClient() as api:
            core, objects = k8s.client.CoreV1Api(api), k8s.client.CustomObjectsApi(api)
            for body in {"data": {"object": "1"}}, [{"op": "add", "path": "/data/list", "value": "1"}]:
                await core.patch_namespaced_config_map("x", ns, body)
            for body in {"spec": {"object": True}}, [{"op": "add", "path": "/spec/list", "value": True}]:
                await objects.patch_namespaced_custom_object("lab.test", "v1", ns, "widgets", "x", body)

    asyncio_client = client(release, package="kubernetes_asyncio")
    assert asyncio_client.fails(cluster, patch).status in (400, 415)
    asyncio_client.run(shim, patch)
    assert (widget.keys, config_map_keys()) == ({"object", "list"}, {"kept", "object", "list"})
