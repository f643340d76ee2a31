import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeshim.patch.strategic_as_merge import directive_in, first_loss, lists_that_may_merge

entries = st.lists(
    st.dictionaries(st.sampled_from(["name", "host", "size"]), st.integers(0, 2), min_size=1), max_size=4
)


def loss(old, new):
    return first_loss({"parts": old}, {"parts": new}, lists_that_may_merge({"parts": new}))


@given(entries, entries)
def test_a_list_may_grow_and_never_shrink(live, more):
    assert loss(live, live + more) is None
    assert loss(live, more + live[::-1]) is None
    assert (loss(live + more, live) is None) == (not more)


def test_entries_that_share_a_key_each_need_a_replacement():
    udp, tcp = ({"port": 53, "protocol": protocol} for protocol in ("UDP", "TCP"))
    assert loss([udp, tcp], [tcp]) == ("parts", 0)
    assert loss([udp, tcp], [tcp, {**udp, "open": True}]) is None


@pytest.mark.parametrize(("count", "step", "is_paired"), [(5000, 1, True), (100, -1, True), (5000, -1, False)])
def test_the_search_among_changed_entries_without_a_key_is_bounded(count, step, is_paired):
    live = [{"host": number} for number in range(count)]
    assert (loss(live, [{**entry, "size": 1} for entry in live[::step]]) is None) == is_paired


def test_a_directive_is_found_at_any_depth():
    assert directive_in({"spec": {"parts": [{}, {"$setElementOrder/x": []}]}}) == (
        "spec",
        "parts",
        1,
        "$setElementOrder/x",
    )
    assert directive_in({"spec": {"$ref": "$patch"}}) is None
