"""kubeshim asks a distant server for gzip on the client's behalf."""

import gzip
import json
from urllib.parse import urlsplit

import pytest

from kubeshim.lab.api import at
from kubeshim.upstream import routes
from tests.proxy.rig import THINGS, buffered, forwarded
from tests.support.balancer import balancing

LIST = json.dumps({"items": [{"n": number} for number in range(5000)]}).encode()


def as_the_apiserver(handler):
    if handler.headers["Accept-Encoding"] == "gzip":
        handler.whole(gzip.compress(LIST), 200, {"Content-Encoding": "gzip"})
    else:
        handler.whole(LIST)


@pytest.fixture
def distant(embed, stub, stack):
    balancer = stack.enter_context(balancing(stub.port))
    balancer.delay, stub.reply = 0.03, as_the_apiserver
    return embed(f"https://127.0.0.1:{balancer.port}")


@pytest.mark.parametrize("repairs", [forwarded, buffered])
def test_a_list_travels_compressed_and_arrives_plain(distant, stub, repair_with, repairs):
    repair_with(repairs)
    answer = distant.request("GET", THINGS)
    assert (answer.body, answer.headers["Content-Encoding"]) == (LIST, None)
    assert stub.seen[0].headers["Accept-Encoding"] == "gzip"


def test_other_calls_and_clients_that_choose_are_left_alone(distant, stub):
    distant.get(f"{THINGS}/a")
    distant.get(f"{THINGS}?watch=1")
    distant.request("GET", THINGS, headers={"Accept-Encoding": "br"})
    assert [seen.headers["Accept-Encoding"] for seen in stub.seen] == ["identity", "identity", "br"]
    assert gzip.decompress(distant.request("GET", THINGS, headers={"Accept-Encoding": "gzip"}).body) == LIST


def test_a_near_server_is_not_asked(wire, stub, monkeypatch):
    # However busy this machine is, the stand-in counts as near.
    monkeypatch.setattr(routes, "_DISTANT_SECONDS", 60)
    wire.get(THINGS)
    assert stub.seen[0].headers["Accept-Encoding"] == "identity"


def test_a_real_list_is_the_same_in_far_fewer_bytes(embed, cluster, direct, ns, stack):
    for number in range(10):
        direct.create(at(ns, "configmaps"), {"metadata": {"name": f"c{number}"}, "data": {"a": "word " * 10_000}})
    balancer = stack.enter_context(balancing(urlsplit(cluster.url).port))
    balancer.delay = 0.03
    far = embed(f"https://127.0.0.1:{balancer.port}", ca=cluster.ca.read_bytes()).as_user(cluster.admin_token)
    assert far.get(at(ns, "configmaps"))["items"] == direct.get(at(ns, "configmaps"))["items"]
    assert balancer.bytes_from_server < 50_000
