"""kubeshim evaluates patches on the view, so it must read them as the real server does.

Each patch goes to the server as a dry run. So does the object that kubeshim makes of it, and the answers must agree.
"""

from collections import Counter
from contextlib import closing
from functools import partial
from http.client import RemoteDisconnected
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api.documents import decode
from kubeshim.api.paths import Target
from kubeshim.lab.api import JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.evaluate import apply_patch
from kubeshim.patch.preconditions import pinned_patch
from kubeshim.schema.builtin import shape_of
from tests.patch.generated import PATCHES, SAMPLES, draw
from tests.view.objects import pod_spec

TYPES = {"json": JSON_PATCH, "merge": MERGE, "strategic": STRATEGIC}
GROUPS = {"poddisruptionbudgets": "policy", "widgets": "lab.test"}
PATCHES_FOR_EACH_OBJECT = 10


class Server:
    def __init__(self, direct, connection):
        self._direct = direct
        self._connection = connection
        self._ns = direct.create("/api/v1/namespaces", {"metadata": {"generateName": "patches-"}})["metadata"]["name"]

    def create(self, plural, document):
        target = Target("patch", GROUPS.get(plural, ""), "v1", plural, self._ns)
        if plural == "widgets":
            document |= {"apiVersion": "lab.test/v1", "kind": "Widget"}
        document.setdefault("metadata", {})["generateName"] = "x-"
        live = self._direct.create(target.path, document)
        return live, at(self._ns, f"{plural}/{live['metadata']['name']}", target.api_version), shape_of(target)

    def compare(self, live, path, shape, form, patch):
        """Return whether the server takes the patch."""
        theirs = self._dry_run(path, patch, TYPES[form])
        try:
            ours = self._dry_run(path, pinned_patch(live, apply_patch(form, live, patch, shape)), JSON_PATCH)
        except BadPatch:
            ours = None
        assert ours == theirs, f"the {form} patch {patch}\non {live}"
        return theirs is not None

    def _dry_run(self, path, patch, media_type):
        try:
            answer = self._direct.send(self._connection, "PATCH", f"{path}?dryRun=All", patch, media_type)
        except RemoteDisconnected:
            # The server panics on a JSON pointer that leads through a null which the same patch added.
            return None
        document = decode(answer.read())
        if answer.status != 200:
            return None
        document["metadata"].pop("managedFields", None)
        return document


@pytest.fixture(scope="module")
def server(direct):
    direct.install_crd("Widget")
    with closing(direct.connect()) as connection:
        yield Server(direct, connection)


@pytest.fixture(scope="module")
def agree(server):
    containers = [{"name": "app", "image": "a", "args": ["1", "2"], "env": [{"name": n, "value": n} for n in "abcd"]}]
    metadata = {"labels": {"a": "1", "b": "2"}, "finalizers": ["x.io/a", "x.io/b"]}
    spec = pod_spec(containers=containers, volumes=[{"name": "v", "emptyDir": {}}])
    return partial(server.compare, *server.create("podtemplates", {"metadata": metadata, "template": {"spec": spec}}))


@pytest.mark.parametrize(
    "seeds", [pytest.param(range(4), id="slice"), pytest.param(range(4, 150), id="sweep", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("plural", "form"),
    # A custom resource takes no strategic patch.
    [(plural, form) for plural in SAMPLES for form in PATCHES if (plural, form) != ("widgets", "strategic")],
)
def test_generated_patches_give_what_the_server_gives(server, plural, form, seeds):
    taken = Counter()
    for seed in seeds:
        random = Random(f"{plural} {form} {seed}")
        live, path, shape = server.create(plural, draw(random, SAMPLES[plural]))
        for _ in range(PATCHES_FOR_EACH_OBJECT):
            patch = PATCHES[form](random, SAMPLES[plural], live, shape)
            taken[server.compare(live, path, shape, form, patch)] += 1
    # To agree only on errors would prove little.
    assert taken[True] > taken.total() / 4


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
        ("json", [{"op": "add", "path": "", "value": {}}]),
        ("json", [{"op": "add", "path": "/metadata/labels/c"}]),
        ("json", [{"op": "remove", "path": "ignored/metadata/labels/a"}]),
        ("json", [{"op": "remove", "path": f"{ARGS}/ 1"}]),
        ("json", [{"op": "move", "from": "/metadata/labels", "path": "/metadata/labels/a"}]),
        ("merge", {"metadata": {"labels": {"a": None, "c": "3"}, "annotations": {"x": None}}}),
        ("merge", on_container(image="b")),
        ("strategic", on_container(image="b", args=["3"])),
        ("strategic", on_container(env=None)),
        ("strategic", on_container(ports=[{"containerPort": 53, "protocol": each} for each in ("UDP", "TCP")])),
        ("strategic", {"metadata": {"annotations": {"$patch": "replace", "z": "1"}}}),
        ("strategic", {"metadata": {"labels": {"$retainKeys": ["a"], "z": "1"}}}),
        ("strategic", {"metadata": {"$setElementOrder/finalizers": ["x.io/b"], "finalizers": ["x.io/c"]}}),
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
