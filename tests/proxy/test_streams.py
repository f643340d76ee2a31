"""What passes untouched, and how filtered answers stream."""

import gzip
import http.client
import json
import os
import queue
import threading
import time
from contextlib import closing
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from wsproto.connection import Connection, ConnectionType
from wsproto.events import BytesMessage

from kubeshim.api.status import failure
from kubeshim.lab.waiting import wait_for
from kubeshim.proxy.websocket import FrameSplitter
from tests.proxy.rig import THINGS, buffered, filtered, forwarded, looked_up

WATCH = f"{THINGS}?watch=1"
GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize("repairs", [forwarded, buffered])
@pytest.mark.parametrize("code", [200, 404])
def test_what_needs_no_repair_passes_byte_for_byte(embed, stub, repair_with, repairs, code):
    repair_with(repairs)
    sent, body = gzip.compress(b'{"in":  1}'), gzip.compress(b'{"out":  1}')
    stub.reply = lambda handler: handler.whole(body, code, {**GZIP, "x-oDD": "1"})
    answer = embed(stub, reads_streams=True).request("POST", f"{THINGS}?a=%2f+b", sent, headers={**GZIP, "x-oDD": "2"})
    assert (answer.code, answer.body, answer.headers["Content-Encoding"]) == (code, body, "gzip")
    assert ("x-oDD", "1") in answer.headers.items()
    [seen] = stub.seen
    assert (seen.path, seen.body, seen.headers["Content-Encoding"]) == (f"{THINGS}?a=%2f+b", sent, "gzip")
    assert ("x-oDD", "2") in seen.headers.items()


def test_an_observer_reads_a_compressed_stream_in_the_clear(embed, stub):
    stub.reply = lambda handler: handler.chunked([gzip.compress(b'{"items": []}')], GZIP)
    wire = embed(stub, reads_streams=True)
    assert gzip.decompress(wire.request("GET", THINGS).body) == wire.witness.streamed == b'{"items": []}'


@pytest.mark.parametrize("code", [206, 404])
@pytest.mark.parametrize("reads_streams", [False, True])
def test_a_body_that_cannot_be_inflated_passes_as_it_came(embed, stub, code, reads_streams):
    one_range = gzip.compress(bytes(range(256)))[20:60]
    stub.reply = lambda handler: handler.chunked([one_range], GZIP, code=code)
    answer = embed(stub, reads_streams=reads_streams).request("GET", "/api/v1/namespaces/a/services/b/proxy/c")
    assert (answer.code, answer.body, answer.headers["Content-Encoding"]) == (code, one_range, "gzip")


def test_a_folded_header_arrives_on_one_line(wire, stub):
    assert wire.request("GET", THINGS, headers={"X-Long": "one\r\n two"}).code == 200
    assert stub.seen[0].headers["X-Long"] == "one two"


def test_a_head_whose_lines_end_in_a_bare_line_feed_is_read(wire, stub):
    stub.reply = lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\nContent-Length: 2\n\n{}")
    assert wire.get(THINGS) == {}


def test_a_large_last_answer_closes_its_connection_without_an_error(wire, stub, repair_with, loop, caplog):
    repair_with(buffered)
    body = bytes(16 << 20)
    stub.reply = lambda handler: handler.whole(body)
    for _ in range(3):
        assert wire.request("GET", THINGS, headers={"Connection": "close"}).body == body
    loop.run(wire.server.stop())
    assert caplog.text == ""


def test_changed_messages_are_decompressed_and_framed_anew(wire, stub, repair_with):
    async def doubled(request, upstream):
        answer = await upstream.send(replace(request, body=request.body * 2))
        return replace(answer, body=answer.body * 2)

    repair_with(doubled)
    stub.reply = lambda handler: handler.chunked([gzip.compress(b"out")], GZIP)
    answer = wire.request("PUT", f"{THINGS}/a", gzip.compress(b"in"), headers={**GZIP, "Expect": "100-continue"})
    assert (answer.body, answer.headers["Content-Encoding"]) == (b"outout", None)
    [seen] = stub.seen
    assert (seen.body, seen.headers["Content-Encoding"], seen.headers["Expect"]) == (b"inin", None, None)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_filter_may_change_the_length_on_a_kept_connection(wire, stub, repair_with, compressed):
    repair_with(filtered(lambda lines: lines.replace(b"a", b"AAA")))
    body = b"a\n" * 900_000 + b"a"
    stub.reply = lambda handler: handler.whole(*((gzip.compress(body), 200, GZIP) if compressed else (body,)))
    with closing(wire.connect()) as connection:
        for _ in range(2):
            assert wire.send(connection, "GET", THINGS).read() == body.replace(b"a", b"AAA")


