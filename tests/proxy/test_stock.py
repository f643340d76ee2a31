"""The addon inside stock mitmproxy."""

import json
import queue
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from socket import create_connection

import pytest
from mitmproxy.io import FlowReader

from kubeshim.lab.api import MERGE, Api, at
from kubeshim.lab.certificates import LOOPBACK
from kubeshim.lab.processes import clean_environment, finish, tethered
from kubeshim.lab.waiting import free_port, wait_for
from tests.proxy.rig import THINGS, CompanyProxy, Proxied, Stub, who
from tests.support.servers import listening

pytestmark = pytest.mark.programs

ADDON = Path(__file__).parents[2] / "addons" / "kubeshim_addon.py"
JSON_PATCH = [{"op": "add", "path": "/data", "value": {"patched": "yes"}}]

# A second script, which cuts the idle time-out of mitmproxy to a second and a half.
IMPATIENT = """
from mitmproxy.proxy import server
start = server.TimeoutWatchdog.__init__
server.TimeoutWatchdog.__init__ = lambda self, timeout, callback: start(self, 1.5, callback)
"""

OTHER_ADDON = """
from mitmproxy import http

def request(flow):
    flow.request.text = '{"edited": true}'
    if flow.request.method == "DELETE":
        flow.response = http.Response.make(418, "tea", {"Transfer-Encoding": "chunked"})
    if flow.request.method == "POST":
        flow.kill()

def responseheaders(flow):
    flow.response.headers["X-Seen"] = "yes"
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("mitmproxy")


def command(tool, home, *flags):
    return [
        Path(sys.executable).with_name(tool),
        "-s",
        ADDON,
        f"--set=confdir={home}",
        "--listen-host=127.0.0.1",
        *flags,
    ]


@contextmanager
def running(tool, home, ports, *flags, **variables):
    def is_listening():
        assert process.poll() is None
        with suppress(OSError):
            for port in ports:
                create_connection(("127.0.0.1", port)).close()
            return True

    with tethered(command(tool, home, *flags), env=clean_environment(HOME=str(home), **variables)) as process:
        wait_for(is_listening, tool)
        yield


@pytest.fixture(scope="module")
def dump(cluster, home, pki):
    """One mitmdump in both modes, whose kubeconfig has an admin's certificate, and a cluster that is down."""
    kubeconfig = cluster.write_kubeconfig(certificate=cluster.admin_certificate)
    document, reverse, regular, down = json.loads(kubeconfig.read_text()), free_port(), free_port(), free_port()
    document["clusters"].append({"name": "down", "cluster": {"server": f"https://127.0.0.1:{down}"}})
    kubeconfig.write_text(json.dumps(document))
    flags = [f"--mode=reverse:{cluster.url}@{reverse}", f"--mode=regular@{regular}", "-w", home / "flows"]
    flags.append(f"--set=ssl_verify_upstream_trusted_ca={pki.cert}")
    with running("mitmdump", home, [reverse, regular], *flags, KUBECONFIG=str(kubeconfig), KUBESHIM_DISABLE="dry-run"):
        ca = home / "mitmproxy-ca-cert.pem"
        yield {
            "reverse": Api(f"https://127.0.0.1:{reverse}", ca, cluster.admin_token),
            "plain reverse": Api(f"http://127.0.0.1:{reverse}", ca, cluster.admin_token),
            "regular": Proxied(cluster.url, ca, cluster.admin_token, proxy_port=regular),
            "down": Proxied(f"https://127.0.0.1:{down}", ca, proxy_port=regular),
        }


def saved_flow(home, method, path):
    def find():
        with (home / "flows").open("rb") as file, suppress(Exception):
            return next(
                each for each in FlowReader(file).stream() if (each.request.method, each.request.path) == (method, path)
            )

    return wait_for(find, "the flow")


@pytest.mark.parametrize("mode", ["reverse", "plain reverse", "regular"])
def test_a_repaired_flow_is_marked_and_commented(dump, direct, ns, home, mode):
    path = at(ns, "configmaps/a")
    dump[mode].create(at(ns, "configmaps"), {"metadata": {"name": "a"}})
    assert direct.request("PATCH", path, JSON_PATCH, MERGE).code == 400
    dump[mode].patch(path, JSON_PATCH, MERGE)
    assert direct.get(path)["data"] == {"patched": "yes"}
    repaired, plain = saved_flow(home, "PATCH", path), saved_flow(home, "POST", at(ns, "configmaps"))
    assert (repaired.marked, repaired.comment) == (":wrench:", "kubeshim: patch-type repaired")
    assert (plain.marked, plain.comment, plain.response.json()["metadata"]["name"]) == ("", "", "a")
    assert {repaired.request.scheme, plain.request.scheme} == {"https"}


