"""Every way to a cluster, and every kind of credential, under both `run` and `serve`."""

import base64
import json
import os
import shutil
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from kubeshim.lab.processes import clean_environment
from tests.support import network, tools
from tests.support.commands import NEW, entry_of, output, run, script, user_of, write_kubeconfig
from tests.support.servers import Handler, listening

# Records how it was called. Each call takes another certificate, as plugins that mint them do.
PLUGIN = f"""#!{sys.executable} -IS
import json, os, pathlib, sys
here, info = pathlib.Path(__file__).parent, json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open(here / "calls", "a") as calls:
    print(json.dumps({{"cluster": info["spec"].get("cluster"), "env": dict(os.environ)}}), file=calls)
if sys.argv[1] == "token":
    status = {{"token": os.environ["TOKEN"], "expirationTimestamp": "2000-01-01T00:00:00Z"}}
else:
    fresh = min(here.glob("fresh-*"))
    status = json.loads(fresh.read_text())
    fresh.unlink()
print(json.dumps({{"apiVersion": info["apiVersion"], "kind": "ExecCredential", "status": status}}))
"""

# The user that each context must arrive as.
EXPECTED = {
    "token": "admin",
    "token-file": "admin",
    "certificate": "admin",
    "inline-certificate": "inline",
    "exec-token": "admin",
    "exec-certificate": "minted-0",
    "insecure": "admin",
    "server-name": "admin",
    "prefix": "admin",
    "ipv6": "admin",
    "proxy-url": "admin",
    "https-proxy": "admin",
}


