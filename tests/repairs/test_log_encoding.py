from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from kubeshim.repairs.log_encoding import ValidText


@given(
    st.lists(st.binary(max_size=3) | st.text(max_size=3).map(str.encode)).map(b"".join), st.lists(st.integers(0, 40))
)
def test_the_cuts_make_no_difference_and_only_a_change_is_noted(data, cuts):
    notes = []
    valid = ValidText(notes.append)
    chunks = [*(valid.feed(data[start:end]) for start, end in pairwise([0, *sorted(cuts), None])), valid.finish()]
    assert "".join(chunk.decode() for chunk in chunks) == data.decode(errors="replace")
    assert bool(notes) == (b"".join(chunks) != data)
