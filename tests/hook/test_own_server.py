"""Scripts that name their own kubeconfig, server, CA or proxy."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from kubeshim.lab.api import Api
from kubeshim.lab.processes import clean_environment, finish
from kubeshim.lab.releases import client_python
from tests.support import network
from tests.support.commands import entry_of, user_of, write_kubeconfig
from tests.support.servers import Handler, listening

NO_KUBECONFIG = {"HOME": "/nonexistent"}
OWN_HOST = "api = connect(settings(ADMIN, host=URL, ssl_ca_cert=CA))\n"


@pytest.fixture(scope="module")
def lab(cluster):
    by_name = cluster.authority.issue("by-name", hosts=["by-name.test"])
    with network.gateway(by_name, cluster.api, "/k8s/c-1") as port:
        yield {
            "URL": cluster.url,
            "CA": cluster.ca,
            "WRONG_CA": cluster.admin_certificate.cert,
            "ADMIN": cluster.admin_token,
            "VIEWER": cluster.viewer_token,
            "OWN": list(cluster.authority.issue("own-user", ["system:masters"])),
            "BY_NAME": f"https://127.0.0.1:{port}/k8s/c-1",
        }


@pytest.fixture(scope="module")
def far(serve_for_module, cluster):
    """A cluster that only the company's proxy can reach, and a kubeshim that has not been told of that proxy."""
    server = f"https://kubernetes.default:{cluster.port}"
    kubeconfig = cluster.write_kubeconfig(cluster.admin_token, cluster={"server": server})
    exports = serve_for_module(kubeconfig=kubeconfig).exports
    env = {name: exports[name] for name in ("KUBECONFIG", "PYTHONPATH")}
    with network.company_proxy() as (proxy, asked):
        yield SimpleNamespace(server=server, kubeconfig=kubeconfig, proxy=proxy, asked=asked, env=env)


def test_its_own_host_with_a_token_or_a_certificate_and_no_kubeconfig(script, lab):
    source = """
        with_token = settings(VIEWER, host=URL, ssl_ca_cert=CA)
        show(old_version(connect(settings(ADMIN, host=URL, ssl_ca_cert=CA))), "KUBECONFIG" in os.environ)
        show(whoami(connect(with_token)), with_token.host)
        show(whoami(connect(settings(host=URL + "/", ssl_ca_cert=CA, cert_file=OWN[0], key_file=OWN[1]))))
        show(whoami(connect(settings(host=URL, ssl_ca_cert=CA))))
    """
    result = script.run(source, NO_KUBECONFIG, **lab)
    assert result.shown == ["repaired", False, "viewer", lab["URL"], "own-user", 403]
    assert "kubeshim: own-server: applied by the import hook" in result.stderr


def test_the_server_is_checked_as_the_script_would_check_it(script, hooked, lab):
    source = """
        ways = [
            dict(host=URL, ssl_ca_cert=CA),
            dict(host=URL, ssl_ca_cert=WRONG_CA),
            dict(host=URL),
            dict(host=URL, verify_ssl=False),
            dict(host=BY_NAME, ssl_ca_cert=CA),
        ]
        names = ["by-name.test", "other.test"]
        if hasattr(settings(), "tls_server_name"):
            ways += [dict(host=BY_NAME, ssl_ca_cert=CA, tls_server_name=name) for name in names]
        if not is_asynchronous:
            ways += [dict(host=BY_NAME, ssl_ca_cert=CA, assert_hostname=name) for name in names + [False]]
            ways += [dict(host=BY_NAME, ssl_ca_cert=WRONG_CA, assert_hostname=False)]
        show(*[old_version(connect(settings(ADMIN, **way))) for way in ways])
    """
    directly, through = script.shown(source, {}, **lab), script.shown(source, hooked, **lab)
    # Directly, a server that passes the check has no such version.
    assert through == ["repaired" if outcome == 404 else 503 for outcome in directly]
    assert through[:5] == ["repaired", 503, 503, "repaired", 503]


