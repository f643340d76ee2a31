"""Clients that leave, stall or never speak. They cost little, and hold up nobody else."""

import asyncio
import gc
import gzip
import queue
import resource
import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from kubeshim import call
from kubeshim.lab.api import MERGE, at
from kubeshim.lab.waiting import wait_for
from kubeshim.proxy import budget, connections, relay
from tests.proxy.rig import THINGS

MIB = 1 << 20


def peak_megabytes(served):
    return int(Path(f"/proc/{served.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def plain_socket(api):
    return socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=60)


@pytest.mark.parametrize("through_proxy", [False, True])
def test_a_client_that_has_gone_cancels_what_is_not_yet_sent(wire, stub, repair_with, through_proxy):
    async def look_up_then_write(request, upstream):
        await upstream.send(request.with_params({"look": "1"}))
        return await upstream.send(request)

    has_gone = threading.Event()
    repair_with(look_up_then_write)
    stub.reply = lambda handler: (has_gone.wait(60), handler.whole(b"{}"))
    with closing((wire.through_proxy() if through_proxy else wire).connect()) as connection:
        connection.request("PUT", f"{THINGS}/a", b"{}")
        wait_for(lambda: stub.seen)
    assert wait_for(lambda: wire.witness.exchanges)[0].error == "the client disconnected"
    has_gone.set()
    wire.get(THINGS)
    assert [seen.method for seen in stub.seen] == ["PUT", "GET", "GET"]


def test_a_look_up_has_a_deadline_and_nothing_is_written_after_it(wire, stub, monkeypatch):
    def reply(handler):
        if handler.command == "GET":
            handler.rfile.read()
        else:
            handler.whole(b'{"kind": "Status", "details": {"name": "a"}}', 404)

    monkeypatch.setattr(call, "LOOK_UP_SECONDS", 0.3)
    stub.reply = reply
    answer = wire.request("PATCH", f"{THINGS}/a/status", {"status": {}}, MERGE)
    assert (answer.code, answer.json["reason"]) == (504, "Timeout")
    assert {seen.path for seen in stub.seen if seen.method != "GET"} == {f"{THINGS}/a/status"}


def test_a_step_can_send_two_requests_at_once_and_stream_a_resend(wire, stub, repair_with):
    async def repairs(request, upstream):
        await asyncio.gather(upstream.send(request), upstream.send(request))
        return await upstream.send(request.with_params({"again": "1"}), stream=True)

    def reply(handler):
        if "again" in handler.path:
            handler.chunked(iter(chunks.get, None))
        else:
            together.wait(60)
            handler.whole(b"{}")

    together, chunks, stub.reply = threading.Barrier(2), queue.Queue(), reply
    repair_with(repairs)
    with wire.stream(THINGS) as answer:
        chunks.put(b"early\n")
        assert answer.readline() == b"early\n"
        chunks.put(None)


def test_upstream_connections_outlive_the_clients_but_not_a_call_into_a_container(wire, stub):
    ports = []
    stub.reply = lambda handler: (ports.append(handler.client_address[1]), handler.whole(b"{}"))
    for path in THINGS, THINGS, "/api/v1/namespaces/a/pods/b/proxy/c", THINGS:
        wire.get(path)
    assert ports[0] == ports[1] == ports[2] != ports[3]


def test_an_idle_upstream_connection_is_closed(wire, stub, monkeypatch):
    monkeypatch.setattr("kubeshim.upstream.pool._IDLE_SECONDS", 0.2)
    monkeypatch.setattr("kubeshim.upstream.pool._SWEEP_SECONDS", 0.1)
    rest = queue.Queue()
    stub.reply = lambda handler: (handler.whole(b"{}"), rest.put(handler.rfile.read()))
    wire.get(THINGS)
    assert rest.get(timeout=30) == b""


def test_a_second_answer_to_one_request_reaches_no_other_caller(wire, stub):
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n%d"
    stub.reply = lambda handler: handler.wfile.write(answer % len(stub.seen) + answer % 9)
    assert [wire.get(THINGS) for _ in range(3)] == [1, 2, 3]


def test_stalled_uploads_share_a_budget_and_a_large_write_still_gets_through(serve, ns, stack):
    def stall(_):
        connection = stack.enter_context(closing(served.as_user().connect()))
        connection.timeout = 2
        connection.putrequest("POST", at(ns, "configmaps"))
        connection.putheader("Content-Length", 3 * MIB)
        with suppress(OSError):
            connection.endheaders(bytes(3 * MIB - 1))

    served = serve()
    with ThreadPoolExecutor(70) as pool:
        list(pool.map(stall, range(70)))
    served.create(at(ns, "configmaps"), {"metadata": {"name": "large"}, "data": {"a": "x" * (MIB // 2)}})
    assert peak_megabytes(served) < 160


def test_an_abandoned_upload_is_freed_without_a_collection(wire, stack):
    def has_grown():
        return tracemalloc.get_traced_memory()[0] > 2 * MIB

    body = bytes(3 * MIB - 1)
    gc.disable()
    stack.callback(gc.enable)
    tracemalloc.start()
    stack.callback(tracemalloc.stop)
    with closing(wire.connect()) as connection:
        connection.request("PUT", f"{THINGS}/a", body, {"Content-Length": str(3 * MIB)})
        wait_for(has_grown, "the upload to be held")
    wait_for(lambda: not has_grown(), "the upload to be freed", 10)


def test_an_upload_that_never_ends_is_refused(wire, stub, monkeypatch):
    monkeypatch.setattr(relay, "_UPLOAD_SECONDS", 0.2)
    assert wire.request("POST", THINGS, b"{", headers={"Content-Length": "2"}).code == 408
    assert stub.seen == []


def test_endless_gzip_members_let_others_through(wire, stub):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(
            wire.request, "POST", THINGS, gzip.compress(b"") * 20_000, headers={"Content-Encoding": "gzip"}
        )
        assert wire.get(THINGS) == {}
        assert slow.result().code == 200


def test_thousands_of_headers_are_refused(wire, stub):
    assert wire.request("GET", THINGS, headers={f"X-{number}": "1" for number in range(5000)}).code == 400
    assert stub.seen == []


def test_only_a_few_large_unfinished_heads_are_kept(wire, stack):
    heads = [stack.enter_context(closing(wire.connect())) for _ in range(20)]
    for connection in heads:
        connection.send(b"GET / HTTP/1.1\r\nX: " + b"x" * 100_000)
    with suppress(OSError):
        assert heads[0].sock.recv(1) == b""
    heads[-1].send(b"\r\nY: ")
    assert wire.get(THINGS) == {}


def test_an_idle_connection_is_timed_out_and_a_quiet_watch_is_not(embed, stub, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1)
    monkeypatch.setattr(connections, "_SWEEP_SECONDS", 0.1)
    wire, events = embed(stub), queue.Queue()
    stub.reply = lambda handler: handler.chunked(iter(events.get, None))
    with wire.stream(f"{THINGS}?watch=1") as watch, plain_socket(wire) as idle:
        assert idle.recv(1) == b""
        events.put(b"still here\n")
        assert watch.readline() == b"still here\n"
        events.put(None)


def test_past_the_cap_the_longest_idle_connection_goes(embed, stub, monkeypatch, stack):
    monkeypatch.setattr(connections, "MOST_IDLE", 5)
    wire = embed(stub)
    idle = [stack.enter_context(plain_socket(wire)) for _ in range(8)]
    assert wire.get(THINGS) == {}
    assert [each.recv(1) for each in idle[:3]] == [b""] * 3


def test_out_of_descriptors_it_neither_spins_nor_floods_the_log(serve, stack):
    served = serve()
    process = psutil.Process(served.pid)
    served.get("/version")
    process.rlimit(resource.RLIMIT_NOFILE, (60, 60))
    for _ in range(150):
        stack.enter_context(plain_socket(served))
    before = sum(process.cpu_times()[:2])
    time.sleep(2)
    assert sum(process.cpu_times()[:2]) - before < 1
    assert served.get("/version")["major"] == "1"
    assert served.log.count("cannot accept a connection") == 1


def test_a_write_that_was_abandoned_while_it_waited_for_room_is_not_sent(wire, stub, monkeypatch):
    waiting, reserve = threading.Event(), budget.Share.reserve
    monkeypatch.setattr(budget.Share, "reserve", lambda share, size: (waiting.set(), reserve(share, size))[1])
    monkeypatch.setattr(budget, "BUDGET_BYTES", 0)
    # This leaves a connection in the pool, so that a write could go out at once.
    wire.get(THINGS)
    with closing(wire.connect()) as connection:
        connection.request("PUT", f"{THINGS}/a", bytes(100_000))
        assert waiting.wait(60)
        # A plain close would reset the connection, if anything is unread.
        connection.sock.shutdown(socket.SHUT_WR)
        monkeypatch.setattr(budget, "BUDGET_BYTES", MIB)
        with suppress(OSError):
            while connection.sock.recv(1 << 16):
                pass
    wire.get(THINGS)
    assert [seen.method for seen in stub.seen] == ["GET", "GET"]
