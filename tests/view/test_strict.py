"""The view for strict models is made in C where it can be. However it is made, it is the same."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeshim.api.paths import Target
from kubeshim.call import Need, Write
from kubeshim.clients.shipped import shipped_profile
from kubeshim.repairs.unknown_fields import UnknownFields
from kubeshim.view.lists import ListFilter
from kubeshim.view.strict import StrictViewer
from kubeshim.view.watches import WatchFilter
from tests.view.objects import pod_spec, pod_specs
from tests.view.test_streams import layouts, serialised, streamed

PODS = Target("list", "", "v1", "pods")
DEFINITIONS = Target("list", "apiextensions.k8s.io", "v1", "customresourcedefinitions")


def lens_of(release, target=PODS):
    profile = shipped_profile(release)
    return UnknownFields(profile.object_shape(target), profile.response_shape(target) or profile.object_shape(target))


LENS = lens_of("client-java-20.0.1")
NULLS = [{"tolerations": None}, {"containers": None}, {"dnsConfig": {"searches": None}}, {"affinity": None}]
extras = st.sampled_from([{}, {"future": {"a": [1]}}, {"os": "wrong type"}, *NULLS])
pods = st.builds(lambda spec, extra: {"metadata": {"name": "é"}, "spec": spec | extra}, pod_specs, extras)


def shown(lens, document):
    document = json.loads(json.dumps(document))
    lens.show(document, [].append)
    return document


def viewer(notes, lens=LENS):
    return StrictViewer((lens,), notes.append)


@given(st.lists(pods, max_size=5), *layouts)
def test_a_streamed_list_equals_its_items_shown_one_by_one(items, items_first, indent, chunk, batch):
    strict = viewer([])
    body = serialised(items * 2, items_first, indent)
    result = json.loads(b"".join(streamed(ListFilter(strict.envelope, strict.items, batch), body, chunk * 20)))
    assert result == {"kind": "PodList", "metadata": {}, "items": [shown(LENS, item) for item in items * 2]}


@given(st.lists(pods, max_size=5))
def test_so_does_a_watch(items):
    body = "".join(json.dumps({"type": "ADDED", "object": item}) + "\n" for item in items * 2).encode()
    lines = b"".join(streamed(WatchFilter(viewer([]).events), body, 4000)).splitlines()
    assert [json.loads(line)["object"] for line in lines] == [shown(LENS, item) for item in items * 2]


def test_each_hidden_field_is_noted_once():
    notes = []
    strict = viewer(notes)
    batch = json.dumps([{"spec": pod_spec(future=1, later=2, containers=None)}] * 3).encode()
    assert [json.loads(strict.items(batch)) for _ in range(2)] == [[{"spec": {}}] * 3] * 2
    assert [note.detail for note in notes] == ["spec.containers hidden", "spec.future hidden", "spec.later hidden"]


def test_what_the_client_accepts_keeps_its_bytes():
    strict = viewer([])
    metadata = {"creationTimestamp": None, "labels": {"any": "key"}}
    pod = json.dumps({"metadata": metadata, "spec": pod_spec(tolerations=None)}).encode()
    status = json.dumps({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 410}).encode()
    error = b'{"type":"ERROR","object":%s}\n' % status
    assert (strict.object(pod), strict.items(b"[ %s ]" % pod)) == (pod, b"[ %s ]" % pod)
    assert (strict.object(status), strict.events(error * 2)) == (status, error * 2)


def test_fabric8_loses_sight_only_of_what_it_rejects():
    def definition(**more):
        schema = {"properties": {"a": {"type": "array", "items": {"type": "string", **more}}}, **more}
        return {"spec": {"future": 1, "versions": [{"future": 2, "schema": {"openAPIV3Schema": schema}}]}}

    strict = viewer([], lens_of("fabric8-5.10.2", DEFINITIONS))
    batch = json.dumps([definition(**{"x-kubernetes-validations": [{"rule": "true"}]})]).encode()
    assert [json.loads(strict.items(batch)) for _ in range(2)] == [[definition()]] * 2


@pytest.mark.parametrize(
    ("form", "body", "need"),
    [
        ("replace", {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}, Need.REQUIRED),
        ("replace", {"metadata": {"name": "x"}}, Need.WANTED),
        ("merge", {"spec": pod_spec()}, Need.WANTED),
        ("strategic", {"spec": {"$retainKeys": ["a"]}}, Need.WANTED),
        ("json", [{"op": "replace", "path": "/spec", "value": {}}], Need.WANTED),
        ("merge", {"metadata": {"labels": {"a": "b"}, "finalizers": ["f"]}}, Need.NONE),
        ("json", [{"op": "replace", "path": "/spec/containers/0/image", "value": "a"}], Need.NONE),
    ],
)
def test_only_a_write_that_could_drop_a_hidden_field_costs_a_look_up(form, body, need):
    assert LENS.need(Write(form, body)) is need