@pytest.mark.parametrize("mode", ["reverse", "regular"])
def test_streams_look_ups_limits_and_switches(dump, direct, ns, mode):
    api = dump[mode].as_client("23.3.0")
    spec = {"containers": [{"name": "c", "image": "i"}], "readinessGates": [{"conditionType": "example.com/gate"}]}
    with api.stream(at(ns, "pods?watch=1&resourceVersion=0")) as watch:
        direct.create(at(ns, "pods"), {"metadata": {"name": "p"}, "spec": spec})
        view = json.loads(watch.readline())["object"]
    assert view["spec"]["readinessGates"] == [{"conditionType": "PodScheduled"}]
    view["metadata"] |= {"annotations": {}, "labels": {"edited": "yes"}}
    api.replace(at(ns, "pods/p"), view)
    assert direct.get(at(ns, "pods/p"))["spec"]["readinessGates"] == spec["readinessGates"]
    assert api.request("POST", at(ns, "pods"), bytes(17 << 20)).json["code"] == 413
    assert api.request("POST", at(ns, "configmaps?dryRun=True"), {"metadata": {"name": "a"}}).code == 422


@pytest.mark.parametrize("mode", ["reverse", "regular"])
def test_identity(dump, cluster, direct, pki, mode):
    certificates = [cluster.admin_certificate, None, pki.issue("admin", ["system:masters"])]
    for caller in [{"token": cluster.viewer_token}, *({"certificate": each} for each in certificates)]:
        assert who(dump[mode].as_user(**caller)) == who(direct.as_user(**caller))


def test_exec(dump, cluster, kubelet, kubectl, ns):
    kubelet.pod(ns, "p")
    fields = {"server": dump["reverse"].url, "certificate-authority": str(dump["reverse"].ca)}
    kubeconfig = cluster.write_kubeconfig(cluster.admin_token, cluster=fields)
    assert kubectl(kubeconfig, "-n", ns, "exec", "-i", "p", "--", "cat", input="typed").stdout == "typed"


def test_an_unreachable_apiserver_gives_a_status(dump):
    assert dump["down"].request("GET", THINGS).json["code"] == 503


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_other_hosts_are_left_alone(dump, start_stub, home, scheme):
    other, path = start_stub(hosts=LOOPBACK if scheme == "https" else ()), f"{THINGS}/{scheme}"
    regular = dump["regular"]
    Proxied(f"{scheme}://127.0.0.1:{other.port}", regular.ca, proxy_port=regular.proxy_port).patch(
        path, JSON_PATCH, MERGE
    )
    assert other.seen[0].headers["Content-Type"] == MERGE
    assert not saved_flow(home, "PATCH", path).marked


def test_mitmweb_without_a_kubeconfig_keeps_a_quiet_watch_open(home, pki, tmp_path):
    (tmp_path / "impatient.py").write_text(IMPATIENT)
    port, stub, events = free_port(), Stub(), queue.Queue()
    flags = ["-s", tmp_path / "impatient.py", f"-p{port}", f"--web-port={free_port()}", "--no-web-open-browser", "-k"]
    with ExitStack() as stack:
        stub.port = stack.enter_context(listening(stub.handler, pki.issue("stub", hosts=LOOPBACK)))
        stack.enter_context(running("mitmweb", home, [port], *flags))
        api = Proxied(f"https://127.0.0.1:{stub.port}", home / "mitmproxy-ca-cert.pem", proxy_port=port)
        stub.reply = lambda handler: handler.chunked(iter(events.get, None))
        with api.stream(f"{THINGS}?watch=1") as watch, create_connection(("127.0.0.1", port)) as idle:
            assert idle.recv(1) == b""
            events.put(b"still here\n")
            events.put(None)
            assert watch.read() == b"still here\n"
        del stub.reply
        api.patch(f"{THINGS}/a", JSON_PATCH, MERGE)
    assert stub.seen[-1].headers["Content-Type"] == "application/json-patch+json"


def test_client_certs_is_refused(cluster, home):
    flags = [f"-p{free_port()}", f"--set=client_certs={cluster.admin_certificate.cert}"]
    result = finish(command("mitmdump", home, *flags), env=clean_environment(HOME=str(home)))
    assert result.returncode != 0
    assert "client_certs would lend one identity" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr


