"""What a write stores, given the live object. No server is needed to tell."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict

from kubeshim.api.documents import clone
from kubeshim.api.http import Request
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, NeedsLive, Write
from kubeshim.clients.recognise import recognise
from kubeshim.config.rules import FillRule
from kubeshim.config.settings import Settings
from kubeshim.errors import Refusal
from kubeshim.repairs.newer_fields import NewerFields
from kubeshim.repairs.unknown_enums import UnknownEnums
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import ANY
from kubeshim.view.carry import carry
from kubeshim.view.edits import carry_over, convert
from kubeshim.view.reads import Viewer
from kubeshim.view.requirements import Requirements
from tests.view.objects import ANNOTATION, GATE, conditions, gates, pod_spec, pod_specs

POD = Target("update", "", "v1", "pods", "ns", "x")
STATUS = Target("update", "", "v1", "pods", "ns", "x", "status")
SPEC = shape_of(POD).child("spec")
OLD = recognise("OpenAPI-Generator/23.3.0/python")


def pod(**parts):
    return {"metadata": {"name": "x", "resourceVersion": "7"}, "spec": pod_spec(), **parts}


def enums(target=POD):
    return UnknownEnums(Requirements(OLD, target, ()))


def call_with(lenses, target=POD, note=lambda note: None):
    request = Request(method="PUT", path=target.path, headers=CIMultiDict())
    return Call(request, target, target, OLD, Settings(), frozenset(), None, note, tuple(lenses))


def view_of(live, lenses):
    view = clone(live)
    for lens in lenses:
        lens.show(view, lambda note: None)
    for lens in lenses:
        lens.forget(view, Write("replace", {}))
    return view


def one(name, **fields):
    return {"name": name, **fields}


@pytest.mark.parametrize(
    ("live", "seen", "edited", "stored"),
    [
        pytest.param({"a": 1, "new": 2}, {"a": 1}, {"a": 3}, {"a": 3, "new": 2}, id="an unseen field stays"),
        pytest.param({"p": {"new": 2}}, {"p": {}}, {}, {}, id="but not without its parent"),
        pytest.param({}, {"filled": []}, {"filled": [], "a": 1}, {"a": 1}, id="what was filled in goes"),
        pytest.param({"a": 1}, {"a": 1}, {"a": True}, {"a": True}, id="true is not 1"),
        pytest.param([1, "hidden", 2], [1, 2], [1, 2, 3], [1, "hidden", 2, 3], id="a hidden entry keeps its place"),
        pytest.param({"l": [1, "hidden"]}, {"l": [1]}, {}, {"l": ["hidden"]}, id="even if its list is removed"),
        pytest.param(
            [one("a", new=1), one("b", new=2)],
            [one("a"), one("b")],
            [one("b", v=1), one("a", v=2)],
            [one("b", v=1, new=2), one("a", v=2, new=1)],
            id="entries are matched by name",
        ),
        pytest.param([{"v": 1, "new": 1}], [{"v": 1}], [{"v": 2}], [{"v": 2, "new": 1}], id="or as the only pair"),
        pytest.param(
            [{"port": 1, "protocol": "TCP", "new": 1}, {"port": 2, "to": {}, "new": 2}],
            [{"port": 1, "protocol": "TCP"}, {"port": 2, "to": {}}],
            [{"port": 2}, {"port": 1}],
            [{"port": 2, "new": 2}, {"port": 1, "new": 1}],
            id="or though a manifest leaves out their defaults",
        ),
    ],
)
def test_an_edit_is_carried_over(live, seen, edited, stored):
    assert json.dumps(carry(live, seen, edited, ANY), sort_keys=True) == json.dumps(stored, sort_keys=True)


def test_an_entry_whose_key_changed_is_new():
    live, seen, edited = ({"containers": [each]} for each in (one("a", restartPolicy="Always"), one("a"), one("b")))
    assert carry(live, seen, edited, SPEC) == edited


def test_an_unseen_member_of_a_one_of_gives_way():
    probe = SPEC.at(("containers", 0, "livenessProbe"))
    live, seen = {"grpc": {"port": 1}, "periodSeconds": 5}, {"periodSeconds": 5}
    assert carry(live, seen, {"periodSeconds": 6}, probe) == {**live, "periodSeconds": 6}
    assert carry(live, seen, {**seen, "exec": {}}, probe) == {**seen, "exec": {}}


@pytest.mark.parametrize("edited", [[{"v": 1}], [{"v": 2}, {"v": 3}]])
def test_an_ambiguous_edit_is_refused(edited):
    with pytest.raises(Refusal, match="which entry became which"):
        carry([{"v": 1, "new": 1}, {"v": 1, "new": 2}], [{"v": 1}, {"v": 1}], edited, ANY)


@given(pod_specs, st.sampled_from(["replace", "merge"]))
def test_only_the_edit_is_stored_and_a_changed_write_is_noted(spec, form):
    live, notes = pod(spec=spec), []
    lenses = [enums(), NewerFields(OLD.profile.object_shape(POD))]
    edited, expected = view_of(live, lenses), clone(live)
    for document in (edited, expected):
        document["spec"]["initContainers"][0]["image"] = "edited:2"

    result, as_sent = carry_over(call_with(lenses, note=notes.append), POD, Write(form, edited), live)

    assert (result, as_sent) == (expected, False)
    assert {note.outcome for note in notes} == {"repaired"}


def test_a_write_that_needs_nothing_goes_as_sent_and_unnoted():
    live, notes = pod(), []
    live["metadata"]["creationTimestamp"] = None
    call = call_with([enums(), NewerFields(OLD.profile.object_shape(POD))], note=notes.append)
    assert carry_over(call, POD, Write("replace", pod(spec=pod_spec(hostname="a"))), live)[1]
    assert notes == []


def test_an_index_means_what_the_client_saw_and_counts_as_repaired():
    live, notes = pod(status={"conditions": conditions(GATE, "Ready")}), []
    patch = Write("json", [{"op": "remove", "path": "/status/conditions/0"}])

    result, _ = carry_over(call_with([enums(STATUS)], STATUS, notes.append), STATUS, patch, live)

    assert result == pod(status={"conditions": conditions(GATE)})
    assert [(note.repair, note.outcome) for note in notes] == [("unknown-enums", "repaired")]


def test_a_stale_write_sends_only_its_version():
    edited = pod(spec={}, metadata={"name": "x", "resourceVersion": "6"})
    assert carry_over(call_with([enums()]), POD, Write("replace", edited), pod())[0] == edited | {"spec": pod_spec()}


def test_stand_ins_without_their_annotation_need_the_live_object():
    live = pod(spec=pod_spec(readinessGates=gates(GATE)))
    write = Write("apply", view_of(live, [enums()]) | {"metadata": live["metadata"]})
    with pytest.raises(NeedsLive):
        convert(call_with([enums()]), write, None)
    assert convert(call_with([enums()]), write, live) == live


def test_a_clone_keeps_a_stored_annotation_that_the_views_own_hid():
    live = pod(spec=pod_spec(readinessGates=gates(GATE)))
    live["metadata"]["annotations"] = {ANNOTATION: "stored"}
    view = view_of(live, [enums()])
    assert json.loads(view["metadata"]["annotations"][ANNOTATION])["spec.readinessGates[].conditionType"]["values"]
    assert convert(call_with([enums()]), Write("create", view), None) == live


class Silent(Lens):
    repair = "silent"
    rules = frozenset({FillRule(("shown",), True)})

    def show(self, live, note):
        live.setdefault("shown", True)


def test_a_lens_that_leaves_no_note_still_has_its_effect():
    viewer = Viewer((Silent(),), [].append)
    assert json.loads(viewer.object(b"{}")) == {"shown": True}
    assert viewer.items(b'[{}, {"shown":  1}]') == b'[{"shown":true},{"shown":  1}]'
    assert json.loads(viewer.events(b'{"type":"ADDED","object":{}}\n'))["object"] == {"shown": True}


def test_a_write_that_such_a_lens_changed_counts_as_repaired():
    notes = []
    result, _ = carry_over(call_with([Silent()], note=notes.append), POD, Write("replace", pod(shown=True)), pod())
    assert (result, [(note.repair, note.outcome) for note in notes]) == (pod(), [("silent", "repaired")])


def spread(when, **fields):
    return {"topologyKey": "zone", "whenUnsatisfiable": when, **fields}


@pytest.mark.parametrize(
    ("live", "edited", "stored"),
    [
        pytest.param([spread("a", new=1)], [spread("b")], [spread("b", new=1)], id="its second key is changed"),
        pytest.param([spread("a", new=1)], [spread("b"), spread("a")], [spread("b"), spread("a", new=1)], id="added"),
        pytest.param([spread("a", new=1), spread("b", new=2)], [spread("b")], [spread("b", new=2)], id="removed"),
        pytest.param(
            [spread("a", new=1), spread("b", new=2)],
            [spread("c"), spread("a")],
            [spread("c", new=2), spread("a", new=1)],
            id="one of two is changed",
        ),
    ],
)
def test_entries_that_share_a_merge_key_keep_their_own_unseen_fields(live, edited, stored):
    seen = [spread(entry["whenUnsatisfiable"]) for entry in live]
    assert carry(live, seen, edited, SPEC.child("topologySpreadConstraints")) == stored
