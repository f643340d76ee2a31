"""An old kubectl has one discovery cache for a cluster's URL, whether or not it gets there through `serve`'s proxy."""

import subprocess

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.processes import clean_environment
from kubeshim.lab.waiting import wait_for
from tests.support import network, tools
from tests.support.commands import entry_of, write_kubeconfig
from tests.support.manifests import NETWORKING, as_text, ingress


@pytest.mark.parametrize("version", ["1.17", pytest.param("1.21", marks=pytest.mark.slow)])
def test_a_direct_run_finds_no_removed_version_in_the_cache(serve, cluster, direct, ns, tmp_path, version):
    # kubectl uses no proxy for loopback. This name leads there through the company's.
    server, users = f"https://kubernetes.default:{cluster.port}", {"far": {"token": cluster.admin_token}}
    own = write_kubeconfig(tmp_path / "own", {"far": {"server": server, "insecure-skip-tls-verify": True}}, users)
    cache = tmp_path / f".kube/cache/discovery/kubernetes.default_{cluster.port}"

    def kubectl(proxy, command):
        words = [tools.kubectl(version), "--kubeconfig", own, "-n", ns, *command.split()]
        environment = clean_environment(HOME=str(tmp_path), HTTPS_PROXY=proxy)
        return subprocess.run(words, input=as_text(ingress()), capture_output=True, text=True, env=environment)

    with network.company_proxy() as (directly, _):
        far = write_kubeconfig(tmp_path / "far", {"far": entry_of(cluster, server=server)}, users)
        served = serve(kubeconfig=far, env={"HOME": str(tmp_path), "HTTPS_PROXY": directly})

        assert "created" in kubectl(served.proxy_url, "apply -f-").stdout
        assert (cache / "apps/v1/serverresources.json").exists()
        # With the version in its cache, kubectl would take the 404 to mean that the object is gone, and succeed.
        assert "no matches for kind" in kubectl(directly, "delete --ignore-not-found -f-").stderr
        direct.get(at(ns, "ingresses/x", NETWORKING))

        assert "ingresses.extensions" in kubectl(served.proxy_url, "api-resources -o name").stdout
        wait_for(lambda: "no matches for kind" in kubectl(directly, "get -f-").stderr, seconds=20)
