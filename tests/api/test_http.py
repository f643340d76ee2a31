from urllib.parse import parse_qs

from hypothesis import given
from hypothesis import strategies as st

from kubeshim.api.http import Headers, Request


@given(st.lists(st.sampled_from(["watch", "%77atch", "=", "&", "1", "+", "%3D", "%26", "%ff", "%", ";"])).map("".join))
def test_a_parameter_is_the_first_value_that_the_standard_library_reads(query):
    request = Request(method="GET", path="/", query=query, headers=Headers())
    assert request.param("watch") == parse_qs(query, keep_blank_values=True).get("watch", [None])[0]