@pytest.mark.parametrize(("method", "code"), [("HEAD", 200), ("GET", 204)])
def test_an_answer_without_a_body_gains_none(wire, stub, repair_with, method, code):
    repair_with(filtered())
    stub.reply = lambda handler: handler.head(code, {"Content-Length": 5} if method == "HEAD" else {})
    with closing(wire.connect()) as connection:
        assert [wire.send(connection, method, THINGS).read() for _ in range(2)] == [b"", b""]


def test_events_arrive_as_they_happen_and_a_filter_may_hold_bytes_back(wire, stub, repair_with):
    repair_with(filtered())
    chunks = queue.Queue()
    stub.reply = lambda handler: handler.chunked(iter(chunks.get, None))
    with wire.stream(WATCH) as watch:
        chunks.put(b"one\nt")
        assert watch.readline() == b"ONE\n"
        for chunk in (b"w", b"o\nthree", None):
            chunks.put(chunk)
        assert watch.read() == b"TWO\nTHREE"


def test_a_real_repair_sends_only_whole_events(wire, stub):
    event = json.dumps({"type": "ADDED", "object": {"metadata": {"name": "é" * 200_000}}}, ensure_ascii=False)
    data = f"{event}\n".encode()
    stub.reply = lambda handler: handler.chunked(data[start : start + 1001] for start in range(0, len(data), 1001))
    with wire.as_client("23.3.0").stream(WATCH) as watch:
        assert int(watch.fp.readline(), 16) == len(data)


@pytest.mark.parametrize("repairs", [forwarded, filtered()], ids=["relayed", "filtered"])
@pytest.mark.large
def test_a_stalled_reader_holds_the_server_back(wire, stub, repair_with, repairs):
    repair_with(repairs)
    line, total, sent = b"X" * 65535 + b"\n", 1000, []
    stub.reply = lambda handler: handler.chunked(sent.append(1) or line for _ in range(total))
    with wire.stream(WATCH) as watch:
        assert settled(lambda: len(sent)) < total / 2
        assert sum(map(len, iter(lambda: watch.read(1 << 20), b""))) == total * len(line)


@pytest.mark.large
def test_a_compressed_list_is_inflated_only_as_fast_as_it_is_read_and_others_get_their_turn(wire, stub, repair_with):
    pieces, size = [], 100 << 20
    repair_with(filtered(lambda lines: pieces.append(len(lines)) or lines))
    bomb = gzip.compress(b"\n" * (1 << 20)) * (size >> 20)
    stub.reply = lambda handler: handler.whole(bomb, 200, GZIP) if handler.path == THINGS else handler.whole(b"{}")
    with wire.stream(THINGS) as answer:
        assert settled(lambda: sum(pieces)) < size / 2
        assert wire.get(f"{THINGS}/small") == {}
        assert sum(map(len, iter(lambda: answer.read(1 << 20), b""))) == size
    assert max(pieces) <= 512 << 10


@pytest.mark.large
def test_a_body_that_no_repair_reads_streams_past_the_limit(wire, stub):
    body = os.urandom(17 << 20)
    assert wire.request("POST", "/api/v1/namespaces/a/services/b/proxy/upload", body).code == 200
    assert stub.seen[0].body == body


def test_the_repairs_may_answer_alone_resend_or_drop_a_stream(wire, stub, repair_with):
    async def resent(request, upstream):
        await upstream.send(request)
        return await upstream.send(replace(request, body=b"again"), stream=True)

    async def alone(request, upstream):
        return failure(409, "alone")

    async def dropped(request, upstream):
        await upstream.send(request, stream=True)
        return failure(409, "dropped")

    stub.reply = lambda handler: handler.whole(stub.seen[-1].body)
    with closing(wire.connect()) as connection:
        endings = [(resent, b"again"), (alone, b"409}\n"), (looked_up, b"first"), (dropped, b"409}\n")]
        for repairs, ending in endings * 2:
            repair_with(repairs)
            assert wire.send(connection, "PUT", f"{THINGS}/a", b"first").read().endswith(ending)
    assert [seen.body for seen in stub.seen] == [b"first", b"again", b"first", b"first"] * 2


