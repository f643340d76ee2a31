import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api import yaml_edits, yaml_files


def edited(text, *after):
    result = yaml_edits.rewrite(text, yaml_files.load(text, ""), list(after))
    assert yaml_files.load(result, "") == list(after)
    return result


@pytest.mark.parametrize(
    ("text", "document", "expected"),
    [
        ("a: 1  # one\n# last\n", {"a": "on", "b": [2]}, 'a: "on"  # one\nb:\n- 2\n# last\n'),
        ("a:\n  # first\n  - x\n", {"a": ["w", "x", "y"]}, 'a:\n  - w\n  # first\n  - x\n  - "y"\n'),
        ("a:\n- b: 1\n  c: 2  # two\n", {"a": [{"c": 2}]}, "a:\n- c: 2  # two\n"),
        ("a: [1, 2, 3]  # some\n", {"a": [2, 3, 4]}, "a: [2, 3, 4]  # some\n"),
        ("a: &x [1]\nb: *x\n", {"a": [1, 2], "b": [1, 2]}, "a: &x [1, 2]\nb: *x\n"),
        ("a: &x [1]\nb: *x  # old\n", {"a": [1, 2], "b": [1]}, "a: &x [1, 2]\nb:  # old\n- 1\n"),
        ("a: &x {k: 1}\nb:\n  <<: *x\n", {"a": {"k": 2}, "b": {"k": 1}}, "a: &x {k: 2}\nb:\n  <<: *x\n  k: 1\n"),
        ("a: &x {k: 1}\nb:\n  <<: *x\n", {"a": {"k": 1, "j": 2}, "b": {"k": 1}}, "a: &x {k: 1, j: 2}\nb:\n  k: 1\n"),
        ("a: |+\n  text\n\n", {"a": "text\n\n", "b": 1}, "a: |+\n  text\n\nb: 1\n"),
        ("a: 1", {"a": 1, "b": 2}, "a: 1\nb: 2\n"),
    ],
)
def test_only_what_changes_is_written(text, document, expected):
    assert edited(text, document) == expected


def test_a_form_that_cannot_be_edited_is_written_anew_with_its_comments():
    assert "# why\n" in edited("x: 1\n---\n# why\n? a\n: - - 1\n    - 2\n", {"x": 1}, {"a": [[0, 1, 2]], "b": 1})
    assert edited("a: |\n  no line end", {"a": "no line end"})


KEYS = st.sampled_from(["name", "a", "b", "c"])
SCALARS = st.sampled_from([None, 1, True, "text", "a: b", "two\nlines\n", "- 😀 #", ""])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
DOCUMENTS = st.dictionaries(KEYS, VALUES, min_size=1)


@settings(max_examples=200)
@given(DOCUMENTS, DOCUMENTS, st.sampled_from([False, None, True]), st.integers(2, 5))
def test_any_document_can_be_edited_into_any_other(old, new, brackets, indent):
    # PyYAML writes a value that is there twice with an anchor.
    text = yaml.safe_dump(old | {"again": old["a"]} if "a" in old else old, default_flow_style=brackets, indent=indent)
    edited(f"# top\n{text}---\nlast: 1\n", copy.deepcopy(new), {"last": 1})
