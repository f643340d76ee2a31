"""The patch logic by itself. test_differential.py shows that the server agrees."""

from contextlib import suppress
from random import Random

import pytest

from kubeshim.api.documents import clone
from kubeshim.api.paths import Target
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.evaluate import apply_patch
from kubeshim.schema.builtin import shape_of
from tests.patch.generated import PATCHES, SAMPLES, draw

TEMPLATE = shape_of(Target("patch", "", "v1", "podtemplates"))
POD_SPEC = TEMPLATE.child("template").child("spec")
CONTAINER = POD_SPEC.child("containers").entry
DNS = [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "protocol": "TCP"}]
APP = {"containers": [{"name": "app"}]}


def named(names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    "patch",
    [
        {"containers": [{"name": "app", "ports": DNS}]},
        {"containers": [{"name": "dns", "ports": DNS}, {"name": "app"}]},
        {**APP, "initContainers": [{"name": "dns", "ports": DNS}]},
        {**APP, "hostAliases": [{"ip": "10.0.0.1", "hostnames": [name]} for name in "ab"]},
        {**APP, "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": skew} for skew in (1, 2)]},
    ],
)
def test_a_new_list_or_entry_keeps_entries_that_share_a_merge_key(patch):
    assert apply_patch("strategic", APP, patch, POD_SPEC) == patch


def test_a_list_that_the_view_filled_in_counts_as_new():
    assert apply_patch("strategic", {"ports": []}, {"ports": DNS}, CONTAINER) == {"ports": DNS}


@pytest.mark.parametrize(
    ("live", "patch", "result"),
    [
        ("abc", {"env": named("xc")}, "xabc"),
        ("abc", {"env": named("ca")}, "bca"),
        ("aba", {"env": named("x")}, "xaab"),
        ("aba", {"env": [{"name": "a", "$patch": "delete"}]}, "b"),
        ("abc", {"env": [{"$patch": "replace"}, *named("xyx")]}, "xxy"),
        ("abc", {"$setElementOrder/env": named("cxb"), "env": named("x")}, "acxb"),
    ],
)
def test_the_order_of_a_merged_list(live, patch, result):
    assert apply_patch("strategic", {"env": named(live)}, patch, CONTAINER) == {"env": named(result)}


def test_only_a_large_entry_cannot_be_named_over_and_over():
    live = {"containers": [{"name": "app", "env": named(map(str, range(1000)))}]}
    assert apply_patch("strategic", APP, {"containers": named(["app"] * 1000)}, POD_SPEC) == APP
    with pytest.raises(BadPatch, match="the same name too many times"):
        apply_patch("strategic", live, {"containers": named(["app"] * 1000)}, POD_SPEC)


@pytest.mark.parametrize("directive", ["replace", "delete"])
def test_a_directive_for_an_absent_map_leaves_it_absent(directive):
    assert apply_patch("strategic", {}, {"nodeSelector": {"$patch": directive, "a": "1"}}, POD_SPEC) == {}


@pytest.mark.parametrize(
    ("form", "patch", "result"),
    [
        ("merge", {"a": None, "c": {"d": None, "e": [{"f": None}]}}, {"b": [1, 2], "c": {"e": [{}]}}),
        ("merge", {"a": {"y": 2}, "b": [3]}, {"a": {"x": 1, "y": 2}, "b": [3]}),
        ("json", [{"op": "add", "path": "/b/-1", "value": 3}], {"a": {"x": 1}, "b": [1, 2, 3]}),
        ("json", [{"op": "move", "from": "/a/x", "path": "/~0~1"}], {"a": {}, "b": [1, 2], "~/": 1}),
        ("json", [{"op": "test", "path": "/a/x", "value": 1.0}, {"op": "remove", "path": "/a"}], {"b": [1, 2]}),
        ("json", [{"op": "replace", "path": "", "value": {"c": 1}}], {"c": 1}),
        (
            "json",
            [{"op": "copy", "from": "/a", "path": "/b"}, {"op": "remove", "path": "/b/x"}],
            {"a": {"x": 1}, "b": {}},
        ),
    ],
)
def test_a_patch_without_a_schema(form, patch, result):
    assert apply_patch(form, {"a": {"x": 1}, "b": [1, 2]}, patch) == result


@pytest.mark.parametrize(
    ("form", "patch", "code", "cause"),
    [
        ("strategic", {"$retainKeys": ["name"], "image": "secret"}, 400, "image, which its \\$retainKeys leaves out"),
        ("strategic", {"$setElementOrder/env": named("ab"), "env": named("ba")}, 422, "not in their order"),
        ("strategic", {"$setElementOrder/env": named("a"), "env": named("x")}, 422, "not among those"),
        ("strategic", {"$setElementOrder/name": []}, 422, "is for a list"),
        ("strategic", {"$setElementOrder/env": "a"}, 422, "must be a list"),
        ("strategic", {"env": [{"value": "secret"}]}, 422, "lacks its merge key, name"),
        ("strategic", {"$patch": "merge"}, 422, "replace or delete"),
        ("merge", [], 400, "must be an object"),
        ("json", {}, 400, "must be a list"),
        ("json", [7], 400, "must be an object"),
        ("json", [{"op": "test", "path": "/name", "value": "secret"}], 422, r"operation 0 \(test /name\) failed"),
        ("json", [{"op": "add", "path": "/name/x", "value": "secret"}], 422, "operation 0"),
        ("json", [{"op": "add", "path": "/a", "value": 1}] * 10_001, 413, "10000 operations"),
        ("json", [{"op": "copy", "from": "/env", "path": "/env/-"}] * 60, 422, "3 MiB"),
    ],
)
def test_a_bad_patch_names_its_cause_and_no_value(form, patch, code, cause):
    with pytest.raises(BadPatch, match=cause) as caught:
        apply_patch(form, {"name": "app", "env": named("ab")}, patch, CONTAINER)
    assert caught.value.code == code
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("form", PATCHES)
def test_a_damaged_patch_applies_or_is_bad_and_changes_neither_argument(form):
    for seed in range(200):
        random = Random(seed)
        live = draw(random, SAMPLES["podtemplates"])
        patch = PATCHES[form](random, SAMPLES["podtemplates"], live, TEMPLATE)
        part = patch
        while isinstance(part, dict | list) and part:
            parent, slot = part, random.choice(list(part) if isinstance(part, dict) else range(len(part)))
            part = parent[slot] if random.random() < 0.8 else None
        parent[slot] = random.choice([None, 7, "text", [], {}, [[]], [None], {"$patch": []}, [{"$patch": {}}]])
        before = clone([live, patch])
        with suppress(BadPatch):
            assert isinstance(apply_patch(form, live, patch, TEMPLATE), dict)
        assert [live, patch] == before
