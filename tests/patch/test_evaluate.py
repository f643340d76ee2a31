"""kubeshim evaluates patches on the view, so it must read them as the real server does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api.paths import Target
from kubeshim.lab.api import JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.patch.evaluate import BadPatch, apply_patch, pinned_patch
from kubeshim.schema.builtin import shape_of
from tests.view.objects import pod_spec

TYPES = {"json": JSON_PATCH, "merge": MERGE, "strategic": STRATEGIC}
SHAPE = shape_of(Target("patch", "", "v1", "podtemplates"))


@pytest.fixture(scope="module")
def agree(direct):
    ns = direct.create("/api/v1/namespaces", {"metadata": {"generateName": "patches-"}})["metadata"]["name"]
    containers = [{"name": "app", "image": "a", "args": ["1", "2"], "env": [{"name": n, "value": n} for n in "abcd"]}]
    metadata = {"name": "x", "labels": {"a": "1", "b": "2"}, "finalizers": ["x.io/a", "x.io/b"]}
    spec = pod_spec(containers=containers, volumes=[{"name": "v", "emptyDir": {}}])
    live = direct.create(at(ns, "podtemplates"), {"metadata": metadata, "template": {"spec": spec}})
    path = at(ns, "podtemplates/x?dryRun=All")

    def check(form, patch):
        theirs = direct.request("PATCH", path, patch, TYPES[form])
        try:
            result = apply_patch(form, live, patch, SHAPE)
        except BadPatch:
            assert theirs.code >= 400
            return
        ours = direct.patch(path, pinned_patch(live, result), JSON_PATCH)
        theirs = theirs.ok()
        del ours["metadata"]["managedFields"], theirs["metadata"]["managedFields"]
        assert ours == theirs

    return check


def on_container(**fields):
    return {"template": {"spec": {"containers": [{"name": "app", **fields}]}}}


ARGS = "/template/spec/containers/0/args"


@pytest.mark.parametrize(
    ("form", "patch"),
    [
        ("json", [{"op": "replace", "path": "/metadata/labels/new", "value": "1"}]),
        ("json", [{"op": "remove", "path": "/metadata/labels/absent"}]),
        ("json", [{"op": "test", "path": "/metadata/labels/absent", "value": None}]),
        ("json", [{"op": "test", "path": "/metadata/generation", "value": True}]),
        ("json", [{"op": "test", "path": "/metadata/labels", "value": {"b": "2", "a": "1"}}]),
        ("json", [{"op": "add", "path": "/metadata/annotations/a", "value": "1"}]),
        ("json", [{"op": "add", "path": f"{ARGS}/-", "value": "3"}, {"op": "remove", "path": f"{ARGS}/0"}]),
        ("json", [{"op": "add", "path": f"{ARGS}/-1", "value": "3"}]),
        ("json", [{"op": "remove", "path": f"{ARGS}/-1"}]),
        ("json", [{"op": "replace", "path": f"{ARGS}/5", "value": "3"}]),
        ("json", [{"op": "copy", "from": "/metadata/labels", "path": "/metadata/annotations"}]),
        ("json", [{"op": "move", "from": "/metadata/labels/a", "path": "/metadata/labels/x.io~1c"}]),
        ("json", [{"op": "copy", "from": f"{ARGS}/-1", "path": f"{ARGS}/0"}]),
        ("json", [{"op": "move", "from": f"{ARGS}/0", "path": f"{ARGS}/-"}]),
        ("json", [{"op": "move", "from": f"{ARGS}/0", "path": f"{ARGS}/-1"}]),
        ("json", [{"op": "move", "from": f"{ARGS}/-1", "path": f"{ARGS}/0"}]),
        ("json", [{"op": "copy", "from": f"{ARGS}/2", "path": f"{ARGS}/0"}]),
        ("json", [{"op": "copy", "from": "/metadata/annotations", "path": "/metadata/labels"}]),
        ("json", [{"op": "replace", "path": f"{ARGS}/01", "value": "3"}]),
        ("json", [{"op": "replace", "path": f"{ARGS}/-", "value": "3"}]),
        ("json", [{"op": "test", "path": f"{ARGS}/0/0", "value": "1"}]),
        ("json", [{"op": "add", "path": f"{ARGS}/0", "value": "~"}, {"op": "add", "path": "/a~b", "value": 1}]),
        ("json", [{"op": "mend", "path": "/metadata"}]),
        ("json", [7]),
        ("merge", {"metadata": {"labels": {"a": None, "c": "3"}, "annotations": {"x": None}}}),
        ("merge", on_container(image="b")),
        ("strategic", on_container(image="b", args=["3"])),
        ("strategic", on_container(env=None)),
        ("strategic", on_container(env=[{"name": "z", "value": "1"}, {"$patch": "replace"}])),
        ("strategic", on_container(env=[{"value": "no name"}])),
        ("strategic", {"metadata": {"labels": {"$patch": "replace", "z": "1"}}}),
        ("strategic", {"metadata": {"labels": {"$patch": "delete"}}}),
        ("strategic", {"metadata": {"finalizers": ["x.io/c", "x.io/a"]}}),
        ("strategic", {"metadata": {"$deleteFromPrimitiveList/finalizers": ["x.io/a"]}}),
        ("strategic", {"metadata": {"$setElementOrder/finalizers": ["x.io/b", "x.io/a"]}}),
        (
            "strategic",
            {
                "template": {
                    "spec": {
                        "volumes": [{"name": "v", "$retainKeys": ["name", "nfs"], "nfs": {"server": "s", "path": "/"}}]
                    }
                }
            },
        ),
    ],
)
def test_a_patch_gives_what_the_server_gives(agree, form, patch):
    agree(form, patch)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from("abcdxy"), unique=True), st.sets(st.sampled_from("abcd")), st.sets(st.sampled_from("abcd"))
)
def test_a_merged_list_has_the_servers_order(agree, order, deleted, only_ordered):
    kept = [name for name in order if name not in deleted]
    env = [{"name": name, "value": "new"} for name in kept if name not in only_ordered]
    fields = {"env": env + [{"name": name, "$patch": "delete"} for name in sorted(deleted)]}
    if only_ordered and kept:
        fields["$setElementOrder/env"] = [{"name": name} for name in kept]
    agree("strategic", on_container(**fields))


def test_copies_that_double_the_object_stop_at_the_servers_limit():
    doubling = [{"op": "copy", "from": "/spec", "path": f"/spec/{number}"} for number in range(60)]
    with pytest.raises(BadPatch, match="3 MiB"):
        apply_patch("json", {"spec": {"text": "x" * 1000}}, doubling)
