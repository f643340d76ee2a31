import pytest

from kubeshim.lab.api import at
from kubeshim.lab.verbless import NOTES

VERSION = "verbless.test/v1"
LISTED = [
    NOTES,
    NOTES | {"name": "memos", "kind": "Memo", "verbs": ["get", "create"]},
    NOTES | {"name": "memos/text", "kind": "Memo", "verbs": ["update"]},
]


@pytest.fixture(scope="module", autouse=True)
def registered(aggregated):
    aggregated("verbless.test", LISTED)


@pytest.mark.parametrize("release", ["11.0.0", "32.0.1"])
def test_the_404_keeps_its_code_and_reason_and_gains_the_cause(cluster, shim, client, release):
    def script(k8s):
        k8s.client.CustomObjectsApi().list_namespaced_custom_object("verbless.test", "v1", "default", "notes")

    plain, explained = (client(release).fails(via, script) for via in (cluster, shim))
    assert plain.status == explained.status == 404
    assert explained.json | {"message": plain.json["message"]} == plain.json
    assert "verbs" not in plain.json["message"]
    assert "lists notes with verbs: []" in explained.json["message"]
    assert "lists notes with verbs: []" in explained.headers["Warning"]


@pytest.mark.parametrize(
    ("method", "tail", "cause"),
    [
        ("GET", "notes/x", "notes with verbs: [], so it does not serve get"),
        ("GET", "memos", "memos with verbs: [get, create], so it does not serve list"),
        ("GET", "memos?watch=1", "does not serve watch"),
        ("GET", "memos/x/text", "memos/text with verbs: [update]"),
        ("POST", "notes", "does not serve create"),
        ("DELETE", "memos/x", "does not serve delete"),
    ],
)
def test_each_verb_is_checked(trace, method, tail, cause):
    traced = trace(method, at("default", tail, VERSION))
    assert (traced.code, traced.outcomes) == (404, [("verbless-resource", "reported")])
    assert cause in traced.json["message"]


@pytest.mark.parametrize("tail", ["memos/absent", "others"])
def test_any_other_404_is_left_as_it_is(trace, direct, tail):
    traced = trace("GET", at("default", tail, VERSION))
    assert (traced.answer.body, traced.notes) == (direct.request("GET", traced.request.path).body, [])


def test_a_missing_object_does_not_cost_a_look_up_each_time(trace, ns, widget):
    assert trace("GET", at(ns, "deployments/absent", "apps/v1")).untouched
    absent = f"{widget()}-absent"
    assert [len(trace("GET", absent).sent) for _ in range(3)] == [2, 1, 1]
