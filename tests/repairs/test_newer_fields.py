"""A read, edit and replace keeps the fields that the client's models lack."""

import pytest

from kubeshim.lab.api import JSON, MERGE, STRATEGIC, at
from tests.view.objects import make_deployment, make_pod

SIDECAR = [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}]
CLAIM = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}


def term(key):
    return {"topologyKey": key, "labelSelector": {}, "namespaceSelector": {"matchLabels": {"for": key}}}


TERMS = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term("zone"), term("rack")]}}


@pytest.fixture
def path(ns):
    return at(ns, "deployments/x", "apps/v1")


def edit(k8s, ns, statement, verb="replace"):
    api = k8s.client.AppsV1Api()
    body = api.read_namespaced_deployment("x", ns)
    exec(statement, {"body": body, "pod": body.spec.template.spec, "client": k8s.client})
    getattr(api, f"{verb}_namespaced_deployment")("x", ns, body)


@pytest.mark.parametrize(("release", "verb"), [("11.0.0", "replace"), ("12.0.1", "patch"), ("20.13.0", "replace")])
def test_only_the_edit_is_stored(cluster, direct, shim, client, ns, path, release, verb):
    before = make_deployment(direct, ns, initContainers=SIDECAR, hostUsers=False, affinity=TERMS)["spec"]

    client(release).run(shim, edit, ns, "body.spec.replicas = 2", verb)
    assert direct.get(path)["spec"] == {**before, "replicas": 2}

    client(release).run(cluster, edit, ns, "body.spec.replicas = 2", verb)
    assert "namespaceSelector" not in str(direct.get(path)["spec"])


def test_kubernetes_asyncio_too(direct, shim, client, ns, path):
    before = make_deployment(direct, ns, initContainers=SIDECAR)["spec"]

    async def scale(k8s):
        async with k8s.client.ApiClient() as connection:
            api = k8s.client.AppsV1Api(connection)
            body = await api.read_namespaced_deployment("x", ns)
            body.spec.replicas = 2
            await api.replace_namespaced_deployment("x", ns, body)

    client("24.2.0", package="kubernetes_asyncio").run(shim, scale)
    assert direct.get(path)["spec"] == {**before, "replicas": 2}


def test_another_member_of_a_one_of_takes_the_unseen_ones_place(direct, shim, client, ns, path):
    container = {
        "name": "app",
        "image": "a",
        "livenessProbe": {"grpc": {"port": 9}, "terminationGracePeriodSeconds": 5},
    }
    make_deployment(
        direct, ns, containers=[container], volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": CLAIM}}]
    )
    statement = "pod.containers[0].liveness_probe.tcp_socket = {'port': 1}; pod.volumes[0].empty_dir = {}"

    client("11.0.0").run(shim, edit, ns, statement)

    pod = direct.get(path)["spec"]["template"]["spec"]
    assert pod["volumes"] == [{"name": "v", "emptyDir": {}}]
    assert {"tcpSocket", "terminationGracePeriodSeconds", "grpc"} & set(pod["containers"][0]["livenessProbe"]) == {
        "tcpSocket",
        "terminationGracePeriodSeconds",
    }


def test_one_port_number_with_two_protocols(direct, shim, client, ns):
    ports = [
        {"name": kind.lower(), "port": 53, "protocol": kind, "appProtocol": f"dns-{kind}"} for kind in ("TCP", "UDP")
    ]
    direct.create(at(ns, "services"), {"metadata": {"name": "x"}, "spec": {"ports": ports}})

    def swap_and_retarget(k8s):
        api = k8s.client.CoreV1Api()
        body = api.read_namespaced_service("x", ns)
        body.spec.ports.reverse()
        for port in body.spec.ports:
            port.target_port = 5353
        api.replace_namespaced_service("x", ns, body)

    client("11.0.0").run(shim, swap_and_retarget)
    assert direct.get(at(ns, "services/x"))["spec"]["ports"] == [{**port, "targetPort": 5353} for port in ports[::-1]]


def test_two_edited_entries_without_keys_are_refused(direct, shim, client, ns, path):
    before = make_deployment(direct, ns, affinity=TERMS)
    statement = (
        "for t in pod.affinity.pod_affinity.required_during_scheduling_ignored_during_execution: t.topology_key += '2'"
    )

    error = client("11.0.0").fails(shim, edit, ns, statement)

    assert error.status == 422
    assert "requiredDuringSchedulingIgnoredDuringExecution[0].namespaceSelector" in error.json["message"]
    assert direct.get(path) == before


