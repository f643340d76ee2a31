"""Fields that a client requires, and the server omits or sends as null."""

import pytest

from kubeshim.lab.api import JSON_PATCH, at
from tests.view.objects import pod_spec, workload

NO_SOURCES = pod_spec(volumes=[{"name": "v", "projected": {"sources": None}}])
EVENT = {"involvedObject": {"kind": "Pod", "name": "p"}, "firstTimestamp": "2026-01-02T03:04:05Z"}


@pytest.mark.parametrize(
    ("release", "api", "noun", "group_version", "fields", "filled"),
    [
        ("11.0.0", "CoreV1Api", "pod", "v1", {"spec": NO_SOURCES}, '"sources": []'),
        ("12.0.1", "AppsV1Api", "deployment", "apps/v1", {"spec": workload(**NO_SOURCES)}, '"sources": []'),
        (
            "32.0.1",
            "DiscoveryV1Api",
            "endpoint_slice",
            "discovery.k8s.io/v1",
            {"addressType": "IPv4"},
            '"endpoints": []',
        ),
        ("24.2.0", "CoreV1Api", "limit_range", "v1", {"spec": {}}, '"limits": []'),
        ("32.0.1", "EventsV1Api", "event", "v1", EVENT, '"eventTime": "2026-01-02T03:04:05+00:00"'),
    ],
)
def test_filled_on_a_read_and_taken_out_of_a_write(
    cluster, direct, shim, client, ns, release, api, noun, group_version, fields, filled
):
    collection = at(ns, noun.replace("_", "") + "s", group_version)
    if noun == "event":
        fields = {**fields, "involvedObject": {**fields["involvedObject"], "namespace": ns}}
    before = direct.create(collection, {"metadata": {"name": "x"}, **fields})
    if noun == "event":
        # The server itself drops an event's managedFields on the first replace through the other group.
        other_group = at(ns, "events/x", "events.k8s.io/v1")
        direct.replace(other_group, direct.get(other_group))
        before = direct.get(f"{collection}/x")

    def list_and_replace(k8s):
        import json

        calls = getattr(k8s.client, api)()
        item = getattr(calls, f"list_namespaced_{noun}")(ns).items[0]
        answer = getattr(calls, f"replace_namespaced_{noun}")("x", ns, item)
        return json.dumps(calls.api_client.sanitize_for_serialization(answer))

    assert client(release).fails(cluster, list_and_replace).type == "ValueError"
    assert filled in client(release).run(shim, list_and_replace)
    assert direct.get(f"{collection}/x") == before


def test_a_json_patch_can_add_to_a_list_that_was_filled_in(direct, shim, ns):
    path = at(ns, "endpointslices/x", "discovery.k8s.io/v1")
    direct.create(path.removesuffix("/x"), {"metadata": {"name": "x"}, "addressType": "IPv4"})
    patch = [{"op": "add", "path": "/endpoints/-", "value": {"addresses": ["192.0.2.1"]}}]
    assert direct.request("PATCH", path, patch, JSON_PATCH).code >= 400

    shim.as_client("32.0.1").patch(path, patch, JSON_PATCH)

    assert [each["addresses"] for each in direct.get(path)["endpoints"]] == [["192.0.2.1"]]


def test_a_failed_test_operation_keeps_the_servers_answer(direct, shim, ns):
    direct.create(at(ns, "pods"), {"metadata": {"name": "x"}, "spec": pod_spec()})
    patch = [{"op": "test", "path": "/metadata/name", "value": "y"}]
    theirs, ours = (
        api.as_client("32.0.1").request("PATCH", at(ns, "pods/x"), patch, JSON_PATCH) for api in (direct, shim)
    )
    assert (ours.code, ours.body) == (422, theirs.body)
