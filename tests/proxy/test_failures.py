"""Limits, failures of the apiserver, and bugs. The client gets a Status, or sees that its answer was cut short."""

import gzip
import http.client
import json
import queue
import socket
import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from kubeshim.lab.waiting import free_port, wait_for
from kubeshim.proxy.internals import downstream
from kubeshim.upstream import answer as upstream_answer
from tests.proxy.rig import THINGS, Stub, buffered, filtered, forwarded, looked_up
from tests.support.servers import listening

MIB = 1 << 20
GZIP = {"Content-Encoding": "gzip"}
BOTH_PATHS = pytest.mark.parametrize("repairs", [buffered, looked_up])


def assert_status(answer, code, words):
    assert (answer.code, answer.headers["Content-Type"]) == (code, "application/json")
    assert (answer.json["kind"], answer.json["code"]) == ("Status", code)
    assert answer.json["message"].startswith("kubeshim: ")
    assert words in answer.json["message"]


def hang_up(handler):
    handler.close_connection = True


@BOTH_PATHS
@pytest.mark.parametrize("path", [THINGS, "/upload"])
def test_an_unreachable_apiserver_gives_a_status_and_is_used_once_it_is_back(embed, pki, repair_with, repairs, path):
    repair_with(repairs)
    port, stub = free_port(), Stub()
    wire = embed(f"https://127.0.0.1:{port}")
    for _ in range(2):
        assert_status(wire.request("POST", path, {}), 503, f"cannot reach the apiserver at 127.0.0.1:{port}")
    with closing(wire.connect()) as connection:
        assert wire.send(connection, "GET", path).read()
        with listening(stub.handler, pki.issue("stub", hosts=["127.0.0.1"]), port=port):
            assert wire.send(connection, "GET", path).status == 200


def test_a_connection_that_the_apiserver_closed_is_replaced(wire, stub):
    closed = queue.Queue()
    stub.reply = lambda handler: (
        handler.whole(b"{}"),
        handler.connection.shutdown(socket.SHUT_WR),
        closed.put(handler.rfile.read()),
    )
    with closing(wire.connect()) as connection:
        for _ in range(3):
            assert wire.send(connection, "GET", THINGS).read() == b"{}"
            closed.get(timeout=30)


@pytest.mark.parametrize("goodbye", ["TCP", "TLS"])
def test_a_write_takes_no_connection_whose_end_has_arrived_unnoticed(wire, stub, repair_with, goodbye):
    def reply(handler):
        if handler.command != "GET":
            handler.whole(b"{}")
        elif goodbye == "TCP":
            handler.whole(b"{}")
            has_answer.wait(30)
            handler.connection.shutdown(socket.SHUT_WR)
            has_closed.set()
        else:
            # The answer and the TLS alert leave in one packet, and the socket stays open.
            handler.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            handler.whole(b"{}")
            has_closed.set()
            handler.connection.unwrap()

    async def busy_between_two_sends(request, upstream):
        await upstream.send(replace(request, method="GET"))
        has_answer.set()
        has_closed.wait(30)
        return await upstream.send(request)

    has_answer, has_closed, stub.reply = threading.Event(), threading.Event(), reply
    repair_with(busy_between_two_sends)
    assert wire.request("PUT", f"{THINGS}/a", {}).code == 200


@pytest.mark.parametrize(
    ("method", "path", "failures", "code", "attempts"),
    [
        ("GET", THINGS, 1, 200, 2),
        ("GET", THINGS, 2, 502, 2),
        ("PUT", f"{THINGS}/a", 1, 502, 1),
        ("GET", "/api/v1/namespaces/a/pods/b/exec", 1, 502, 1),
    ],
)
def test_only_a_read_is_repeated_when_a_kept_connection_dies(wire, stub, method, path, failures, code, attempts):
    stub.reply = lambda handler: hang_up(handler) if 1 < len(stub.seen) <= 1 + failures else handler.whole(b"{}")
    with closing(wire.connect()) as connection:
        wire.send(connection, "GET", THINGS).read()
        assert (wire.send(connection, method, path).status, len(stub.seen) - 1) == (code, attempts)


@BOTH_PATHS
@pytest.mark.parametrize("method", ["PUT", "DELETE", "PATCH"])
def test_a_write_that_gets_no_answer_is_never_sent_again(wire, stub, repair_with, repairs, method):
    repair_with(repairs)
    wire.get(THINGS)
    stub.reply = hang_up
    assert_status(wire.request(method, f"{THINGS}/a", {}), 502, "may have carried the request out")
    assert [seen.method for seen in stub.seen] == ["GET", method]


@BOTH_PATHS
@pytest.mark.parametrize(
    "answer",
    [
        b"secret\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsecret",
        b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nTransfer-Encoding: chunked\r\n\r\nsecret",
    ],
)
def test_a_broken_answer_gives_a_status_that_does_not_quote_it(wire, stub, repair_with, repairs, answer):
    repair_with(repairs)
    stub.reply = lambda handler: (handler.wfile.write(answer), hang_up(handler))
    got = wire.request("GET", f"{THINGS}?secret")
    assert_status(got, 502, "broke off")
    assert b"secret" not in got.body


