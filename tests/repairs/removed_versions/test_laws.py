"""Properties of every row."""

import itertools
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api.documents import clone, dig
from kubeshim.call import Write
from kubeshim.errors import Refusal
from kubeshim.lab.api import JSON, MERGE, at
from kubeshim.repairs.removed_versions.applies import Applier
from kubeshim.repairs.removed_versions.conversion import Conversion
from kubeshim.repairs.removed_versions.schemas import as_first_written, keeping_everything, own_marks
from tests.repairs.removed_versions.samples import ROWS, collection, samples_of
from tests.repairs.removed_versions.transcript import Transcript
from tests.view.objects import pod_specs

STORED = [row for row in ROWS if not row.kind.endswith("Review")]
CONVERTED = [row for row in ROWS if type(row.conversion) is not Conversion]
names = (f"o{number}" for number in itertools.count())


def label(row):
    return f"{row.api_version}-{row.kind}"


@pytest.mark.parametrize("row", STORED, ids=label)
def test_writing_back_an_unedited_object_changes_nothing(shim, direct, tidy, ns, row):
    name = Transcript(shim, None, row, ns).create(0, samples_of(row)[0])
    old, new = f"{collection(row, ns)}/{name}", tidy(f"{collection(row, ns, row.successor)}/{name}")
    before, view = direct.get(new), shim.get(old)
    assert shim.replace(old, view) == view
    assert shim.patch(old, view) == view
    assert direct.get(new) == before


@pytest.fixture(scope="module")
def space(direct):
    return direct.create("/api/v1/namespaces", {"metadata": {"generateName": "versions-"}})["metadata"]["name"]


@settings(max_examples=30)
@given(
    st.sampled_from([row for row in ROWS if row.successor == "apps/v1" and row.orphans]),
    pod_specs,
    st.sampled_from([("PUT", JSON), ("PATCH", MERGE)]),
    st.sampled_from([0, 5]),
)
def test_only_the_edit_reaches_a_current_workload(shim, direct, space, row, pod, write, grace):
    name = next(names)
    spec = {"selector": {"matchLabels": {"app": "x"}}, "template": {"metadata": {"labels": {"app": "x"}}, "spec": pod}}
    before = direct.create(at(space, row.plural, "apps/v1"), {"metadata": {"name": name}, "spec": spec})
    path = f"{collection(row, space)}/{name}"
    view = shim.get(path)
    for document in (view, before) if grace else ():
        document["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = grace

    shim.request(write[0], path, view, write[1]).ok()

    after = direct.get(at(space, f"{row.plural}/{name}", "apps/v1"))
    assert after["spec"] == before["spec"]
    assert grace or after == before


def places(document, path=()):
    if isinstance(document, dict | list):
        for key, value in document.items() if isinstance(document, dict) else enumerate(document):
            yield (*path, key)
            yield from places(value, (*path, key))


@pytest.mark.parametrize("row", CONVERTED, ids=label)
def test_nonsense_in_a_body_is_refused_or_left_for_the_server(row):
    """Anything else that a conversion raised would reach the client as a 500."""
    for sample in samples_of(row):
        for path, junk in itertools.product(places(sample.fields), (None, 7, "text", [], [7], [{}], {}, {"a": {}})):
            for form in ("create", "merge", "apply"):
                body = clone(sample.fields)
                dig(body, *path[:-1])[path[-1]] = clone(junk)
                if form == "create":
                    row.conversion.default(body, None)
                if form == "apply":
                    Applier("m", None).default(body, row.conversion)
                with suppress(Refusal):
                    row.conversion.to_new(body, Write(form, body), None)


leaves = st.sampled_from(
    [
        {},
        {"type": "string"},
        {"type": "object"},
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        {"type": "array"},
        {"anyOf": [{"type": "string"}, {"type": "integer"}]},
    ]
)
schemas = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.fixed_dictionaries(
            {"properties": st.dictionaries(st.sampled_from(["a", "b", "items", "type"]), inner, min_size=1)},
            optional={"type": st.just("object"), "nullable": st.just(True)},
        ),
        st.fixed_dictionaries({"type": st.just("array"), "items": inner}),
        st.fixed_dictionaries({"type": st.just("object"), "additionalProperties": inner | st.just(True)}),
    ),
    max_leaves=8,
)


@settings(max_examples=40)
@given(schemas)
def test_a_marked_schema_is_structural_and_can_be_unmarked(direct, spec):
    written = {"properties": {"spec": spec}}
    marked = keeping_everything(written)
    shown = as_first_written(marked, own_marks(written))
    assert (keeping_everything(shown), own_marks(shown)) == (marked, own_marks(written))
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": marked}}
    spec = {"group": "laws.lab.test", "scope": "Cluster", "names": {"plural": "xs", "kind": "X"}, "versions": [version]}
    definition = {"metadata": {"name": "xs.laws.lab.test"}, "spec": spec}
    direct.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All", definition)
