import gzip

from hypothesis import given
from hypothesis import strategies as st

from kubeshim.upstream.bodies import Inflater


@given(
    st.lists(st.tuples(st.binary(max_size=9), st.sampled_from([1, 1 << 16, 1 << 19])), min_size=1, max_size=3),
    st.data(),
)
def test_inflating_does_not_depend_on_where_the_bytes_are_cut(members, data):
    plain = [text[:3] * times for text, times in members]
    packed = b"".join(gzip.compress(member, 1) for member in plain)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(packed)), max_size=4)))
    inflater = Inflater()
    parts = [packed[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert b"".join(piece for part in parts for piece in inflater.feed(part)) == b"".join(plain)
    inflater.finish()
