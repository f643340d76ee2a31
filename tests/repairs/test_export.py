"""The oracle is a real 1.17 server."""

import pytest

from kubeshim.lab.api import at
from tests.repairs.removed_versions.transcript import differences

TEMPLATE = {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}
WORKLOAD = {"spec": {"selector": {"matchLabels": {"app": "x"}}, "template": TEMPLATE}}
BACKEND = {"spec": {"backend": {"serviceName": "web", "servicePort": 80}}}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}
AUTOSCALER = {"spec": {"scaleTargetRef": TARGET, "maxReplicas": 2}}
# The version, the plural, the object's fields and a status.
OBJECTS = [
    ("v1", "configmaps", {"data": {"a": "b"}}, None),
    ("v1", "configmaps", {"metadata": {"generateName": "made-"}}, None),
    ("v1", "secrets", {"data": {"a": "Yg=="}}, None),
    ("v1", "serviceaccounts", {"secrets": [{"name": "a-token"}]}, None),
    ("v1", "pods", {"spec": TEMPLATE["spec"]}, {"phase": "Running"}),
    ("v1", "services", {"spec": {"type": "NodePort", "ports": [{"port": 80}]}}, None),
    ("v1", "services", {"spec": {"clusterIP": "None"}}, None),
    ("apps/v1", "deployments", WORKLOAD, {"replicas": 2}),
    ("apps/v1", "replicasets", WORKLOAD, {"replicas": 2}),
    ("apps/v1", "daemonsets", WORKLOAD, {"numberReady": 2}),
    ("extensions/v1beta1", "deployments", WORKLOAD, {"replicas": 2}),
    ("extensions/v1beta1", "ingresses", BACKEND, {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}),
    ("policy/v1beta1", "poddisruptionbudgets", {"spec": {"minAvailable": 1}}, {"expectedPods": 2}),
    ("autoscaling/v1", "horizontalpodautoscalers", AUTOSCALER, {"currentReplicas": 2}),
    ("export.test/v1", "plains", {"kind": "Plain", "status": {"a": 1}}, None),
    ("export.test/v1", "twins", {"kind": "Twin", "spec": {}}, {"a": 1}),
]


@pytest.fixture(scope="module")
def old_server(cluster_of, direct):
    old = cluster_of("1.17").api
    for api in (old, direct):
        api.install_crd("Plain", "export.test")
        api.install_crd("Twin", "export.test", status=True)
    return old


def removed_by_export(api, ns, version, plural, fields, status, query):
    """Compare what the export changes: the two servers give an object different defaults."""
    metadata = fields.get("metadata", {}) | {"name": "x"}
    api.create(at(ns, plural, version), fields | {"apiVersion": version, "metadata": metadata})
    path = at(ns, f"{plural}/x", version)
    if status:
        api.patch(f"{path}/status", {"status": status})
    plain, exported = api.get(path), api.get(f"{path}?{query}")
    changes = {where: after for where, _, after in differences(plain, exported)}
    for only_on_one in (".metadata.managedFields", ".metadata.selfLink", ".spec.clusterIPs"):
        changes.pop(only_on_one, None)
    return {where: after for where, after in changes.items() if not where.startswith(".status")}, exported.get("status")


@pytest.mark.parametrize("query", ["export=true", pytest.param("export=True&exact=True", marks=pytest.mark.slow)])
@pytest.mark.parametrize("row", OBJECTS, ids=lambda row: f"{row[0]} {row[1]}")
def test_it_removes_what_the_old_server_removed(old_server, shim, ns, row, query):
    old_server.create("/api/v1/namespaces", {"metadata": {"name": ns}})
    assert removed_by_export(shim, ns, *row, query) == removed_by_export(old_server, ns, *row, query)


@pytest.mark.parametrize(
    ("api_name", "noun", "version", "fields"),
    [
        ("AppsV1Api", "daemon_set", "apps/v1", WORKLOAD),
        ("CoreV1Api", "service", "v1", {"spec": {"type": "NodePort", "ports": [{"port": 80}]}}),
    ],
)
def test_an_old_client_copies_an_object(cluster, shim, direct, client, ns, api_name, noun, version, fields):
    collection = at(ns, noun.replace("_", "") + "s", version)
    direct.create(collection, {"metadata": {"name": "x"}, **fields})

    def copy(k8s):
        api = getattr(k8s.client, api_name)()
        exported = getattr(api, f"read_namespaced_{noun}")("x", ns, export=True)
        exported.metadata.name = "copy"
        getattr(api, f"create_namespaced_{noun}")(ns, exported)

    assert client("11.0.0").fails(cluster, copy).status == 400
    client("11.0.0").run(shim, copy)
    assert direct.get(f"{collection}/copy")["spec"].keys() == direct.get(f"{collection}/x")["spec"].keys()


def test_an_old_client_parses_the_export_of_a_node_and_a_definition(shim, direct, client, ns, old_server):
    direct.create("/api/v1/nodes", {"metadata": {"name": ns}, "status": {"capacity": {"cpu": "1"}}})

    def script(k8s):
        node = k8s.client.CoreV1Api().read_node(ns, export=True)
        definition = k8s.client.ApiextensionsV1beta1Api().read_custom_resource_definition(
            "twins.export.test", export=True
        )
        return node.status.capacity, definition.status.stored_versions, definition.metadata.uid

    try:
        assert client("11.0.0").run(shim, script) == [None, ["v1"], None]
    finally:
        direct.delete(f"/api/v1/nodes/{ns}")


def test_a_service_accounts_secret_is_exported_only_exactly(shim, direct, ns):
    metadata = {"name": "x", "annotations": {"kubernetes.io/service-account.name": "robot"}}
    direct.create(at(ns, "secrets"), {"metadata": metadata, "type": "kubernetes.io/service-account-token"})
    assert shim.request("GET", at(ns, "secrets/x?export=true")).code == 422
    assert shim.get(at(ns, "secrets/x?export=true&exact=true"))["metadata"]["namespace"] == ns


def test_other_calls_are_left_alone(trace, config_map, deployment, ns):
    assert trace("GET", f"{config_map}?export=false").untouched
    assert trace("GET", at(ns, "configmaps?export=true")).untouched
    assert trace("GET", f"{deployment}/status?export=true").untouched
    assert trace("GET", at(ns, "configmaps/absent?export=true")).code == 404