@pytest.fixture
def world(cluster, tmp_path):
    """Two kubeconfig files in different folders, full of relative paths, and the network that they describe."""
    first, second = tmp_path / "first", tmp_path / "second folder"
    (second / "bin").mkdir(parents=True)
    first.mkdir()
    shutil.copy(cluster.ca, first / "ca.crt")
    shutil.copy(cluster.admin_certificate.cert, second / "admin.crt")
    shutil.copy(cluster.admin_certificate.key, second / "admin.key")
    (second / "token").write_text(cluster.admin_token)
    (second / "bin" / "plugin").write_text(PLUGIN)
    (second / "bin" / "plugin").chmod(0o755)
    for number in range(2):
        cert, key = (file.read_text() for file in cluster.authority.issue(f"minted-{number}", ["system:masters"]))
        (second / "bin" / f"fresh-{number}").write_text(
            json.dumps({"clientCertificateData": cert, "clientKeyData": key})
        )

    def plugin(returns):
        variables = [{"name": "TOKEN", "value": cluster.admin_token}]
        fields = {"command": "./bin/plugin", "args": [returns], "env": variables, "provideClusterInfo": True}
        return {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", **fields}}

    inline = user_of(cluster.authority.issue("inline", ["system:masters"]))
    users = dict.fromkeys(EXPECTED, {"token": cluster.admin_token}) | {  # noqa: RUF024
        "token-file": {"tokenFile": "token"},
        "certificate": {"client-certificate": "admin.crt", "client-key": "./bin/../admin.key"},
        "inline-certificate": {f"{key}-data": _base64(path) for key, path in inline.items()},
        "exec-token": plugin("token"),
        "exec-certificate": plugin("certificate"),
        "impersonation": {"token": cluster.admin_token, "as": "somebody"},
    }
    with ExitStack() as stack:
        named_proxy, asked_named = stack.enter_context(network.company_proxy())
        usual_proxy, asked_usual = stack.enter_context(network.company_proxy())
        ipv6 = stack.enter_context(network.gateway(cluster.server_certificate, cluster.api, host="::1"))
        gateway = stack.enter_context(network.gateway(cluster.server_certificate, cluster.api, "/k8s/clusters/c-1"))
        only_by_name = cluster.authority.issue("by-name", hosts=["by-name.test"])
        by_name = stack.enter_context(network.gateway(only_by_name, cluster.api))
        usual = entry_of(cluster, **{"certificate-authority": "ca.crt"})
        far = usual | {"server": f"https://kubernetes.default:{cluster.port}"}
        clusters = dict.fromkeys(users, usual) | {
            "insecure": {"server": f"https://127.0.0.1:{by_name}", "insecure-skip-tls-verify": True},
            "server-name": usual | {"server": f"https://127.0.0.1:{by_name}", "tls-server-name": "by-name.test"},
            "prefix": usual | {"server": f"https://127.0.0.1:{gateway}/k8s/clusters/c-1"},
            "ipv6": usual | {"server": f"https://[::1]:{ipv6}"},
            "proxy-url": far | {"proxy-url": named_proxy},
            "https-proxy": far,
            "broken": usual | {"certificate-authority": "gone.crt"},
        }
        files = write_kubeconfig(first / "config", clusters, {}), write_kubeconfig(second / "config", {}, users)
        env = {
            "KUBECONFIG": os.pathsep.join(map(str, files)),
            "https_proxy": usual_proxy,
            "NO_PROXY": "127.0.0.0/8,::1",
        }
        yield SimpleNamespace(env=env, asked=(asked_named, asked_usual), calls=second / "bin" / "calls")


def _base64(path):
    with open(path, "rb") as file:
        return base64.b64encode(file.read()).decode()


@pytest.fixture(params=["run", "serve"])
def through(request, serve):
    """Return a function that gives a command's output, with kubeshim started in that environment."""

    def output_of(command, env):
        if request.param == "run":
            return run(None, *command, env=env).stdout
        served = serve(kubeconfig=env["KUBECONFIG"], env=env)
        return output(command, env=clean_environment(**env | served.exports))

    return output_of


def test_each_context_reaches_its_cluster_as_its_user(through, world, cluster, client, widget):
    source = script("""
        import subprocess
        namespace, kubectl, *contexts = sys.argv[1:]
        users = {}
        for context in contexts:
            api = config.new_client_from_config(context=context)
            patch(namespace, context, api)
            users[context] = whoami(api)
        for context in "impersonation", "exec-certificate":
            ask = [kubectl, "--context", context, "auth", "whoami", "-ojsonpath={.status.userInfo.username}"]
            users["kubectl " + context] = subprocess.check_output(ask, text=True)
        print(json.dumps([users, os.environ["https_proxy"]]))
    """)
    command = client(NEW).python, "-c", source, widget.namespace, tools.kubectl(), *EXPECTED

    users, commands_proxy = json.loads(through(command, world.env))

    assert users == EXPECTED | {"kubectl impersonation": "somebody", "kubectl exec-certificate": "minted-1"}
    assert widget.keys == set(EXPECTED)
    assert commands_proxy != world.env["https_proxy"]
    assert [set(asked) for asked in world.asked] == [{f"kubernetes.default:{cluster.port}"}] * 2
    calls = [json.loads(line) for line in world.calls.read_text().splitlines()]
    assert len(calls) > 3, "the expired token was not refreshed"
    for call in calls:
        assert call["cluster"]["server"] == cluster.url
        assert base64.b64decode(call["cluster"]["certificate-authority-data"]) == cluster.ca.read_bytes()
        assert call["env"].items() >= world.env.items()
        assert "HTTP_PROXY" not in call["env"]


def test_rotated_credentials_are_followed_and_refreshed_tokens_are_kept(through, cluster, client, tmp_path):
    certificate, later = (cluster.authority.issue(name) for name in ("before", "after"))
    provider = {"name": "oidc", "config": {"client-id": "x", "refresh-token": "spent"}}
    users = {
        "files": user_of(certificate),
        "inline": {"token": cluster.viewer_token},
        "oidc": {"auth-provider": provider},
    }
    path = write_kubeconfig(tmp_path / "config", dict.fromkeys(users, entry_of(cluster)), users)
    source = script(f"""
        import shutil, subprocess, time

        def user(context):
            return whoami(config.new_client_from_config(context=context))

        def wait_until_in(text, file):
            while text not in open(file).read():
                time.sleep(0.05)

        seen = [user("files"), user("inline")]
        shutil.copy({str(later.cert)!r}, {str(certificate.cert)!r})
        shutil.copy({str(later.key)!r}, {str(certificate.key)!r})
        seen.append(user("files"))
        store = "config", "set-credentials", "oidc", "--auth-provider-arg=refresh-token=fresh"
        subprocess.run([{str(tools.kubectl())!r}, *store], check=True, capture_output=True)
        text = open({str(path)!r}).read().replace({cluster.viewer_token!r}, {cluster.admin_token!r})
        open({str(path)!r}, "w").write(text)
        wait_until_in({cluster.admin_token!r}, os.environ["KUBECONFIG"])
        print(json.dumps([*seen, user("inline")]))
    """)

    seen = through([client(NEW).python, "-c", source], {"KUBECONFIG": str(path)})

    assert json.loads(seen) == ["before", "viewer", "after", "admin"]
    saved = yaml.safe_load(path.read_text())
    assert saved["users"][2]["user"]["auth-provider"]["config"] == {"client-id": "x", "refresh-token": "fresh"}
    assert saved["clusters"][0]["cluster"] == entry_of(cluster)


def test_a_program_with_the_real_kubeconfig_still_gets_through_the_company_proxy(cluster):
    far = cluster.write_kubeconfig(
        cluster.admin_token, cluster={"server": f"https://kubernetes.default:{cluster.port}"}
    )
    with network.company_proxy() as (proxy, _):
        result = run(far, tools.kubectl(), "--kubeconfig", far, "get", "--raw=/livez", env={"HTTPS_PROXY": proxy})
    assert result.stdout == "ok"


def test_a_script_that_sets_its_proxy_from_the_variable(through, cluster, client, widget):
    source = script("""
        config.load_kube_config()
        configuration = client.Configuration()
        configuration.proxy = os.environ["HTTP_PROXY"]
        patch(sys.argv[1], "a", client.ApiClient(configuration))
    """)
    with network.company_proxy() as (proxy, asked):
        far = cluster.write_kubeconfig(
            cluster.admin_token, cluster={"server": f"https://kubernetes.default:{cluster.port}"}
        )
        env = {"KUBECONFIG": str(far), "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        through([client("11.0.0").python, "-c", source, widget.namespace], env)
    assert widget.keys == {"a"}
    assert set(asked) == {f"kubernetes.default:{cluster.port}"}


def test_a_plain_http_server_gets_the_credentials_that_it_would_get_directly(through, cluster, client):
    class Echo(Handler):
        def answer(self):
            self.whole(self.headers.get("Authorization", "nobody").encode())

    source = script("config.load_kube_config(); print(client.CoreV1Api().read_namespaced_pod_log('p', 'default'))")
    with listening(Echo) as port:
        plain = cluster.write_kubeconfig("secret", cluster={"server": f"http://127.0.0.1:{port}"})
        env = {"KUBECONFIG": str(plain)}
        for command, seen in [
            ([tools.kubectl(), "get", "--raw=/who"], "nobody"),
            ([client("34.1.0").python, "-c", source], "Bearer secret"),
        ]:
            assert through(command, env).strip() == output(command, env=clean_environment(**env)).strip() == seen
