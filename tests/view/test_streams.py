"""However the bytes are split, a streamed answer equals the one repaired whole."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubeshim.api.documents import MAX_OBJECT_BYTES, clone
from kubeshim.api.paths import Target
from kubeshim.clients.recognise import recognise
from kubeshim.errors import Refusal
from kubeshim.repairs.self_link import SelfLink
from kubeshim.repairs.unknown_enums import UnknownEnums
from kubeshim.view.lists import ListFilter
from kubeshim.view.reads import Viewer
from kubeshim.view.requirements import Requirements
from kubeshim.view.watches import WatchFilter
from tests.view.objects import GATE, conditions, gates

PODS = Target("list", "", "v1", "pods")
ENUMS = UnknownEnums(Requirements(recognise("OpenAPI-Generator/23.3.0/python"), PODS, ()))

# Text and nesting that look like the boundaries of a list.
texts = st.sampled_from(["", "é✓😀", '},{"metadata":{', '"items":[', "]}", "\\", "\n"])
fillers = st.recursive(
    texts | st.integers(-(2**63), 2**63) | st.none(),
    lambda inner: st.lists(st.dictionaries(st.sampled_from(["metadata", "items", "kind2"]), inner), max_size=3),
    max_leaves=8,
)
types = st.lists(st.sampled_from([GATE, "Ready", "PodScheduled"]), max_size=2)


def pods(types):
    return st.builds(
        lambda name, gated, having, filler: {
            "metadata": {"name": name, "more": filler},
            "spec": {"readinessGates": gates(*gated)},
            "status": {"conditions": conditions(*having)},
        },
        texts,
        types,
        types,
        fillers,
    )


def serialised(items, items_first, indent):
    envelope = {"kind": "PodList", "metadata": {"more": {"items": [{}]}}}
    document = {"items": items, **envelope} if items_first else {**envelope, "items": items}
    return json.dumps(document, indent=indent, separators=None if indent else (",", ":"), ensure_ascii=False).encode()


def streamed(stream_filter, body, size):
    return [*(stream_filter.feed(body[at : at + size]) for at in range(0, len(body), size)), stream_filter.finish()]


def list_filter(lenses, notes, batch_bytes):
    viewer = Viewer(lenses, notes.append)
    return ListFilter(viewer.envelope, viewer.items, batch_bytes)


layouts = (st.booleans(), st.sampled_from([None, 2]), st.integers(1, 700), st.integers(1, 900))


@settings(max_examples=150)
@given(st.lists(pods(types), max_size=8), st.sampled_from([(ENUMS,), (SelfLink(PODS), ENUMS)]), *layouts)
def test_a_streamed_list_equals_the_whole_one(items, lenses, items_first, indent, chunk, batch):
    body = serialised(items, items_first, indent)
    expected, expected_notes, notes = json.loads(body), [], []
    for lens in lenses:
        lens.show_envelope(expected)
    for item in expected["items"]:
        of_item = []
        for lens in lenses:
            lens.show(item, of_item.append)
        expected_notes += [replace(note, metadata=item["metadata"]) for note in of_item]

    result = b"".join(streamed(list_filter(lenses, notes, batch), body, chunk))

    assert json.loads(result) == expected
    # A note's metadata may have parts that were never decoded.
    assert clone(notes) == clone(expected_notes)


@given(st.lists(pods(st.just(["Ready"])), max_size=8), *layouts)
def test_a_list_that_needs_no_repair_keeps_its_bytes(items, items_first, indent, chunk, batch):
    body = serialised(items, items_first, indent)
    assert b"".join(streamed(list_filter((ENUMS,), [], batch), body, chunk)) == body


@given(st.lists(pods(types), min_size=1, max_size=5), st.floats(0.01, 0.99), *layouts)
def test_a_list_that_was_cut_short_never_looks_complete(items, share, items_first, indent, chunk, batch):
    body = serialised(items, items_first, indent)
    with pytest.raises(Refusal, match="cut short"):
        streamed(list_filter((ENUMS,), [], batch), body[: int(len(body) * share)], chunk)


@given(st.lists(pods(types), max_size=5), st.integers(1, 500))
def test_a_watch_is_repaired_and_relayed_in_whole_lines(items, chunk):
    body = "".join(json.dumps({"type": "ADDED", "object": item}, ensure_ascii=False) + "\n" for item in items).encode()
    for item in items:
        ENUMS.show(item, [].append)

    pieces = streamed(WatchFilter(Viewer((ENUMS,), [].append).events), body, chunk)

    assert all(piece.endswith(b"\n") for piece in pieces if piece)
    assert [json.loads(line)["object"] for line in b"".join(pieces).splitlines()] == items


@pytest.mark.parametrize("nested", [3, 20_000])
@pytest.mark.large
def test_a_long_list_is_held_back_by_no_more_than_a_few_items(nested):
    item = {"apiVersion": "v1", "metadata": {"managedFields": [{"apiVersion": "v1", "manager": "m"}] * nested}}
    item_bytes = len(json.dumps(item))
    body = serialised([item] * (12_000_000 // item_bytes), True, None)

    pieces = streamed(list_filter((ENUMS,), [], 256 << 10), body, 65536)

    assert b"".join(pieces) == body
    assert max(map(len, pieces)) < 400_000 + 4 * item_bytes


@pytest.mark.parametrize("opening", [b'{"items":[{"a":1},{"data":"', b'{"type":"ADDED","object":{"data":"'])
@pytest.mark.large
def test_one_object_over_the_limit_is_refused(opening):
    stream_filter = list_filter((ENUMS,), [], 256 << 10) if b"items" in opening else WatchFilter()
    with pytest.raises(Refusal, match="64 MiB"):
        streamed(stream_filter, opening + b"x" * (MAX_OBJECT_BYTES + (2 << 20)), 1 << 20)
