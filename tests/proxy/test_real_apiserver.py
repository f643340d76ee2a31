"""kubectl, and every form of answer, give through kubeshim what they give directly."""

import gzip
import http.client
import json
import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest

from kubeshim.lab.api import MERGE, at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import clean_environment, tethered
from kubeshim.lab.waiting import wait_for
from tests.support import tools

DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:%d"}, {name: side, image: side}]}
"""


def test_kubectl_writes_match_direct(kubectl, cluster, shim, direct, ns):
    def story(via):
        def say(*arguments, input=None):
            result = kubectl(via, "-n", ns, *arguments, input=input, check=False)
            return result.returncode, result.stdout, result.stderr

        told = [
            say("apply", "-f-", input=DEPLOYMENT % 1),
            say("apply", "-f-", input=DEPLOYMENT % 2),
            say("apply", "--server-side", "-f-", input=DEPLOYMENT % 3),
            say("patch", "deploy/web", "-p", '{"spec": {"replicas": 3}}'),
            say("patch", "deploy/web", "--type=json", "-p", '[{"op": "remove", "path": "/spec/nothing"}]'),
        ]
        stored = direct.get(at(ns, "deployments/web", "apps/v1"))
        owners = sorted(
            (entry["manager"], json.dumps(entry["fieldsV1"])) for entry in stored["metadata"]["managedFields"]
        )
        return [*told, say("delete", "deploy/web")], stored["spec"], stored["metadata"]["annotations"], owners

    through = story(shim)
    assert through == story(cluster)
    assert [code for code, _, _ in through[0]] == [0, 0, 0, 0, 1, 0]


def test_kubectl_get_watch(shim, direct, ns, tmp_path):
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "first"}})
    command = [tools.kubectl(), "--kubeconfig", shim.kubeconfig, "-n", ns, "get", "cm", "-w"]
    with tethered(command, stdout=subprocess.PIPE, env=clean_environment(HOME=str(tmp_path))) as process:
        assert [process.stdout.readline().split()[0] for _ in range(2)] == [b"NAME", b"first"]
        direct.create(at(ns, "configmaps"), {"metadata": {"name": "second"}})
        assert process.stdout.readline().startswith(b"second")


@pytest.mark.parametrize("release", [None, "23.3.0", "11.0.0"])
@pytest.mark.parametrize(
    "accept",
    [
        "application/vnd.kubernetes.protobuf",
        "application/yaml",
        "application/json;as=Table;v=v1;g=meta.k8s.io",
        "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io",
    ],
)
def test_other_forms_pass_byte_for_byte(shim, direct, ns, accept, release):
    spec = {"containers": [{"name": "c", "image": "i"}], "readinessGates": [{"conditionType": "example.com/gate"}]}
    pod = direct.create(at(ns, "pods"), {"metadata": {"name": "p"}, "spec": spec})
    path = at(ns, f"pods?resourceVersion={pod['metadata']['resourceVersion']}&resourceVersionMatch=Exact")
    api = shim.as_client(release) if release else shim

    def read(api):
        answer = api.request("GET", path, headers={"Accept": accept})
        return answer.code, answer.headers["Content-Type"], answer.body

    # A Table has the pod's age, which may tick between two reads.
    before, through, after = read(direct), read(api), read(direct)
    assert through[0] == 200
    assert through in (before, after) or (before != after and len(through[2]) == len(after[2]))


def test_a_compressed_list_is_relayed_or_repaired(shim, direct, ns):
    spec = {"containers": [{"name": "c", "image": "i"}], "readinessGates": [{"conditionType": "example.com/gate"}]}
    padding = {"padding": os.urandom(100_000).hex()}
    direct.create(at(ns, "pods"), {"metadata": {"name": "p", "annotations": padding}, "spec": spec})
    relayed, repaired = (
        api.request("GET", at(ns, "pods"), headers={"Accept-Encoding": "gzip"})
        for api in (shim, shim.as_client("23.3.0"))
    )
    assert json.loads(gzip.decompress(relayed.body))["items"] == direct.get(at(ns, "pods"))["items"]
    assert repaired.headers["Content-Encoding"] is None
    assert repaired.json["items"][0]["spec"]["readinessGates"] == [{"conditionType": "PodScheduled"}]


def test_a_thousand_watches(serve, direct, ns):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 4096), limits[1]))
    served = serve()
    api, first = served.as_client("23.3.0"), served.connect()

    def watch(_):
        connection = type(first)(first.host, first.port, timeout=120, context=first._context)
        stack.callback(connection.close)
        return api.send(connection, "GET", at(ns, "configmaps?watch=1&resourceVersion=0"))

    with ExitStack() as stack, ThreadPoolExecutor(50) as pool:
        watches = list(pool.map(watch, range(1000)))
        for name in "abc":
            direct.create(at(ns, "configmaps"), {"metadata": {"name": name}})
        for each in watches:
            assert [json.loads(each.readline())["object"]["metadata"]["name"] for _ in "abc"] == list("abc")
        assert psutil.Process(served.pid).memory_info().rss < 300 << 20


def test_bodies_that_are_too_large_or_too_deep(shim, ns):
    large = shim.request("POST", at(ns, "configmaps"), {"metadata": {"name": "a"}, "data": {"a": "x" * (10 << 20)}})
    assert (large.code, large.json["reason"]) == (413, "RequestEntityTooLarge")
    deep = shim.request("PATCH", at(ns, "configmaps/a"), b'{"a":' * 200_000 + b"1" + b"}" * 200_000)
    assert (deep.code, "nested too deeply" in deep.json["message"]) == (400, True)


def test_a_restart_of_the_apiserver_is_survived_on_the_same_connections(serve):
    gadgets = at("default", "gadgets", "lab.test/v1")
    with ControlPlane() as own, ExitStack() as stack:
        own.api.install_crd("Gadget")
        own.api.create(gadgets, {"apiVersion": "lab.test/v1", "kind": "Gadget", "metadata": {"name": "g"}})
        served = serve(kubeconfig=own.kubeconfig)
        api = served.as_client("23.3.0")
        idle, busy = (stack.enter_context(closing(api.connect())) for _ in range(2))

        def set_status(connection, step):
            """Without the subresource, this takes look-ups and a resend, on pooled connections."""
            answer = api.send(connection, "PATCH", f"{gadgets}/g/status", {"status": {"step": step}}, MERGE)
            return answer.status, json.loads(answer.read())["kind"]

        assert [set_status(idle, 1), set_status(busy, 2)] == [(200, "Gadget")] * 2
        watch = stack.enter_context(api.stream(at("default", "pods?watch=1&resourceVersion=0")))
        own.stop_apiserver()
        with pytest.raises(http.client.IncompleteRead):
            watch.read()
        assert set_status(busy, 3) == (503, "Status")
        own.start_apiserver()
        wait_for(lambda: own.api.request("GET", f"{gadgets}/g").code == 200, "the custom resource")
        assert [set_status(idle, 4), set_status(busy, 5)] == [(200, "Gadget")] * 2
        assert own.api.get(f"{gadgets}/g")["status"] == {"step": 5}
    assert " error " not in served.log
