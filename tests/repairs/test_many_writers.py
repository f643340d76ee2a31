"""Concurrent writes to one object, each of which needs a look-up."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from kubeshim.lab.api import JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.view import turns

WRITERS = 150


@pytest.fixture
def requests_for(shim, audit):
    """Send the patches all at once, and return how many requests the server got for each."""

    def send(path, patches, content_type):
        api = replace(shim, user_agent="many-writers")
        with audit.requests() as seen, ThreadPoolExecutor(len(patches)) as pool:
            list(pool.map(lambda patch: api.patch(path, patch, content_type), patches))
        return sum(event.get("userAgent") == "many-writers" for event in seen) / len(patches)

    return send


@pytest.mark.parametrize("content_type", [STRATEGIC, pytest.param(MERGE, marks=pytest.mark.slow)])
def test_patches_of_an_emulated_status(direct, widget, requests_for, content_type):
    path, ready = widget(), {"conditions": [{"type": "Ready"}]}
    patches = [{"status": {f"writer{number}": True} | ready} for number in range(WRITERS)]
    assert 4 <= requests_for(f"{path}/status", patches, content_type) <= 5
    assert direct.get(path)["status"] == {f"writer{number}": True for number in range(WRITERS)} | ready


def test_patches_that_a_lens_carries_over(direct, ns, requests_for):
    path = at(ns, "ingresses/x", "networking.k8s.io/v1")
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    direct.create(
        path.removesuffix("/x"), {"metadata": {"name": "x", "labels": {"0": ""}}, "spec": {"defaultBackend": backend}}
    )
    port = {"op": "replace", "path": "/spec/backend/servicePort", "value": 81}
    patches = [[port, {"op": "add", "path": f"/metadata/labels/{number}", "value": ""}] for number in range(WRITERS)]
    assert 2 <= requests_for(at(ns, "ingresses/x", "extensions/v1beta1"), patches, JSON_PATCH) <= 5
    stored = direct.get(path)
    assert sorted(map(int, stored["metadata"]["labels"])) == list(range(WRITERS))
    assert stored["spec"]["defaultBackend"]["service"]["port"] == {"number": 81}


def test_each_writer_in_the_queue_has_only_its_own_rights(shim, direct, widget, user_who_may):
    path = widget(spec={"private": "hush"})
    callers = [shim, shim.as_user(user_who_may(widgets_status=["patch"], widgets=["patch"]).token), shim.as_user()]

    def write(number):
        return callers[number % 3].request("PATCH", f"{path}/status", {"status": {str(number): True}}, MERGE)

    with ThreadPoolExecutor(30) as pool:
        answers = list(pool.map(write, range(30)))
    assert [answer.code == 200 for answer in answers] == [True, False, False] * 10
    assert [b"hush" in answer.body for answer in answers] == [True, False, False] * 10
    assert sorted(map(int, direct.get(path)["status"])) == list(range(0, 30, 3))


async def hold(key, log, until):
    async with turns.turn(key) as in_turn:
        log.append(in_turn)
        await until.wait()


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def test_a_writer_that_gives_up_leaves_the_queue_and_others_follow():
    async def scenario():
        log, end = [], asyncio.Event()
        first, second, third, elsewhere = (asyncio.create_task(hold(key, log, end)) for key in "aaab")
        await settle()
        assert log == [True, True]
        second.cancel()
        await settle()
        assert log == [True, True]
        first.cancel()
        await settle()
        assert log == [True, True, True]
        end.set()
        await asyncio.gather(third, elsewhere)

    asyncio.run(scenario())


@pytest.mark.parametrize(("bound", "in_turn"), [("LONGEST_TURN", True), ("LONGEST_WAIT", False)])
def test_a_writer_that_hangs_does_not_stall_the_next_for_ever(monkeypatch, bound, in_turn):
    monkeypatch.setattr(turns, "LONGEST_TURN", 600)
    monkeypatch.setattr(turns, bound, 0.01)

    async def scenario():
        end = asyncio.Event()
        hanging = asyncio.create_task(hold("a", [], end))
        await settle()
        async with turns.turn("a") as outcome:
            assert (outcome, hanging.done()) == (in_turn, False)
        end.set()
        await hanging

    asyncio.run(scenario())