def test_its_own_kubeconfig_and_its_own_sitecustomize(script, hooked, cluster, tmp_path):
    elsewhere = entry_of(cluster, server=cluster.url.replace("127.0.0.1", "localhost"))
    certificate = cluster.authority.issue("in-own-file", ["system:masters"])
    users = {"own": user_of(certificate), "viewer": {"token": cluster.viewer_token}}
    own = write_kubeconfig(tmp_path / "own", {"own": elsewhere, "viewer": entry_of(cluster)}, users)
    before = own.read_bytes()
    (tmp_path / "sitecustomize.py").write_text("MARK = 'theirs'")
    source = """
        api = connect(loaded(PATH))
        show(old_version(api), whoami(api), whoami(connect(loaded(PATH, "viewer"))), sys.modules["sitecustomize"].MARK)
    """
    shown = script.shown(source, {"PYTHONPATH": f"{hooked['PYTHONPATH']}:{tmp_path}"}, PATH=own)
    assert shown == ["repaired", "in-own-file", "viewer", "theirs"]
    assert own.read_bytes() == before


def test_what_it_changes_after_loading_the_generated_kubeconfig_applies_to_the_real_cluster(script, hooked, lab):
    source = """
        late = connect(loaded())
        late.configuration.host = URL.replace("127.0.0.1", "localhost")
        show(old_version(late), old_version(connect(loaded(ssl_ca_cert=CA))))
        show(old_version(connect(loaded(ssl_ca_cert=WRONG_CA))))
        show(whoami(connect(loaded(api_key={}, refresh_api_key_hook=None, cert_file=OWN[0], key_file=OWN[1]))))
    """
    assert script.shown(source, hooked, **lab) == ["repaired", "repaired", 503, "own-user"]


def test_its_own_proxy_is_asked_for_the_real_cluster(script, far, lab):
    source = """
        show(old_version(connect(loaded(proxy=PROXY, no_proxy="localhost,127.0.0.1"))))
        show(old_version(connect(settings(ADMIN, host=FAR, ssl_ca_cert=CA, proxy=PROXY))))
    """
    assert script.shown(source, far.env, PROXY=far.proxy, FAR=far.server, **lab) == ["repaired", "repaired"]
    assert set(far.asked) == {far.server.removeprefix("https://")}


@pytest.mark.parametrize(
    "release",
    [
        "python-2.7",
        "asyncio-37.3.0",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("37.0.3", "aio-37.0.3")),
    ],
)
def test_an_exec_goes_through_its_own_proxy_too(script_on, far, release):
    source = """
        stream = importlib.import_module(PACKAGE + ".stream")
        os.environ["https_proxy"] = PROXY
        arguments = dict(name="absent", namespace="default", command=["ls"], stdout=True)
        try:
            if is_asynchronous:
                call(client.CoreV1Api(call(stream.WsApiClient, loaded())).connect_get_namespaced_pod_exec, **arguments)
            else:
                stream.stream(client.CoreV1Api(connect(loaded())).connect_get_namespaced_pod_exec, **arguments)
        except Exception as error:
            show(str(error))
    """
    [message] = script_on(release).shown(source, far.env, PROXY=far.proxy)
    assert "Handshake status 404" in message or message.startswith("404")


def test_a_proxy_from_the_variable_means_the_users_own(script_on, far):
    source = "show(old_version(connect(loaded(proxy=os.environ['HTTP_PROXY']))))"
    env = {"KUBECONFIG": str(far.kubeconfig), "HTTP_PROXY": far.proxy}
    assert script_on("12.0.1").run(source, env).shown == ["repaired"]


