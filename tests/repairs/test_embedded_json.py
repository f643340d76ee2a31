import pytest

from kubeshim.api.documents import encode
from kubeshim.lab.api import at

DATA = {"z": {"command": "a && é"}, "a": [1, 2]}
DEVICES = {
    "requests": [{"name": "one", "exactly": {"deviceClassName": "gpu"}}],
    "config": [{"opaque": {"driver": "lab.test", "parameters": DATA}}],
}


@pytest.fixture
def created_by_go(direct, ns):
    def create(plural, version, **fields):
        body = encode({"metadata": {"name": "x"}, **fields}).replace(b"&", rb"\u0026")
        direct.create(at(ns, plural, version), body)
        return at(ns, f"{plural}/x", version)

    return create


@pytest.mark.parametrize("release", ["24.2.0", "32.0.1"])
def test_a_controllers_revision_can_be_read_and_replaced(cluster, shim, direct, client, ns, created_by_go, release):
    path = created_by_go("controllerrevisions", "apps/v1", revision=1, data=DATA)

    def script(k8s):
        api = k8s.client.AppsV1Api()
        revision = api.read_namespaced_controller_revision("x", ns)
        revision.revision = 2
        api.replace_namespaced_controller_revision("x", ns, revision)

    assert client(release).fails(cluster, script).status == 422
    client(release).run(shim, script)
    stored = direct.get(path)
    assert (stored["revision"], stored["data"]) == (2, DATA)


@pytest.mark.parametrize(
    ("plural", "spec"),
    [("resourceclaims", {"devices": DEVICES}), ("resourceclaimtemplates", {"spec": {"devices": DEVICES}})],
)
def test_so_can_a_claim_with_opaque_parameters(shim, direct, created_by_go, plural, spec):
    path = created_by_go(plural, "resource.k8s.io/v1", spec=spec)
    edited = direct.get(path)
    edited["metadata"]["labels"] = {"a": "b"}
    assert direct.request("PUT", path, edited).code == 422
    stored = shim.replace(path, edited)
    assert (stored["metadata"]["labels"], stored["spec"]) == ({"a": "b"}, edited["spec"])


def test_a_real_change_is_still_rejected(trace, direct, created_by_go):
    path = created_by_go("controllerrevisions", "apps/v1", revision=1, data=DATA)
    traced = trace("PUT", path, direct.get(path) | {"data": {"a": "<"}})
    assert (traced.code, traced.notes, direct.get(path)["data"]) == (422, [], DATA)