def test_a_first_start_finds_the_authority_that_the_scripts_kubeconfig_names(cluster, direct, tmp_path):
    port, ca = free_port(), tmp_path / "mitmproxy-ca-cert.pem"
    copy = cluster.write_kubeconfig(certificate=cluster.admin_certificate, cluster={"certificate-authority": str(ca)})
    with running("mitmdump", tmp_path, [port], f"-p{port}", "--ssl-insecure", KUBECONFIG=str(copy)):
        admin = {"certificate": cluster.admin_certificate}
        assert who(Proxied(cluster.url, ca, proxy_port=port, **admin)) == who(direct.as_user(**admin))


def test_a_leftover_kubeconfig_counts_as_none_and_any_core_resource_reveals_an_apiserver(home, stub, tmp_path):
    (tmp_path / "config").write_text("apiVersion: v1\nkind: Config\n")
    port = free_port()
    with running("mitmdump", home, [port], f"-p{port}", "--ssl-insecure", KUBECONFIG=str(tmp_path / "config")):
        api = Proxied(f"https://127.0.0.1:{stub.port}", home / "mitmproxy-ca-cert.pem", proxy_port=port)
        for plural in "invoices", "persistentvolumes":
            api.patch(f"/api/v1/{plural}/a", JSON_PATCH, MERGE)
    assert [seen.headers["Content-Type"] for seen in stub.seen] == [MERGE, "application/json-patch+json"]


def test_upstream_mode_carries_first_attempts_and_look_ups(cluster, direct, ns, start_stub, home):
    company, port = start_stub(CompanyProxy, hosts=()), free_port()
    flags = [f"--mode=upstream:http://127.0.0.1:{company.port}@{port}", "--set=upstream_auth=me:pass"]
    with running("mitmdump", home, [port], *flags, KUBECONFIG=str(cluster.kubeconfig)):
        api = Proxied(cluster.url, home / "mitmproxy-ca-cert.pem", cluster.admin_token, proxy_port=port)
        assert api.get(at(ns, "cronjobs", "batch/v1beta1"))["apiVersion"] == "batch/v1beta1"
        company.reply = lambda handler: handler.whole(b"", 403)
        # The watch takes the one open connection, so that the look-up behind the next call needs another.
        with api.stream(at(ns, "secrets?watch=1")):
            assert api.request("GET", at(ns, "ingresses", "extensions/v1beta1")).code == 503
    assert {seen.headers["Proxy-Authorization"] for seen in company.seen} == {"Basic bWU6cGFzcw=="}


def test_other_addons_can_edit_answer_or_kill_an_apiservers_flow(home, stub, tmp_path):
    (tmp_path / "other.py").write_text(OTHER_ADDON)
    port = free_port()
    flags = ["-s", tmp_path / "other.py", "-k", f"--mode=reverse:https://127.0.0.1:{stub.port}@{port}"]
    with running("mitmdump", home, [port], *flags):
        api = Api(f"https://127.0.0.1:{port}", home / "mitmproxy-ca-cert.pem")
        answer = api.request("DELETE", f"{THINGS}/a")
        assert (answer.code, answer.body) == (418, b"tea")
        assert api.request("DELETE", "/api/v1/namespaces/a/services/b/proxy/c", b"streams").code == 418
        assert api.request("PUT", f"{THINGS}/a", {}).headers["X-Seen"] == "yes"
        with pytest.raises(ConnectionError):
            api.request("POST", THINGS, {})
    assert [(seen.method, seen.body) for seen in stub.seen] == [("PUT", b'{"edited": true}')]


def test_other_addons_can_edit_the_head_of_an_upgrade(home, stub):
    port, upgrade = free_port(), {"Connection": "Upgrade", "Upgrade": "SPDY/3.1"}
    stub.reply = lambda handler: handler.whole(b"", 101, upgrade)
    flags = ["-k", f"--mode=reverse:https://127.0.0.1:{stub.port}@{port}", "--modify-headers=/~s/X-Added/yes"]
    with running("mitmdump", home, [port], *flags):
        api = Api(f"https://127.0.0.1:{port}", home / "mitmproxy-ca-cert.pem")
        answer = api.request("GET", "/api/v1/namespaces/a/pods/b/exec", headers=upgrade)
    assert (answer.code, answer.headers["X-Added"]) == (101, "yes")
