import json

import pytest

from kubeshim.lab.api import at

LABELS = {"app": "x"}
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def test_each_credential_is_the_user_that_it_claims(cluster, direct, ns):
    direct.create(at(ns, "serviceaccounts"), {"metadata": {"name": "robot"}})
    robot = direct.create(at(ns, "serviceaccounts/robot/token"), {"spec": {}})["status"]["token"]
    callers = {
        "admin": direct.as_user(certificate=cluster.admin_certificate),
        "viewer": direct.as_user(cluster.viewer_token),
        "other": direct.as_user(certificate=cluster.authority.issue("other")),
        f"system:serviceaccount:{ns}:robot": direct.as_user(robot),
    }
    for name, caller in callers.items():
        assert caller.create(WHO_AM_I, {})["status"]["userInfo"]["username"] == name
        assert caller.request("GET", at(ns, "pods")).code == (200 if name == "admin" else 403)


def test_the_audit_log_counts_requests(direct, audit, ns):
    with audit.requests() as seen:
        direct.get(at(ns, "pods"))
    assert [(event["verb"], event["requestURI"]) for event in seen] == [("list", at(ns, "pods"))]


def test_a_script_takes_what_it_uses_along_and_brings_failures_back(cluster, client, ns):
    def name(number):
        return f"map-{json.dumps(number)}"

    def create(k8s, number):
        body = {"metadata": {"name": name(number), "labels": LABELS}}
        return k8s.client.CoreV1Api().create_namespaced_config_map(ns, body)

    old = client("23.3.0")
    assert old.run(cluster, create, 1)["metadata"]["labels"] == LABELS
    error = old.fails(cluster, create, 1)
    assert (error.type, error.status, error.json["details"]["name"]) == ("ApiException", 409, "map-1")
    assert [old.run(cluster, s) for s in (lambda k8s: k8s.__version__, lambda _: ns, "x = 2\nx + 1")] == [
        "23.3.0",
        ns,
        3,
    ]
    with pytest.raises(AssertionError):
        old.fails(cluster, "1")


def test_a_script_may_be_async(cluster, client, ns):
    async def read(k8s):
        async with k8s.client.ApiClient() as api:
            return await k8s.client.CoreV1Api(api).read_namespace(ns)

    assert client("24.2.0", package="kubernetes_asyncio").run(cluster, read)["metadata"]["name"] == ns
