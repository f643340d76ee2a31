"""`kubeshim serve` as a service: its exports, its folder, its admin listener, its log and its end."""

import http.client
import json
import signal
import ssl
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from kubeshim.lab.api import MERGE, Api, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.waiting import free_port, wait_for
from tests.support import network
from tests.support.commands import NEW, OLD, entry_of, kubeshim, output, script, whoami, write_kubeconfig
from tests.support.served import api_of


def test_exports_suit_a_shell_and_a_restart_in_that_shell_changes_nothing(serve, cluster, tmp_path):
    folder = tmp_path / "it's $(here)"
    folder.mkdir()
    first = serve(folder=folder)
    echo = '. "$0"; printf "%s\\n" "$KUBECONFIG" "$HTTP_PROXY" "$HTTPS_PROXY" "$KUBECACHEDIR" "$PYTHONPATH"'
    assert output(["sh", "-c", echo, folder / "env"], env={}).splitlines() == list(first.exports.values())
    wait_for(lambda: (folder / "env").read_text() in first.log)
    private = first.kubeconfig.parent
    assert {path.stat().st_mode & 0o077 for path in (private, *private.rglob("*"))} == {0}
    written = first.kubeconfig.read_bytes()

    beside = serve(folder=folder)
    assert beside.kubeconfig != first.kubeconfig
    assert first.kubeconfig.read_bytes() == written

    first.process.terminate()
    assert first.process.wait() == 0
    again = serve(folder=folder, kubeconfig=first.kubeconfig, env=first.exports)
    assert again.exports == first.exports
    assert again.kubeconfig.read_bytes() == written
    assert whoami(again) == "admin"


def test_in_a_shell_that_has_read_the_exports_the_doctor_checks_the_cluster_itself(shim, cluster):
    report = kubeshim("doctor", "--profile", "24.2.0", env=shim.exports).stdout
    assert f"at 127.0.0.1:{cluster.port}," in report
    assert "batch/v1beta1 cronjobs: use batch/v1" in report


@pytest.mark.parametrize("release", ["34.1.0", NEW])
def test_clients_that_read_the_proxy_variables_themselves(shim, client, widget, release):
    source = script("config.load_kube_config(); patch(sys.argv[1], 'a'); print(client.ApiClient().configuration.proxy)")
    proxy = output([client(release).python, "-c", source, widget.namespace], env=clean_environment(**shim.exports))
    assert (proxy.strip(), widget.keys) == (shim.proxy_url, {"a"})


def test_a_rotated_cluster_authority_is_followed_on_the_same_port(serve, cluster, tmp_path):
    wrong = cluster.write_kubeconfig(cluster.admin_token, cluster={"certificate-authority": str(tmp_path / "ca.crt")})
    (tmp_path / "ca.crt").write_bytes(cluster.admin_certificate.cert.read_bytes())
    served = serve(kubeconfig=wrong)
    assert served.request("GET", "/version").code == 503
    (tmp_path / "ca.crt").write_bytes(cluster.ca.read_bytes())
    wait_for(lambda: served.request("GET", "/version").code == 200, seconds=30)


