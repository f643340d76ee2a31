"""Scripts that load a kubeconfig of their own."""

import json
import sys

import pytest

from kubeshim.lab import programs
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import output_of
from tests.ways.support import NEW, OLD, entry_of, run, script, user_of, write_kubeconfig

# Python 2.7 comes without pip, and the host's pip cannot resolve for it, so these are all of the client's needs.
PYTHON_2_PACKAGES = """
    kubernetes==11.0.0 cachetools==3.1.1 certifi==2021.10.8 chardet==4.0.0 enum34==1.1.10 google-auth==1.35.0 idna==2.10
    ipaddress==1.0.23 oauthlib==3.1.0 pyasn1==0.4.8 pyasn1-modules==0.2.8 python-dateutil==2.8.2 PyYAML==5.4.1
    requests==2.27.1 requests-oauthlib==1.3.1 rsa==4.5 setuptools==44.1.1 six==1.16.0 urllib3==1.26.20
    websocket-client==0.59.0
"""


def python_2():
    """Return the interpreter, and the line with which a script finds the client."""

    def install(folder):
        target = "--python-version=2.7", "--abi=cp27mu", "--no-deps", "--no-compile", "--target", folder
        command = [sys.executable, "-m", "pip", "install", *target, *PYTHON_2_PACKAGES.split()]
        output_of("install kubernetes for Python 2.7", command)

    packages = cached("clients/kubernetes-11.0.0-python-2.7", install)
    return programs.python("2.7"), f"import site; site.addsitedir({str(packages)!r})\n"


@pytest.fixture
def own_kubeconfig(cluster, tmp_path):
    """Its users are not in kubeshim's kubeconfig, and its second cluster is not either."""
    elsewhere = entry_of(cluster, server=cluster.url.replace("127.0.0.1", "localhost"))
    clusters = {"own": entry_of(cluster, server=cluster.url + "/"), "viewer": entry_of(cluster), "unknown": elsewhere}
    users = {
        "own": user_of(cluster.authority.issue("own-user", ["system:masters"])),
        "viewer": {"token": cluster.viewer_token},
        "unknown": {"token": cluster.admin_token},
    }
    return write_kubeconfig(tmp_path / "own", clusters, users)


@pytest.mark.parametrize("release", ["python-2.7", OLD, NEW])
def test_its_own_kubeconfig_is_redirected_with_its_own_credentials(
    cluster, client, widget, own_kubeconfig, tmp_path, release
):
    interpreter, preamble = python_2() if release == "python-2.7" else (client(release).python, "")
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("MARK = 'theirs'")
    source = preamble + script("""
        namespace, path = sys.argv[1:]
        config.load_kube_config(path)
        patch(namespace, "file")
        viewer, unknown = (config.new_client_from_config(path, name) for name in ("viewer", "unknown"))
        seen = [whoami(), whoami(viewer), unknown.configuration.host, sys.modules["sitecustomize"].MARK]
        if hasattr(config, "load_kube_config_from_dict"):
            config.load_kube_config_from_dict(json.load(open(path)))
            patch(namespace, "dict")
        print(json.dumps(seen))
    """)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    before = own_kubeconfig.read_bytes()

    result = run(cluster.kubeconfig, interpreter, "-c", source, widget.namespace, own_kubeconfig, env=env)

    assert json.loads(result.stdout) == ["own-user", "viewer", f"https://localhost:{cluster.port}", "theirs"]
    assert widget.keys == ({"file"} if release == "python-2.7" else {"file", "dict"})
    assert own_kubeconfig.read_bytes() == before


def test_an_asyncio_script_is_redirected_also_from_a_subprocess_without_kubeconfig(
    cluster, client, widget, own_kubeconfig
):
    source = """if True:
        import asyncio, sys
        from kubernetes_asyncio import client, config

        async def main(namespace, path):
            async with await config.new_client_from_config(path) as api:
                await client.CoreV1Api(api).read_namespace(namespace)
                print(api.configuration.host, "sitecustomize" in sys.modules)

        asyncio.run(main(*sys.argv[1:]))
    """
    interpreter = client("24.2.0", package="kubernetes_asyncio").python
    result = run(
        cluster.kubeconfig, "env", "-u", "KUBECONFIG", interpreter, "-c", source, widget.namespace, own_kubeconfig
    )
    assert cluster.url not in result.stdout
    assert result.stderr == "kubeshim: 1 request came through, and nothing needed repair\n"