def test_a_raw_body_means_what_it_says(direct, shim, ns, path):
    live = make_deployment(direct, ns, hostUsers=False)
    del live["spec"]["template"]["spec"]["hostUsers"]
    shim.as_client("11.0.0").replace(path, live)
    assert "hostUsers" not in direct.get(path)["spec"]["template"]["spec"]


def test_a_null_that_the_script_added_removes_an_unseen_field(direct, shim, client, ns, path):
    make_deployment(direct, ns, hostUsers=False, affinity=TERMS)
    body = client("11.0.0").run(shim, lambda k8s: k8s.client.AppsV1Api().read_namespaced_deployment("x", ns))
    body["spec"]["template"]["spec"]["hostUsers"] = None

    shim.as_client("11.0.0").patch(path, body, STRATEGIC)

    pod = direct.get(path)["spec"]["template"]["spec"]
    assert ("hostUsers" in pod, pod["affinity"]) == (False, TERMS)


def test_a_kind_without_newer_fields_costs_no_look_up(direct, shim, client, audit, ns):
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "x"}})
    body = client("32.0.1").run(shim, lambda k8s: k8s.client.CoreV1Api().read_namespaced_config_map("x", ns))
    with audit.requests() as seen:
        shim.as_client("32.0.1").replace(at(ns, "configmaps/x"), {**body, "data": {"a": "b"}})
    assert [event["verb"] for event in seen if ns in event["requestURI"]] == ["update"]


def test_a_caller_who_may_not_read_has_the_write_forwarded(user_who_may, direct, shim, client, ns, path):
    make_deployment(direct, ns)
    writer = user_who_may(deployments=["update"])
    body = client("11.0.0").run(shim, lambda k8s: k8s.client.AppsV1Api().read_namespaced_deployment("x", ns))
    body["spec"]["replicas"] = 5
    shim.as_client("11.0.0").as_user(token=writer.token).replace(path, body)
    assert direct.get(path)["spec"]["replicas"] == 5


def test_a_pin_does_not_allow_a_replace_that_the_server_forbids(direct, shim, client, ns):
    path = at(ns, "leases/x", "coordination.k8s.io/v1")
    before = direct.create(path.removesuffix("/x"), {"metadata": {"name": "x"}, "spec": {"holderIdentity": "a"}})
    body = client("12.0.1").run(shim, lambda k8s: k8s.client.CoordinationV1Api().read_namespaced_lease("x", ns))
    del body["metadata"]["resourceVersion"]
    body["spec"]["holderIdentity"] = "b"
    assert [api.as_client("12.0.1").request("PUT", path, body).code for api in (direct, shim)] == [422, 422]
    assert direct.get(path) == before


def test_entries_that_still_have_their_newer_fields_are_not_ambiguous(direct, shim, ns, path):
    body = make_deployment(direct, ns, affinity=TERMS)
    body["metadata"]["creationTimestamp"] = body["metadata"]["creationTimestamp"].replace("Z", "+00:00")
    body["spec"]["replicas"] = 2
    shim.as_client("11.0.0").replace(path, body)
    assert direct.get(path)["spec"] == body["spec"]


@pytest.mark.parametrize(("release", "verb"), [("11.0.0", "replace"), ("12.0.1", "replace"), ("12.0.1", "patch")])
def test_a_forced_write_keeps_the_managers_that_came_since(direct, shim, client, ns, path, release, verb):
    before = make_deployment(direct, ns, hostUsers=False)["spec"]
    direct.patch(f"{path}/status?fieldManager=first", {"status": {"replicas": 1}})
    direct.patch(f"{path}?fieldManager=second", {"metadata": {"labels": {"a": "1"}}})
    body = client(release).run(shim, lambda k8s: k8s.client.AppsV1Api().read_namespaced_deployment("x", ns))
    direct.patch(f"{path}/status?fieldManager=third", {"status": {"replicas": 2}})
    direct.patch(f"{path}?fieldManager=fourth", {"metadata": {"labels": {"a": "2"}}})
    del body["metadata"]["resourceVersion"]
    body["spec"]["replicas"] = 2

    client(release).run(
        shim, lambda k8s: getattr(k8s.client.AppsV1Api(), f"{verb}_namespaced_deployment")("x", ns, body)
    )

    stored = direct.get(path)
    assert stored["spec"] == {**before, "replicas": 2}
    assert ("third", "status") in [
        (each["manager"], each.get("subresource")) for each in stored["metadata"]["managedFields"]
    ]