def test_metrics_logs_and_a_drain(serve, cluster, direct, widget, ns):
    listen, proxy, admin = (f"127.0.0.1:{free_port()}" for _ in range(3))
    env = {"KUBESHIM_PROXY_LISTEN": proxy, "KUBESHIM_LOG_FORMAT": "json", "KUBESHIM_DRAIN_SECONDS": "200"}
    served = serve("--listen", listen, "--admin-listen", admin, "--verbose", env=env)
    assert (served.url, served.proxy_url) == (f"https://{listen}", f"http://{proxy}")
    probes = Api(f"http://{admin}", cluster.ca)

    def metrics():
        families = text_string_to_metric_families(probes.request("GET", "/metrics").body.decode())
        samples = [sample for family in families for sample in family.samples]
        return {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}

    assert [probes.request("GET", path).code for path in ("/healthz", "/readyz", "/api")] == [200, 200, 404]
    widget.patch(served.as_client(OLD), "a").ok()
    served.request("PATCH", f"{widget.path}/status", {"status": {"observedGeneration": 1}}, MERGE)
    served.request("GET", at(ns, "pods/x/exec?command=hunter2&access_token=hunter2"))
    served.request("GET", at(ns, "services/x/proxy/hunter2"))
    before = metrics()
    assert before["kubeshim_repairs_total", "patch-type", f"python/{OLD}"] == 1
    assert before["kubeshim_refusals_total", "other", "status-subresource"] == 1
    assert before["kubeshim_requests_total", "200", "patch"] == 1
    assert before["kubeshim_request_duration_seconds_count", "patch"] == 2
    for number in range(3):
        replace(served, user_agent=f"made-up/{number}").request("GET", at(ns, f"pods/{number}/exec"))
    assert metrics().keys() == before.keys()

    # This watch ends within the drain, so it counts as a request in flight.
    with served.stream(at(ns, "configmaps?watch=1&timeoutSeconds=100")) as watch:
        assert metrics()["kubeshim_open_watches",] == 1
        served.process.send_signal(signal.SIGTERM)
        wait_for(lambda: probes.request("GET", "/readyz").code == 503)
        direct.create(at(ns, "configmaps"), {"metadata": {"name": "late"}})
        assert json.loads(watch.readline())["object"]["metadata"]["name"] == "late"
    assert served.process.wait() == 0

    lines = [json.loads(line) for line in served.log.splitlines() if not line.startswith("export ")]
    [patch] = [line for line in lines if line.get("path") == widget.path]
    assert (patch["code"], patch["notes"]) == (200, {"patch-type repaired": 1})
    assert any(line.get("path") == at(ns, "services/x/proxy") for line in lines)
    assert "hunter2" not in served.log
    assert cluster.admin_token not in served.log


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "127.0.0.1:{busy}"], "cannot listen on 127.0.0.1:"),
        (["--admin-listen", "127.0.0.1:{busy}"], "cannot listen on 127.0.0.1:"),
        (["--env-file", "absent/env"], "cannot write absent/env"),
        (["--in-cluster"], "works only in a pod"),
        (["--restart-policy", "OnFailure"], "--restart-policy needs --exit-after"),
    ],
)
def test_a_mistake_gets_one_line(cluster, tmp_path, flags, cause):
    env = {"KUBECONFIG": str(cluster.kubeconfig), "XDG_STATE_HOME": str(tmp_path)}
    result = kubeshim("serve", *(flag.format(busy=cluster.port) for flag in flags), env=env, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in line


def test_a_log_that_nobody_reads_does_not_stop_the_traffic(cluster, tmp_path):
    command = [*KUBESHIM, "serve", "--verbose", "--kubeconfig", cluster.kubeconfig, "--state-dir", tmp_path]
    with tethered(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=clean_environment()) as process:
        api = api_of(Path(process.stdout.readline().decode().strip().partition("=")[2]), tmp_path)
        with closing(api.connect()) as connection:
            # Each line is about 2 kB, and a pipe holds 64.
            for _ in range(60):
                answer = api.send(connection, "GET", "/" + "x" * 2000)
                assert (answer.status, bool(answer.read())) == (404, True)
        process.terminate()
        assert process.wait() == 0


def test_clusters_that_share_an_address_are_told_apart_by_name_and_else_the_current_one_is_meant(
    serve, cluster, tmp_path
):
    with network.company_proxy() as (first, asked_first), network.company_proxy() as (second, asked_second):
        clusters = {
            "before": entry_of(cluster, **{"proxy-url": f"http://127.0.0.1:{free_port()}"}),
            "current": entry_of(cluster, **{"proxy-url": first}),
            "named": entry_of(cluster, **{"proxy-url": second, "tls-server-name": "kubernetes.default"}),
        }
        served = serve(kubeconfig=write_kubeconfig(tmp_path / "config", clusters, {}, current="current"))
        proxy, tls = urlsplit(served.proxy_url), ssl.create_default_context(cafile=served.ca)
        for name, asked in ("127.0.0.1", asked_first), ("kubernetes.default", asked_second):
            with closing(http.client.HTTPConnection(proxy.hostname, proxy.port)) as connection:
                connection.set_tunnel("127.0.0.1", cluster.port)
                connection.connect()
                connection.sock = tls.wrap_socket(connection.sock, server_hostname=name)
                assert (served.send(connection, "GET", "/livez").read(), len(asked)) == (b"ok", 1)
