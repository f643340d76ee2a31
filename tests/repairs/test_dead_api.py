from contextlib import contextmanager

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.verbless import API_SERVICES
from kubeshim.lab.waiting import wait_for

ROOT = "/apis/dead.test/v1"


@contextmanager
def registered_dead(direct):
    spec = {"group": "dead.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 10}
    service = {"service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": True}
    direct.create(API_SERVICES, {"metadata": {"name": "v1.dead.test"}, "spec": spec | service})
    wait_for(lambda: direct.request("GET", ROOT).code == 503)
    yield
    direct.delete(f"{API_SERVICES}/v1.dead.test")
    wait_for(lambda: direct.request("GET", ROOT).code == 404)


@pytest.fixture
def dead_api(direct):
    with registered_dead(direct):
        yield


def test_client_11_finds_a_kind_past_a_dead_api(cluster, shim, client, dead_api, config_map, ns, tmp_path):
    def script(k8s, cache):
        from kubernetes import dynamic

        resources = dynamic.DynamicClient(k8s.client.ApiClient(), cache_file=cache).resources
        return resources.get(kind="ConfigMap").get("x", namespace=ns).data.keep

    assert client("11.0.0").fails(cluster, script, str(tmp_path / "direct")).status == 503
    assert client("11.0.0").run(shim, script, str(tmp_path / "shim")) == "1"


def test_other_clients_and_calls_keep_the_503(shim, dead_api, ns):
    assert shim.as_client("12.0.1").request("GET", ROOT).code == 503
    assert shim.as_client("11.0.0").request("GET", at(ns, "things", "dead.test/v1")).code == 503