def test_a_resource_version_given_as_an_integer_still_guards_the_write(direct, shim, client, ns, path):
    make_deployment(direct, ns, hostUsers=False)
    read_at = "body.metadata.resource_version = int(body.metadata.resource_version)"

    assert client("11.0.0").fails(shim, edit, ns, f"{read_at} - 1; body.spec.replicas = 3").status == 409
    client("11.0.0").run(shim, edit, ns, f"{read_at}; body.spec.replicas += 1")
    assert direct.get(path)["spec"]["replicas"] == 2


@pytest.mark.parametrize("parts", [[""], ["metadata", "spec"]])
def test_a_json_patch_that_sends_the_whole_object(direct, shim, client, ns, path, parts):
    before = make_deployment(direct, ns, initContainers=SIDECAR, hostUsers=False)

    def scale(k8s):
        api = k8s.client.AppsV1Api()
        body = api.read_namespaced_deployment("x", ns)
        body.spec.replicas = 2
        patch = [{"op": "replace", "path": part and f"/{part}", "value": getattr(body, part, body)} for part in parts]
        api.patch_namespaced_deployment("x", ns, patch)

    client("11.0.0").run(shim, scale)
    assert direct.get(path)["spec"] == {**before["spec"], "replicas": 2}


@pytest.mark.parametrize(("field", "key", "value"), [("host_ip", "hostIP", "10.0.0.9"), ("pod_ip", "podIP", None)])
def test_an_unseen_list_of_addresses_follows_the_address_that_was_edited(direct, shim, client, ns, field, key, value):
    make_pod(direct, ns)
    addresses = {"hostIP": "10.0.0.1", "hostIPs": [{"ip": "10.0.0.1"}], "podIP": "10.1.0.1"}
    direct.patch(at(ns, "pods/x/status"), {"status": addresses})

    def move(k8s):
        api = k8s.client.CoreV1Api()
        body = api.read_namespaced_pod("x", ns)
        setattr(body.status, field, value)
        api.replace_namespaced_pod_status("x", ns, body)

    client("11.0.0").run(shim, move)
    assert direct.get(at(ns, "pods/x"))["status"].get(key) == value


def test_a_conflict_that_is_not_the_pins_is_not_retried(trace, direct, ns, path):
    body = make_deployment(direct, ns, hostUsers=False)
    body["metadata"] = {"name": "x", "uid": "of-an-earlier-object", "creationTimestamp": "2020-01-01T00:00:00+00:00"}
    traced = trace("PUT", path, body, api=direct.as_client("11.0.0"))
    assert (traced.code, [request.method for request in traced.sent]) == (409, ["GET", "PUT", "GET"])


def test_a_replace_of_an_ingress_class_is_pinned(trace, direct, ns):
    classes = "/apis/networking.k8s.io/v1/ingressclasses"
    live = direct.create(classes, {"metadata": {"name": ns}, "spec": {"controller": "a.io/b"}})
    body = live | {"metadata": {"name": ns, "creationTimestamp": "2020-01-01T00:00:00+00:00"}}
    traced = trace("PUT", f"{classes}/{ns}", body, api=direct.as_client("20.13.0"))
    assert traced.sent[-1].json()["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"]


@pytest.mark.parametrize(("method", "content_type"), [("PUT", JSON), ("PATCH", MERGE)])
def test_a_null_elsewhere_does_not_remove_an_unseen_field_of_that_name(
    direct, shim, client, ns, path, method, content_type
):
    before = make_deployment(direct, ns, initContainers=SIDECAR)
    body = client("11.0.0").run(shim, lambda k8s: k8s.client.AppsV1Api().read_namespaced_deployment("x", ns))
    body["spec"]["template"]["spec"]["restartPolicy"] = None
    shim.as_client("11.0.0").request(method, path, body, content_type).ok()
    assert direct.get(path)["spec"] == before["spec"]
