"""What stands between a client and a server. Each is a context manager that takes the cluster and the server."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kubeshim.lab.api import Api
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.waiting import free_port, wait_for
from tests.support import tools
from tests.support.served import api_of, serving

HERE = Path(__file__).parent


@dataclass(frozen=True, eq=False)
class Contender:
    api: Api
    pid: int | None = None

    def cpu(self):
        """Seconds used by all its threads, from Linux's clock for that process. /proc counts only in 10 ms ticks."""
        return time.clock_gettime(~self.pid << 3 | 2) if self.pid else 0

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text() if self.pid else "VmHWM: 0"
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def kubeconfig_for(cluster, api):
    return cluster.write_kubeconfig(api.token, cluster={"server": api.url, "certificate-authority": str(api.ca)})


def kubectl_proxy_command(kubeconfig, port):
    return [tools.kubectl(), "--kubeconfig", kubeconfig, "proxy", f"--port={port}"]


def mitmdump_command(cluster, port):
    program = Path(sys.executable).with_name("mitmdump")
    return [program, "--set", f"confdir={cluster.folder}", "--listen-host=127.0.0.1", f"--listen-port={port}"]


@contextmanager
def direct(cluster, server):
    yield Contender(server)


@contextmanager
def kubectl_proxy(cluster, server):
    port = free_port()
    with _listening(kubectl_proxy_command(kubeconfig_for(cluster, server), port), port, clean_environment()) as pid:
        yield Contender(replace(server, url=f"http://127.0.0.1:{port}"), pid)


def plain_addon(cluster, server):
    return _mitmdump(cluster, server, HERE / "plain_addon.py")


def stock_addon(cluster, server):
    return _mitmdump(cluster, server, HERE.parent / "addons/kubeshim_addon.py")


@contextmanager
def serve(cluster, server, *flags):
    with serving(kubeconfig_for(cluster, server), _new_folder(cluster), flags) as served:
        yield Contender(served, served.pid)


@contextmanager
def run(cluster, server, *flags):
    holder = ["sh", "-c", 'echo "$KUBECONFIG"; exec sleep 86400']
    command = [*KUBESHIM, "run", "--kubeconfig", kubeconfig_for(cluster, server), *flags, "--", *holder]
    folder = _new_folder(cluster)
    with tethered(command, stdout=subprocess.PIPE, env=clean_environment(TMPDIR=str(folder))) as process:
        yield Contender(api_of(Path(process.stdout.readline().decode().strip()), folder), process.pid)


@contextmanager
def webhook(cluster, server):
    port, (cert, key) = free_port(), cluster.server_certificate
    files = "--tls-cert-file", cert, "--tls-private-key-file", key
    command = [*KUBESHIM, "webhook", f"--listen=127.0.0.1:{port}", *files]
    with _listening(command, port, clean_environment(), subprocess.DEVNULL) as pid:
        yield Contender(replace(server, url=f"https://127.0.0.1:{port}", token=None), pid)


@contextmanager
def _mitmdump(cluster, server, script):
    port = free_port()
    options = ["--quiet", f"--mode=reverse:{server.url}", "--set", f"ssl_verify_upstream_trusted_ca={server.ca}"]
    environment = clean_environment(KUBECONFIG=str(kubeconfig_for(cluster, server)))
    with _listening([*mitmdump_command(cluster, port), *options, "-s", script], port, environment) as pid:
        ca = cluster.folder / "mitmproxy-ca-cert.pem"
        yield Contender(replace(server, url=f"https://127.0.0.1:{port}", ca=ca), pid)


@contextmanager
def _listening(command, port, environment, stderr=None):
    with tethered(command, stdout=subprocess.DEVNULL, stderr=stderr, env=environment) as process:

        def accepts():
            assert process.poll() is None, f"{command[0]} ended with status {process.returncode}"
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        wait_for(accepts, str(command[0]))
        yield process.pid


def _new_folder(cluster):
    return Path(tempfile.mkdtemp(dir=cluster.folder))