@pytest.mark.parametrize("repairs", [forwarded, filtered()], ids=["relayed", "filtered"])
@pytest.mark.parametrize("framing", ["chunks", "length"])
def test_an_answer_cut_short_stays_cut_short(wire, stub, repair_with, repairs, framing):
    def reply(handler):
        if framing == "chunks":
            handler.chunked([b'{"items": []}\n'], finish=False)
        else:
            handler.head(200, {"Content-Length": 99})
            handler.wfile.write(b'{"items": []}\n')
            hang_up(handler)

    repair_with(repairs)
    stub.reply = reply
    with pytest.raises(http.client.IncompleteRead):
        wire.request("GET", THINGS)
    assert "cut short" in wait_for(lambda: wire.witness.exchanges)[0].error


@BOTH_PATHS
def test_an_answer_that_a_repair_reads_must_inflate(wire, stub, repair_with, repairs):
    repair_with(repairs)
    stub.reply = lambda handler: handler.whole(gzip.compress(b"{}")[:-4], 200, GZIP)
    assert_status(wire.request("GET", f"{THINGS}/a"), 502, "damaged or cut short")


def test_a_compressed_list_that_ends_early_is_cut_short(wire, stub, repair_with):
    repair_with(filtered())
    stub.reply = lambda handler: handler.whole(gzip.compress(b"line\n")[:-4], 200, GZIP)
    with pytest.raises(http.client.IncompleteRead):
        wire.request("GET", THINGS)


@pytest.mark.parametrize("query", ["", "?watch=true"])
def test_a_filter_that_fails_aborts_the_answer(wire, stub, repair_with, query):
    repair_with(filtered(lambda lines: 1 / 0 if b"bad" in lines else lines))
    chunks = queue.Queue()
    stub.reply = lambda handler: handler.chunked(iter(chunks.get, None))
    with wire.stream(THINGS + query) as answer:
        chunks.put(b"good\n")
        assert answer.readline() == b"good\n"
        for chunk in (b"bad\n", b"later\n", None):
            chunks.put(chunk)
        with pytest.raises(http.client.IncompleteRead) as cut:
            answer.read()
    events = [json.loads(line) for line in cut.value.partial.splitlines()]
    assert [(event["type"], event["object"]["code"]) for event in events] == ([("ERROR", 500)] if query else [])
    assert [(note.repair, note.outcome) for note in wire.witness.notes] == [("fault", "refused")]


def test_a_write_whose_edit_fails_halfway_does_not_go_out(wire, stub, repair_with, monkeypatch):
    async def edited(request, upstream):
        return await upstream.send(replace(request, body=b"edited"), stream=True)

    repair_with(edited)
    monkeypatch.setattr(upstream_answer, "request_head", lambda *_: 1 / 0)
    assert_status(wire.request("PUT", f"{THINGS}/a", {}), 500, "ZeroDivisionError")
    monkeypatch.setattr(downstream, "response_head", lambda *_: 1 / 0)
    with pytest.raises(OSError):
        wire.request("PUT", f"{THINGS}/a", {})
    assert stub.seen == []


@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_a_request_over_the_limit_is_refused_before_it_ends(wire, stub, framing):
    with closing(wire.connect()) as connection:
        connection.putrequest("POST", THINGS)
        connection.putheader(
            *(("Content-Length", 1 << 40) if framing == "length" else ("Transfer-Encoding", "chunked"))
        )
        connection.endheaders(b"" if framing == "length" else b"ffffffff\r\n" + bytes(3 * MIB + 1))
        answer = connection.getresponse()
        assert (answer.status, json.load(answer)["reason"]) == (413, "RequestEntityTooLarge")
    assert stub.seen == []


def test_the_request_limit_is_3_mib_decompressed(wire, stub, repair_with):
    repair_with(forwarded)
    assert_status(wire.request("POST", THINGS, bytes(3 * MIB + 1)), 413, "3 MiB")
    assert_status(wire.request("POST", THINGS, gzip.compress(bytes(MIB)) * 9000, headers=GZIP), 413, "3 MiB")
    assert stub.seen == []
    assert wire.request("POST", THINGS, bytes(3 * MIB)).code == 200


def test_a_request_that_cannot_be_decompressed_is_the_servers_to_judge(wire, stub):
    assert wire.request("POST", THINGS, b"{}", headers=GZIP).code == 200
    assert stub.seen[0].body == b"{}"


@BOTH_PATHS
@pytest.mark.parametrize("form", ["length", "chunks", "gzip"])
@pytest.mark.large
def test_one_object_over_the_limit_is_refused(wire, stub, repair_with, repairs, form):
    repair_with(repairs)
    stub.reply = {
        "length": lambda handler: handler.head(200, {"Content-Length": 64 * MIB + 1}),
        "chunks": lambda handler: handler.chunked(iter(lambda: bytes(MIB), None)),
        "gzip": lambda handler: handler.whole(gzip.compress(bytes(MIB)) * 9000, 200, GZIP),
    }[form]
    assert_status(wire.request("GET", f"{THINGS}/a"), 502, "64 MiB")


def test_endless_headers_are_cut_off(wire):
    with closing(wire.connect()) as connection, pytest.raises(OSError):
        connection.send(b"GET / HTTP/1.1\r\nX: ")
        for _ in range(64):
            connection.send(b"x" * MIB)
