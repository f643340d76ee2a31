"""Decoding only the fields that need repair gives the view that decoding everything gives."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubeshim.api.documents import clone, encode
from kubeshim.api.paths import Target
from kubeshim.clients.recognise import recognise
from kubeshim.config.rules import EnumRule, FillRule, read_path
from kubeshim.lab.api import at
from kubeshim.repairs.required_fields import RequiredFields
from kubeshim.repairs.self_link import SelfLink
from kubeshim.repairs.unknown_enums import UnknownEnums
from kubeshim.view.reads import Viewer
from kubeshim.view.requirements import Requirements
from tests.view.objects import ANNOTATION, GATE, conditions, gates, make_deployment

JOBS = Target("list", "batch", "v1", "jobs")
RULES = (
    FillRule(read_path("spec.extra"), {}),
    FillRule(read_path("spec.extra.mode"), "new"),
    EnumRule(read_path("spec.extra.mode"), frozenset({"old"}), "stand-in", "old"),
    EnumRule(read_path("metadata.labels.tier"), frozenset({"web"}), "hide"),
    EnumRule(read_path("top"), frozenset({"a"}), "hide"),
)
REQUIREMENTS = Requirements(recognise("OpenAPI-Generator/23.3.0/python"), JOBS, RULES)
ENUMS, FILLS = UnknownEnums(REQUIREMENTS), RequiredFields(REQUIREMENTS.model, RULES)


def some_of(**fields):
    """An object with any of these fields, or now and then a value of another type."""
    whole = st.fixed_dictionaries({}, optional=fields)
    return st.one_of(*[whole] * 8, st.sampled_from([None, "text", [1]]))


def one_of(*values):
    return st.sampled_from(values)


metadata = st.fixed_dictionaries(
    {"name": one_of("a", "é<")},
    optional={
        "namespace": one_of("n"),
        "labels": one_of({"tier": "web"}, {"tier": "db"}),
        "annotations": one_of({"a": "b"}, {ANNOTATION: "stored"}, None),
    },
)
pod_specs = some_of(
    readinessGates=one_of(gates(GATE), gates("Ready"), gates(GATE, "PodScheduled")),
    containers=one_of([{"name": "a"}], [{"name": "a", "env": [{}]}], None),
    dnsPolicy=one_of("Default", "Newer"),
)
jobs = st.fixed_dictionaries(
    {"metadata": metadata},
    optional={
        "top": one_of("a", "b", {"a": {"b": 1}}),
        "spec": some_of(template=some_of(metadata=metadata, spec=pod_specs), extra=one_of({}, {"mode": "old"})),
        "status": some_of(conditions=one_of(conditions("Complete"), conditions("SuccessCriteriaMet", "Complete"))),
    },
)


@settings(max_examples=150)
@given(st.lists(jobs, max_size=4), st.sampled_from([(ENUMS,), (FILLS, ENUMS), (SelfLink(JOBS), FILLS, ENUMS)]))
def test_gets_lists_and_watches_equal_their_objects_shown_one_by_one(some, lenses):
    items = some * 2
    expected, expected_notes = clone(items), []
    for item in expected:
        for lens in lenses:
            lens.show(item, expected_notes.append)

    get_notes, list_notes, watch_notes = [], [], []
    assert [json.loads(Viewer(lenses, get_notes.append).object(encode(item))) for item in items] == expected
    viewer = Viewer(lenses, list_notes.append)
    batches = [json.loads(viewer.items(encode(batch))) for batch in (some, some)]
    lines = Viewer(lenses, watch_notes.append).events(b"\n".join(encode({"object": item}) for item in items))

    assert batches[0] + batches[1] == [json.loads(line)["object"] for line in lines.splitlines()] == expected
    for notes in get_notes, list_notes, watch_notes:
        assert [replace(note, metadata=None) for note in notes] == expected_notes


def test_the_parts_that_need_no_repair_keep_their_bytes():
    untouched = b'{"a" : [1.50, "\\u003c"]}'
    job = b'{"spec":{"other":%s},"status":{"conditions":%s}}' % (untouched, encode(conditions("SuccessCriteriaMet")))
    array = Viewer((ENUMS,), [].append).items(b"[%s]" % b",".join([job] * 10))
    assert [item["status"]["conditions"] for item in json.loads(array)] == [[]] * 10
    assert array.count(untouched) == 10


def test_a_clean_item_in_a_run_of_repaired_ones_keeps_its_bytes():
    job = b'{"status":{"conditions":%s}}' % encode(conditions("SuccessCriteriaMet"))
    clean = b'{ "spec" : {"\\u003c": 1}, "status": {"conditions": [ ]} }'
    viewer = Viewer((ENUMS,), [].append)
    shown = viewer.items(b"[%s]" % job)[1:-1]
    assert shown != job
    assert viewer.items(b"[%s,%s,%s]" % (job, clean, job)) == b"[%s,%s,%s]" % (shown, clean, shown)


def test_the_objects_in_the_rows_of_a_table_are_shown_as_views(direct, shim, ns):
    for name in "abc":
        make_deployment(direct, ns, name, readinessGates=gates(GATE))
    accept = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
    path = at(ns, "deployments", "apps/v1beta2")
    caller = shim.as_client("23.3.0")

    table = caller.request("GET", f"{path}?includeObject=Object", headers=accept).ok()

    assert [row["cells"][0] for row in table["rows"]] == list("abc")
    assert [row["object"] for row in table["rows"]] == [caller.get(f"{path}/{name}") for name in "abc"]
    assert table["rows"][0]["object"]["apiVersion"] == "apps/v1beta2"
