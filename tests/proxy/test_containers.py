"""Logs, exec, attach and port-forward, through the real apiserver to a stand-in kubelet."""

import queue
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from kubeshim.lab.api import at
from kubeshim.lab.processes import clean_environment, tethered
from tests.support import tools

PROTOCOLS = pytest.mark.parametrize("websockets", ["true", "false"], ids=["websocket", "spdy"])


@pytest.fixture
def pod(kubelet, ns):
    kubelet.pod(ns, "p", log=[b"one\n", "twö\n".encode()])


@pytest.fixture
def start_kubectl(shim, ns, pod, tmp_path):
    def start(websockets, *arguments, **variables):
        switches = dict.fromkeys(["KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS"], websockets)
        command = [tools.kubectl(), "--kubeconfig", shim.kubeconfig, "-n", ns, *arguments]
        environment = clean_environment(HOME=str(tmp_path), **switches, **variables)
        return tethered(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    return start


def test_kubectl_logs_and_exec_match_direct(kubectl, cluster, shim, ns, pod):
    for arguments, expected in [
        (["logs", "p"], ("one\ntwö\n", 0)),
        (["exec", "p", "--", "echo", "hi"], ("hi\n", 0)),
        (["exec", "p", "--", "exit", "7"], ("", 7)),
    ]:
        results = [kubectl(via, "-n", ns, *arguments, check=False) for via in (cluster, shim)]
        assert [(result.stdout, result.returncode) for result in results] == [expected] * 2


def test_a_followed_log_arrives_as_it_is_written(kubelet, shim, ns):
    lines = queue.Queue()
    kubelet.pod(ns, "p", log=iter(lines.get, None))
    lines.put(b"first\n")
    with shim.as_client("23.3.0").stream(at(ns, "pods/p/log?follow=true")) as log:
        assert log.readline() == b"first\n"
        lines.put(b"second\n")
        assert log.readline() == b"second\n"
        lines.put(None)
        assert log.read() == b""


@PROTOCOLS
@pytest.mark.parametrize(
    "arguments", [["exec", "-i", "p", "--", "cat"], ["attach", "-iq", "p"]], ids=["exec", "attach"]
)
def test_kubectl_sends_and_receives_at_once(start_kubectl, websockets, arguments):
    data = bytes(range(256)) * 16_000
    with start_kubectl(websockets, *arguments) as process:
        assert process.communicate(data)[0] == data
        assert process.returncode == 0


@PROTOCOLS
def test_exec_output_is_not_kept(start_kubectl, shim, websockets):
    size, memory = 100 << 20, psutil.Process(shim.pid).memory_info
    before, growth, received = memory().rss, 0, 0
    with start_kubectl(websockets, "exec", "p", "--", "zeros", str(size)) as process:
        while data := process.stdout.read(4 << 20):
            received += len(data)
            growth = max(growth, memory().rss - before)
    assert received == size
    assert growth < 25 << 20


@PROTOCOLS
def test_kubectl_port_forward(start_kubectl, websockets):
    data = b"ping" * 250_000
    with start_kubectl(websockets, "port-forward", "--address=127.0.0.1", "p", ":80") as process:
        port = int(re.search(rb":(\d+) ->", process.stdout.readline())[1])
        with socket.create_connection(("127.0.0.1", port)) as forwarded, ThreadPoolExecutor() as pool:
            pool.submit(forwarded.sendall, data)
            assert forwarded.makefile("rb").read(len(data)) == data


@pytest.mark.parametrize("through_proxy", [False, True])
def test_python_exec_attach_and_port_forward(client, shim, ns, pod, through_proxy):
    def script(k8s, proxy):
        from kubernetes.stream import portforward, stream

        configuration = k8s.client.Configuration.get_default_copy()
        configuration.proxy = proxy
        api = k8s.client.CoreV1Api(k8s.client.ApiClient(configuration))
        said = stream(api.connect_get_namespaced_pod_exec, "p", ns, command=["echo", "hi"], stdout=True)
        shell = stream(api.connect_get_namespaced_pod_attach, "p", ns, stdin=True, stdout=True, _preload_content=False)
        shell.write_stdin("typed\n")
        echoed = shell.readline_stdout(timeout=60)
        shell.close()
        forwarded = portforward(api.connect_get_namespaced_pod_portforward, "p", ns, ports="80").socket(80)
        forwarded.sendall(b"ping")
        pong = forwarded.recv(4).decode()
        forwarded.close()
        return said, echoed, pong

    assert client("23.3.0").run(shim, script, shim.proxy_url if through_proxy else None) == ["hi\n", "typed", "ping"]
