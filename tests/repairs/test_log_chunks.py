from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for
from kubeshim.repairs.log_chunks import WholeCharacters

LOG = "first\nsmile 😀\n".encode()
INSIDE_THE_SMILE = -3


@pytest.mark.parametrize("release", ["12.0.1", "24.2.0"])
def test_a_followed_log_is_cut_between_characters(cluster, shim, direct, client, kubelet, ns, release):
    def chunks():
        yield LOG[:INSIDE_THE_SMILE]
        # Or the two chunks could arrive as one.
        wait_for(lambda: direct.request("GET", at(ns, "configmaps/seen")).code == 200)
        yield LOG[INSIDE_THE_SMILE:]

    def script(k8s, name):
        api = k8s.client.CoreV1Api()
        lines = k8s.watch.Watch().stream(api.read_namespaced_pod_log, name, ns)
        first = next(lines)
        api.create_namespaced_config_map(ns, {"metadata": {"name": "seen"}})
        return [first, next(lines)]

    kubelet.pod(ns, "direct", log=[LOG[:INSIDE_THE_SMILE]])
    kubelet.pod(ns, "shimmed", log=chunks())
    assert client(release).fails(cluster, script, "direct").type == "UnicodeDecodeError"
    assert client(release).run(shim, script, "shimmed") == ["first", "smile 😀"]


def test_a_log_that_ends_inside_a_character_keeps_every_byte(shim, kubelet, ns):
    kubelet.pod(ns, "x", log=[b"\xff binary \xc3", b"( \xf0\x9f"])
    assert shim.as_client("24.2.0").request("GET", at(ns, "pods/x/log")).body == b"\xff binary \xc3( \xf0\x9f"


def filtered(data, cuts):
    whole = WholeCharacters(lambda note: None)
    return [*(whole.feed(data[start:end]) for start, end in pairwise([0, *sorted(cuts), None])), whole.finish()]


@given(st.text(), st.lists(st.integers(0, 40)))
def test_each_chunk_of_text_decodes_however_it_is_cut(text, cuts):
    assert "".join(chunk.decode() for chunk in filtered(text.encode(), cuts)) == text


@given(st.binary(), st.lists(st.integers(0, 40)))
def test_any_bytes_pass_unchanged(data, cuts):
    assert b"".join(filtered(data, cuts)) == data
