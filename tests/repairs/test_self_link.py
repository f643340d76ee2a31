"""selfLink, compared with a server that still sent it."""

from kubeshim.lab.api import at


def links(k8s, ns):
    api = k8s.client.CoreV1Api()
    made = api.create_namespaced_service(ns, {"metadata": {"name": "x"}, "spec": {"ports": [{"port": 1}]}})
    everywhere = api.list_service_for_all_namespaces(field_selector=f"metadata.namespace={ns}")
    event = next(k8s.watch.Watch().stream(api.list_namespaced_service, ns, resource_version="0", timeout_seconds=20))
    role = k8s.client.RbacAuthorizationV1Api().read_cluster_role("system:node")
    answers = [
        made,
        everywhere,
        everywhere.items[0],
        event["object"],
        api.read_namespaced_service_status("x", ns),
        role,
    ]
    return [answer.metadata.self_link for answer in answers]


def test_links_are_those_of_an_old_server(cluster, cluster_of, direct, shim, client, ns):
    old_server = cluster_of("1.17")
    old_server.api.create("/api/v1/namespaces", {"metadata": {"name": ns}})
    assert set(client("11.0.0").run(cluster, links, ns)) == {None}
    direct.delete(at(ns, "services/x"))

    assert client("11.0.0").run(shim, links, ns) == client("11.0.0").run(old_server, links, ns)


def test_the_link_is_not_stored_and_newer_clients_get_none(direct, shim, ns):
    path = at(ns, "configmaps/x")
    before = direct.create(at(ns, "configmaps"), {"metadata": {"name": "x"}})
    view = shim.as_client("12.0.1").get(path)
    assert view["metadata"]["selfLink"] == path
    shim.as_client("12.0.1").replace(path, view)
    assert direct.get(path) == shim.as_client("20.13.0").get(path) == before


def test_a_custom_kind_named_table_is_an_object_like_any_other(direct, shim, ns):
    direct.install_crd("Table")
    tables = at(ns, "tables", "lab.test/v1")
    direct.create(tables, {"apiVersion": "lab.test/v1", "kind": "Table", "metadata": {"name": "x"}, "rows": 5})
    old = shim.as_client("11.0.0")
    for view in (old.get(f"{tables}/x"), *old.get(tables)["items"]):
        assert view["metadata"]["selfLink"] == f"{tables}/x"
