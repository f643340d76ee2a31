import pytest

from kubeshim.lab.api import at

BINDING = {"metadata": {"name": "x"}, "target": {"kind": "Node", "name": "n1"}}


@pytest.fixture
def new_pod(direct, ns):
    def create(name):
        spec = {"containers": [{"name": "app", "image": "app:1"}]}
        direct.create(at(ns, "pods"), {"metadata": {"name": name}, "spec": spec})

    return create


@pytest.mark.parametrize("release", ["12.0.1", "32.0.1", "37.0.3"])
@pytest.mark.parametrize("on_the_pod", [False, True])
def test_the_client_gets_its_binding_back(cluster, shim, direct, client, ns, new_pod, release, on_the_pod):
    def script(k8s, name):
        api, body = k8s.client.CoreV1Api(), BINDING | {"metadata": {"name": name}}
        bound = (
            api.create_namespaced_pod_binding(name, ns, body) if on_the_pod else api.create_namespaced_binding(ns, body)
        )
        return bound.kind, bound.metadata.name, bound.target.name

    new_pod("direct")
    new_pod("x")
    assert "target" in client(release).fails(cluster, script, "direct").message
    assert client(release).run(shim, script, "x") == ["Binding", "x", "n1"]
    assert direct.get(at(ns, "pods/x"))["spec"]["nodeName"] == "n1"
    assert client(release).fails(shim, script, "x").status == 409


def test_a_client_that_can_read_the_status_gets_it(trace, ns, new_pod):
    new_pod("x")
    traced = trace("POST", at(ns, "pods/x/binding"), BINDING)
    assert (traced.code, traced.json["kind"], traced.untouched) == (201, "Status", True)