def test_a_client_that_leaves_ends_the_watch_upstream(wire, stub):
    has_ended = threading.Event()
    stub.reply = lambda handler: (handler.chunked([b"{}\n"], finish=False), handler.rfile.read(), has_ended.set())
    with wire.stream(WATCH) as watch:
        watch.readline()
    assert has_ended.wait(30)
    assert wait_for(lambda: wire.witness.exchanges)[0].error == "the client disconnected"


def test_a_quiet_watch_stays_open_for_days(wire, stub, loop, monkeypatch):
    chunks, clock = queue.Queue(), loop.loop.time
    stub.reply = lambda handler: (
        handler.chunked(iter(chunks.get, None)) if "watch" in handler.path else handler.whole(b"{}")
    )
    with wire.stream(WATCH) as watch:
        monkeypatch.setattr(loop.loop, "time", lambda: clock() + 7 * 86400)
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7 * 86400)
        wire.get(THINGS)
        chunks.put(b"still here\n")
        chunks.put(None)
        assert watch.read() == b"still here\n"


def test_websocket_frames_that_arrive_together_get_a_tls_record_each(wire, stub):
    head = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"
    frames = [websocket_frame(size) for size in (3, 0, 200)]
    stub.reply = lambda handler: (handler.wfile.write(head + b"".join(frames)), handler.rfile.read())
    with closing(wire.connect()) as connection:
        connection.request("GET", "/api/v1/namespaces/a/pods/b/exec", headers={"Upgrade": "websocket"})
        assert [connection.sock.recv(9999) for _ in range(4)] == [head, *frames]


@given(st.lists(st.sampled_from([0, 1, 125, 126, 65535, 65536]), max_size=4), st.sampled_from([1, 3, 129, 10**6]))
def test_frames_are_cut_at_their_ends_however_they_arrive(sizes, step):
    frames, splitter = [websocket_frame(size) for size in sizes], FrameSplitter()
    data, ends = b"".join(frames), set(accumulate(map(len, frames)))
    cuts = sorted({0, len(data), *(min(end + step * n, len(data)) for end in (0, *ends) for n in range(1, 12))})
    pieces = [piece for start, end in pairwise(cuts) for piece in splitter.split(data[start:end])]
    assert b"".join(pieces) == data
    assert ends <= set(accumulate(map(len, pieces))) <= ends | set(cuts)


def websocket_frame(size):
    return Connection(ConnectionType.SERVER).send(BytesMessage(b"\x7f" * size))


def test_an_http_1_0_client_gets_no_chunks(wire, stub, repair_with, monkeypatch):
    repair_with(filtered())
    monkeypatch.setattr(http.client.HTTPConnection, "_http_vsn_str", "HTTP/1.0")
    stub.reply = lambda handler: handler.whole(b"abc")
    answer = wire.request("GET", THINGS)
    assert (answer.body, answer.headers["Transfer-Encoding"]) == (b"ABC", None)


def settled(measure):
    """The value, once it has stopped growing."""
    before = None
    while not (now := measure()) or now != before:
        before = now
        time.sleep(0.1)
    return now


@pytest.mark.parametrize("repairs", [forwarded, buffered])
def test_trailers_are_dropped_and_their_body_arrives(wire, stub, repair_with, repairs):
    repair_with(repairs)
    body = b"2\r\n{}\r\n0\r\nChecksum: 1\r\n\r\n"
    stub.reply = lambda handler: (handler.head(200, {"Transfer-Encoding": "chunked"}), handler.wfile.write(body))
    answer = wire.request("POST", THINGS, body, headers={"Transfer-Encoding": "chunked"})
    assert (answer.body, answer.headers["Checksum"]) == (b"{}", None)
    assert stub.seen[0].body == b"{}"


def test_interim_answers_are_dropped_and_the_real_one_arrives(wire, stub):
    stub.reply = lambda handler: (handler.head(100, {}), handler.head(103, {"Link": "</a>"}), handler.whole(b"{}"))
    assert wire.get(THINGS) == {}


def test_an_openapi_document_that_is_too_large_to_extend_is_relayed(wire, stub, monkeypatch):
    monkeypatch.setattr("kubeshim.upstream.client.MAX_OBJECT_BYTES", 1000)
    document = b'{"paths": {}, "info": "%s"}' % (b"x" * 2000)
    stub.reply = lambda handler: handler.whole(document)
    answer = wire.request("GET", "/openapi/v2")
    assert (answer.code, answer.body) == (200, document)
    assert [(note.repair, note.outcome) for note in wire.witness.notes] == [("old-discovery", "reported")]
