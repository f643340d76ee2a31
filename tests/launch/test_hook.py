"""Scripts that load a kubeconfig of their own."""

import json

import pytest

from tests.support.commands import NEW, OLD, entry_of, run, script, user_of, write_kubeconfig
from tests.support.python2 import python_2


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
