import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeshim.api.documents import encode
from kubeshim.api.limits import MAX_DEPTH, MAX_VALUES, OverLimit, parse_limited
from kubeshim.api.yaml_bodies import load_body

_PUNCTUATION = st.text('"\\[]{},:a', max_size=6)


@given(st.dictionaries(_PUNCTUATION, _PUNCTUATION, min_size=1, max_size=4))
@pytest.mark.large
def test_values_are_counted_exactly_whatever_the_strings_hold(fields):
    def with_values(count):
        return encode([fields, *[0] * (count - 1 - len(fields))])

    assert parse_limited(with_values(MAX_VALUES))[0] == fields
    with pytest.raises(OverLimit, match="100,000 values"):
        parse_limited(with_values(MAX_VALUES + 1))


def test_json_inside_a_string_is_one_value():
    document = {"data": json.dumps([{"a": [1]}] * MAX_VALUES)}
    assert parse_limited(encode(document)) == document


def test_the_greatest_depth_is_read():
    assert parse_limited("[" * MAX_DEPTH + "1,2" + "]" * MAX_DEPTH)


@pytest.mark.parametrize(("depth", "width"), [(MAX_DEPTH + 1, 1), (200_000, 1), (100, 20_000), (21, 99_000)])
def test_deep_nesting_is_refused(depth, width):
    with pytest.raises(OverLimit, match="nested too deeply"):
        parse_limited("[" * depth + ",".join("1" * width) + "]" * depth)


@pytest.mark.parametrize("body", [b"", b"a: 1", b"k8s\0" + b"," * 200_000, b'"\xff"'])
def test_what_is_not_json_is_left_to_the_server(body):
    assert parse_limited(body) is None


@pytest.mark.parametrize(
    ("body", "document"),
    [
        (b"\xef\xbb\xbf---\r\na: &a {b: 1}\r\nc: {<<: *a}\r\n---\r\n: : [", {"a": {"b": 1}, "c": {"b": 1}}),
        (b"a: '%TAG b'", {"a": "%TAG b"}),
        (b"# nothing", None),
        (b"a: b: c", None),
        (b"a: \xff", None),
    ],
)
def test_the_first_document_of_a_yaml_body_is_read(body, document):
    assert load_body(body) == document
