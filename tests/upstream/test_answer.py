"""Reading one answer, with no socket. The result never depends on where the bytes are cut."""

import asyncio
from contextlib import closing
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeshim.api.http import Headers, Request
from kubeshim.upstream.answer import Answer
from kubeshim.upstream.connection import Connection, Route

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n"

# The method and what the server sends; then the code, the body, and whether the connection is used again.
ANSWERS = {
    "length": ("GET", SIZED, 200, b"hello", True),
    "chunks": ("GET", CHUNKED + b"\r\n", 200, b"hello", True),
    "trailer": ("GET", CHUNKED + b"X-Dropped: 1\r\n\r\n", 200, b"hello", True),
    "interim": ("GET", b"HTTP/1.1 103 Early Hints\r\nX-Dropped: 1\r\n\r\n" + SIZED, 200, b"hello", True),
    "old interim": ("GET", b"HTTP/1.0 100 Continue\r\n\r\n" + SIZED, 200, b"hello", True),
    "bare line feeds": ("GET", SIZED.replace(b"\r", b""), 200, b"hello", True),
    "head": ("HEAD", SIZED.removesuffix(b"hello"), 200, b"", True),
    "no content": ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", 204, b"", True),
    "until the end": ("GET", OK + b"\r\nhello", 200, b"hello", False),
    "asks to close": ("GET", SIZED.replace(OK, OK + b"Connection: close\r\n"), 200, b"hello", False),
    "HTTP/1.0": ("GET", SIZED.replace(b"1.1", b"1.0"), 200, b"hello", False),
    "second answer": ("GET", SIZED + SIZED, 200, b"hello", False),
    "body behind a head": ("HEAD", SIZED, 200, b"", False),
    "upgrade, unasked": ("GET", b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", 101, b"", False),
}


async def exchange(method, pieces):
    connection, kept = Connection(Route(("server", 80))), []
    connection.connection_made(Mock(get_write_buffer_size=lambda: 0))

    async def serve():
        while pieces:
            connection.received(pieces.pop(0))
            await asyncio.sleep(0)
        # The reader has its turn first, so a complete answer ends before the connection does.
        await asyncio.sleep(0)
        connection.connection_lost(None)

    server = asyncio.create_task(serve())
    try:
        with closing(Answer(connection, lambda each: kept.append(each.is_quiet and not pieces))) as answer:
            await answer.ask("server", "/", Request(method=method, path="/", headers=Headers()))
            body = b"".join([piece async for piece in answer])
    finally:
        await server
    assert "X-Dropped" not in answer.headers
    return answer.code, body, kept == [True]


@pytest.mark.parametrize("name", ANSWERS)
@given(st.sets(st.integers(1, 99), max_size=40))
def test_an_answer_is_the_same_however_it_arrives(name, cuts):
    method, data, *expected = ANSWERS[name]
    ends = sorted(cut for cut in cuts if cut < len(data))
    pieces = [data[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    assert asyncio.run(exchange(method, pieces)) == tuple(expected)


@pytest.mark.parametrize("data", [SIZED, CHUNKED + b"\r\n"], ids=["length", "chunks"])
def test_no_part_of_an_answer_passes_for_the_whole(data):
    for end in range(1, len(data)):
        with pytest.raises(ConnectionError, match="it closed the connection"):
            asyncio.run(exchange("GET", [data[:end]]))