def test_no_other_caller_gets_its_route_or_its_proxy_login(script_on, shim, hooked):
    logins = []

    class Recording(Handler):
        def answer(self):
            logins.append(self.headers.get("Proxy-Authorization"))
            self.whole(b"{}")

    source = """
        old_version(connect(settings(host=HOST, proxy=PROXY, proxy_headers={"Proxy-Authorization": "Own 1"})))
        show(*[answer["url"] for answer in sys.modules["_kubeshim_hook.routes"]._answers.values()])
    """
    with listening(Recording) as proxy, listening(Recording) as server:
        host = f"http://127.0.0.1:{server}"
        [url] = script_on("24.2.0").shown(source, hooked, HOST=host, PROXY=f"http://127.0.0.1:{proxy}")
        assert set(logins) == {"Own 1"}
        logins.clear()
        endpoint, _, secret = url.rpartition("/")
        for path in "/version", f"/{secret[:-1]}/version", f"/{secret}0/version":
            assert Api(endpoint, shim.ca).request("GET", path).code == 403
        assert Api(shim.proxy_url, shim.ca).request("GET", f"{host}/version").code == 200
    assert logins == [None]
    assert secret not in shim.log


def test_a_script_follows_a_restart_and_never_goes_round_a_stopped_kubeshim(script_on, serve, lab, tmp_path):
    folder = tmp_path / ("too-long-for-a-socket" * 5)
    folder.mkdir()
    first, script = serve(folder=folder), script_on("12.0.1")
    env = {"PYTHONPATH": first.exports["PYTHONPATH"]}
    command = script.command(f"{OWN_HOST}while sys.stdin.readline(): show(old_version(api))", **lab)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=clean_environment(**env), **pipes) as process:

        def ask():
            process.stdin.write(b"\n")
            return json.loads(process.stdout.readline())

        assert ask() == "repaired"
        first.process.terminate()
        first.process.wait()
        assert ask() == "MaxRetryError"
        assert script.shown(f"{OWN_HOST}show(old_version(api))", env, **lab) == ["Gone"]
        serve(folder=folder)
        assert ask() == "repaired"


def test_in_cluster_config_needs_no_flag(script, hooked, cluster, tmp_path):
    (tmp_path / "token").write_text(cluster.admin_token)
    source = """
        config.incluster_config.SERVICE_TOKEN_FILENAME, config.incluster_config.SERVICE_CERT_FILENAME = TOKEN, CA
        call(config.load_incluster_config)
        show(old_version(connect()))
    """
    env = hooked | {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port)}
    assert script.shown(source, env, TOKEN=tmp_path / "token", CA=cluster.ca) == ["repaired"]


def test_pykube_with_its_own_file(cluster, hooked):
    source = """if True:
        import pykube, sys
        api = pykube.HTTPClient(pykube.KubeConfig.from_file(sys.argv[1]))
        print(api.get(version="batch/v1beta1", url="cronjobs").status_code)
    """
    command = [client_python("23.6.0", "pykube-ng"), "-c", source, cluster.write_kubeconfig(cluster.admin_token)]
    assert [finish(command, env=clean_environment(**env)).stdout for env in ({}, hooked)] == ["404\n", "200\n"]


@pytest.mark.parametrize("flags", [["--no-hook"], ["--disable", "own-server"]])
def test_switched_off_the_script_goes_to_its_server_directly(script_on, lab, flags):
    source = f"{OWN_HOST}show(old_version(api), 'PYTHONPATH' in os.environ)"
    result = script_on("12.0.1").run(source, NO_KUBECONFIG, flags, **lab)
    assert result.shown == [404, flags != ["--no-hook"]]
    assert result.stderr.startswith("kubeshim: no request came through")


def test_it_steps_aside_from_a_check_that_kubeshim_cannot_make_and_says_so(script_on, lab):
    pin = "api.rest_client.pool_manager.connection_pool_kw['assert_fingerprint'] = '00' * 32"
    result = script_on("12.0.1").run(f"{OWN_HOST}{pin}\nshow(old_version(api))", NO_KUBECONFIG, **lab)
    assert result.shown == ["MaxRetryError"]
    assert "own-server: stepped aside in kubernetes.client.rest: kubeshim cannot take over" in result.stderr


