import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeshim.api.documents import same, spell
from kubeshim.capture.differences import differences

A, B, C = ({"name": name} for name in "abc")
documents = st.recursive(
    st.sampled_from([None, True, 1, "a", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "x"]), inner),
    max_leaves=8,
)


@given(documents, documents)
def test_documents_have_differences_exactly_if_they_differ(before, after):
    assert bool(differences(before, after)) is not same(before, after)
    assert not differences(before, json.loads(json.dumps(before, sort_keys=True)))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([A, B, C], [B], [("[0]", '{"name":"a"}', ""), ("[2]", '{"name":"c"}', "")]),
        ([A, B], [C, A, B | {"x": 1}], [("[1].x", "", "1"), ("[0]", "", '{"name":"c"}')]),
        ([A, B], [B, A], [("[0].name", '"a"', '"b"'), ("[1].name", '"b"', '"a"')]),
        ([1, 2, 3], [1, 3], [("[1]", "2", "")]),
        (
            {"metadata": {"managedFields": [1]}},
            {"metadata": {}, "x": 1},
            [("x", "", "1"), ("metadata.managedFields", "", "")],
        ),
        ({"x": None}, {}, [("x", "null", "")]),
    ],
)
def test_an_entry_that_comes_or_goes_does_not_shift_the_others(before, after, expected):
    assert [(spell(each.field), each.before, each.after) for each in differences(before, after)] == expected
