import json

import pytest

from kubeshim.lab.api import at

NEW_STYLE = {
    "type": "Normal",
    "action": "Ran",
    "reason": "Asked",
    "reportingController": "a.test/a",
    "reportingInstance": "a",
}


@pytest.fixture(autouse=True)
def events(direct, ns):
    about, first = {"kind": "Pod", "namespace": ns, "name": "p"}, "2026-01-02T03:04:01.000007Z"
    old = {"metadata": {"name": "old"}, "involvedObject": about, "lastTimestamp": "2026-01-02T03:04:05Z"}
    direct.create(at(ns, "events"), old)
    series = {"count": 2, "lastObservedTime": "2026-01-02T03:04:09.000007Z"}
    for name, fields in (("once", {}), ("again", {"series": series})):
        body = {"metadata": {"name": name}, "regarding": about, "eventTime": first, **NEW_STYLE, **fields}
        direct.create(at(ns, "events", "events.k8s.io/v1"), body)


@pytest.mark.parametrize("release", ["11.0.0", "12.0.1"])
def test_events_sort_by_their_last_time(cluster, shim, client, ns, release):
    def script(k8s):
        events = k8s.client.CoreV1Api().list_namespaced_event(ns).items
        return [event.metadata.name for event in sorted(events, key=lambda event: event.last_timestamp)]

    assert client(release).fails(cluster, script).type == "TypeError"
    assert client(release).run(shim, script) == ["once", "old", "again"]


def test_a_watch_gets_it_too(shim, ns):
    with shim.as_client("11.0.0").stream(at(ns, "events?watch=1&fieldSelector=metadata.name%3Donce")) as lines:
        assert json.loads(lines.readline())["object"]["lastTimestamp"] == "2026-01-02T03:04:01Z"


def test_it_is_not_stored_by_a_write_back(shim, direct, client, ns):
    def script(k8s):
        api = k8s.client.CoreV1Api()
        event = api.read_namespaced_event("once", ns)
        event.metadata.labels = {"seen": "yes"}
        api.replace_namespaced_event("once", ns, event)

    client("11.0.0").run(shim, script)
    stored = direct.get(at(ns, "events/once"))
    assert (stored["metadata"]["labels"], stored["lastTimestamp"]) == ({"seen": "yes"}, None)


def test_a_later_client_gets_the_event_as_it_is(shim, ns):
    assert shim.as_client("24.2.0").get(at(ns, "events/once"))["lastTimestamp"] is None
