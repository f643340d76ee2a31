import datetime

import pytest

from kubeshim.lab.api import APPLY, JSON_PATCH, MERGE, STRATEGIC, at

LEASES = "coordination.k8s.io/v1"
SECOND = "2026-01-02T03:04:05"


@pytest.fixture
def lease(direct, ns):
    direct.create(at(ns, "leases", LEASES), {"metadata": {"name": "x"}})
    return at(ns, "leases/x", LEASES)


@pytest.mark.parametrize("release", ["12.0.1", "32.0.1"])
def test_a_whole_second_is_padded(cluster, shim, direct, client, ns, release):
    def script(k8s):
        api, moment = k8s.client.CoordinationV1Api(), datetime.datetime(2026, 1, 2, 3, 4, 5, tzinfo=datetime.UTC)
        lease = api.create_namespaced_lease(ns, {"metadata": {"name": "x"}, "spec": {"acquireTime": moment}})
        lease.spec.renew_time = moment
        api.replace_namespaced_lease("x", ns, lease)

    assert client(release).fails(cluster, script).status == 400
    client(release).run(shim, script)
    spec = direct.get(at(ns, "leases/x", LEASES))["spec"]
    assert spec == dict.fromkeys(("acquireTime", "renewTime"), f"{SECOND}.000000Z")


@pytest.mark.parametrize(
    ("given", "stored"), [(".5Z", ".500000Z"), (".123456789Z", ".123456Z"), (".123+00:00", ".123000Z")]
)
@pytest.mark.parametrize("label", [MERGE, STRATEGIC, APPLY, JSON_PATCH])
def test_every_patch_type_is_padded_or_cut(trace, direct, lease, label, given, stored):
    patch = {"apiVersion": LEASES, "kind": "Lease", "spec": {"renewTime": SECOND + given}}
    if label == JSON_PATCH:
        patch = [{"op": "add", "path": "/spec/renewTime", "value": SECOND + given}]
    assert direct.request("PATCH", f"{lease}?fieldManager=me", patch, label).code in (422, 500)
    [note] = trace("PATCH", f"{lease}?fieldManager=me", patch, label).notes
    assert (note.repair, note.field, note.before) == ("micro-time", ("spec", "renewTime"), SECOND + given)
    assert direct.get(lease)["spec"]["renewTime"] == SECOND + stored


def test_only_micro_times_change(trace, ns):
    time = f"{SECOND}Z"
    event = {"metadata": {"name": "x"}, "regarding": {"namespace": ns}, "type": "Normal", "note": time}
    event |= dict.fromkeys(("action", "reason", "reportingController", "reportingInstance"), "a")
    event |= {"eventTime": time, "series": {"count": 2, "lastObservedTime": time}}
    stored = trace("POST", at(ns, "events", "events.k8s.io/v1"), event).json
    assert stored["eventTime"] == stored["series"]["lastObservedTime"] == f"{SECOND}.000000Z"
    assert stored["note"] == time


@pytest.mark.parametrize(("time", "code"), [(f"{SECOND}.123456+01:00", 200), (SECOND, 422), ("soon", 422)])
def test_a_time_that_is_right_or_has_no_zone_is_left_alone(trace, lease, time, code):
    traced = trace("PATCH", lease, {"spec": {"renewTime": time}}, MERGE)
    assert (traced.code, traced.untouched) == (code, True)