@pytest.mark.parametrize("prefix", ["", "/k8s/c-1"])
def test_it_can_follow_its_own_servers_redirection(script, hooked, cluster, prefix):
    class ServiceProxy(Handler):
        """The apiserver sends a call for the root of a Service on to the same path with a slash."""

        def answer(self):
            if self.path.endswith("/proxy"):
                self.whole(b"", 301, {"Location": f"{self.path}/"})
            else:
                self.whole(self.path.encode(), headers={"Content-Type": "text/plain"})

    source = """
        api = client.CoreV1Api(connect(settings(host=URL, ssl_ca_cert=CA)))
        show(outcome(api.connect_get_namespaced_service_proxy, "web", "shop"))
    """
    with listening(ServiceProxy, cluster.authority.issue("redirecting", hosts=["127.0.0.1"])) as port:
        values = {"URL": f"https://127.0.0.1:{port}{prefix}", "CA": cluster.ca}
        directly, through = script.shown(source, {}, **values), script.shown(source, hooked, **values)
    assert through == directly == [f"{prefix}/api/v1/namespaces/shop/services/web/proxy/"]


@pytest.fixture(scope="module")
def moved(cluster, serve_for_module):
    """A server that sends every call on to another https host, and a kubeshim in front of it."""

    class Elsewhere(Handler):
        def answer(self):
            if self.path.startswith("/first"):
                self.whole(b"", 302, {"Location": "/second?page=2"})
            else:
                text = f"{self.path} with token: {'Authorization' in self.headers}"
                self.whole(text.encode(), headers={"Content-Type": "text/plain"})

    class Moved(Handler):
        def answer(self):
            name = self.path.split("/")[-2]
            if name in places:
                self.whole(b"", 302, {"Location": places[name]})
            else:
                self.whole(self.path.encode(), headers={"Content-Type": "text/plain"})

    certificate = cluster.authority.issue("moved", hosts=["127.0.0.1", "localhost"])
    other_name = cluster.authority.issue("other", hosts=["other.test"])
    with (
        listening(Moved, certificate) as port,
        listening(Elsewhere, certificate) as trusted,
        listening(Elsewhere, other_name) as untrusted,
    ):
        places = {
            "trusted": f"https://localhost:{trusted}/first",
            "untrusted": f"https://localhost:{untrusted}/first",
            "inside": "/k8s/c-1/in/side",
            "outside": "/log/in",
        }
        url = f"https://127.0.0.1:{port}/k8s/c-1"
        kubeconfig = cluster.write_kubeconfig("token", cluster={"server": url})
        exports = serve_for_module(kubeconfig=kubeconfig).exports
        env = {name: exports[name] for name in ("KUBECONFIG", "PYTHONPATH")}
        yield SimpleNamespace(url=url, kubeconfig=kubeconfig, env=env)


def test_it_follows_a_redirect_to_another_host_and_checks_that_host(script, moved, cluster):
    source = """
        own, from_kubeconfig = settings("token", host=URL, ssl_ca_cert=CA), loaded()
        for configuration, name in (own, "trusted"), (from_kubeconfig, "trusted"), (own, "outside"), (own, "untrusted"):
            show(outcome(client.CoreV1Api(connect(configuration)).connect_get_namespaced_service_proxy, name, "shop"))
    """
    values = {"URL": moved.url, "CA": cluster.ca}
    *directly, refused = script.shown(source, {"KUBECONFIG": str(moved.kubeconfig)}, **values)
    assert directly == ["/second?page=2 with token: False"] * 2 + ["/log/in"]
    assert refused in ("MaxRetryError", "ClientConnectorCertificateError")
    assert script.shown(source, moved.env, **values) == [*directly, 503]


def test_pykube_follows_redirects(moved):
    source = """if True:
        import pykube, sys
        for configuration in pykube.KubeConfig.from_file(sys.argv[1]), pykube.KubeConfig.from_env():
            for name in "inside", "trusted":
                print(pykube.HTTPClient(configuration).get(url=f"services/{name}/proxy", namespace="shop").text)
    """
    command = [client_python("23.6.0", "pykube-ng"), "-c", source, moved.kubeconfig]
    directly, through = (
        finish(command, env=clean_environment(**env)) for env in ({"KUBECONFIG": str(moved.kubeconfig)}, moved.env)
    )
    assert directly.stdout.splitlines() == ["/k8s/c-1/in/side", "/second?page=2 with token: True"] * 2
    assert through.stdout == directly.stdout, through.stderr
