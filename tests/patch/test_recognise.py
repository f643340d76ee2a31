import json

import pytest

from kubeshim.patch.recognise import tests_foreign_encoding as has_foreign_test
from kubeshim.patch.recognise import why_no_patch

REMOVE = {"op": "remove", "path": "/spec"}


@pytest.mark.parametrize("body", [[REMOVE], {}, {"op": 1, "path": "/"}, {"operations": [1], "spec": {}}, "{}"])
def test_a_patch_is_taken_for_one(body):
    assert why_no_patch(body) == ""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("text", "a JSON string"),
        ([], "an empty list"),
        ([{"op": "add", "path": "/spec"}], "not a JSON patch"),
        (REMOVE, "put it in a list"),
        (json.dumps({"operations": [REMOVE]}), "send the list by itself"),
    ],
)
def test_what_is_no_patch_is_named(body, cause):
    assert cause in why_no_patch(body)


@pytest.mark.parametrize(("value", "is_foreign"), [("a<b", True), ("é", True), (2.0, True), ({"a": [1, "b"]}, False)])
def test_which_values_python_encodes_otherwise(value, is_foreign):
    assert has_foreign_test(json.dumps([{"op": "test", "path": "/a", "value": value}]).encode()) == is_foreign
