import pytest

from kubeshim.lab.api import at


@pytest.mark.parametrize("release", ["11.0.0", "12.0.1"])
def test_a_server_url_may_end_in_a_slash(cluster, shim, direct, client, ns, release):
    def script(k8s):
        api = k8s.client.ApiClient()
        api.configuration.host += "/"
        k8s.client.CoreV1Api(api).create_namespaced_config_map(ns, {"metadata": {"name": "x"}})
        return k8s.client.VersionApi(api).get_code().major

    assert client(release).fails(cluster, script).status == 404
    assert client(release).run(shim, script) == "1"
    assert direct.request("GET", at(ns, "configmaps/x")).code == 200


def test_an_empty_name_further_in_is_not_closed_up(trace, direct, ns):
    assert trace("GET", "/api/v1/namespaces//configmaps?limit=1").untouched
    assert trace("DELETE", f"/api/v1/namespaces//{ns}").code == 404
    assert direct.get(f"/api/v1/namespaces/{ns}")["status"]["phase"] == "Active"
