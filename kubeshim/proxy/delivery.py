"""Taking an answer to the client: whole, as a stream, or as a tunnel."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from kubeshim.api.http import Filter, Headers, Response
from kubeshim.errors import LIMIT, Refusal
from kubeshim.proxy.internals.downstream import Downstream
from kubeshim.proxy.internals.host import Then
from kubeshim.proxy.websocket import FrameSplitter, is_websocket
from kubeshim.upstream.answer import Answer
from kubeshim.upstream.bodies import DamagedBody, Inflater
from kubeshim.upstream.connection import Connection

Observe = Callable[[bytes], None]

_LINGER_SECONDS = 2


class Stream:
    """An answer whose body is still arriving. `observe` is shown what the client gets, decompressed."""

    def __init__(self, client: Downstream, response: Response, observe: Observe | None = None) -> None:
        if response.filters and response.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise Refusal(LIMIT, "the answer needs a repair, but has a compression other than gzip", 502)
        self._client = client
        self._response = response
        self._observe = observe
        self.is_between_lines = True

    async def send(self) -> None:
        response, source = self._response, self._response.stream
        assert source is not None
        headers = response.headers.copy()
        body = self._filtered(source, response.filters)
        if response.filters or not isinstance(source, Answer):
            headers.popall("Content-Length", None)
        elif source.compression:
            headers["Content-Encoding"] = source.compression
            body = self._still_compressed(source.raw())
        await self._client.start_response(response.code, headers)
        if not _is_all_here(source):
            await self._client.flush()
        async for piece in body:
            self._client.write(piece)
            # A quiet watch would hold its last piece for as long as it waits for the next.
            del piece
            if not _is_all_here(source):
                await self._client.flush()
        await self.end()

    async def write(self, piece: bytes) -> None:
        await self._client.send(piece)

    async def end(self) -> None:
        await self._client.end_response()

    async def _filtered(self, body: AsyncIterable[bytes], filters: tuple[Filter, ...]) -> AsyncIterator[bytes]:
        async for piece in body:
            for stream_filter in filters:
                piece = piece and stream_filter.feed(piece)
            if piece:
                yield self._sent(piece)
            del piece
        rest = b""
        for stream_filter in filters:
            rest = (rest and stream_filter.feed(rest)) + stream_filter.finish()
        if rest:
            yield self._sent(rest)

    async def _still_compressed(self, body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        self.is_between_lines = False
        inflater = Inflater()
        async for data in body:
            yield data
            try:
                if self._observe:
                    for piece in inflater.feed(data):
                        self._observe(piece)
                        await asyncio.sleep(0)
            except DamagedBody:
                # The client may still make sense of it, as of one range of a compressed file.
                self._observe = None

    def _sent(self, piece: bytes) -> bytes:
        self.is_between_lines = piece.endswith(b"\n")
        if self._observe:
            self._observe(piece)
        return piece


def _is_all_here(source: AsyncIterable[bytes]) -> bool:
    """What is left then goes to the client in one piece with the end, and so after the exchange has been logged."""
    return isinstance(source, Answer) and source.has_arrived and not source.compression


async def tunnel(client: Downstream, code: int, headers: Headers, server: Connection) -> None:
    """Relay the bytes of a CONNECT until both sides have ended, and those of an upgrade until either has."""
    split: Callable[[bytes], Iterable[bytes]] = _unsplit
    if is_websocket(headers):
        split = FrameSplitter().split
    await client.start_tunnel(code, headers)
    # A reset is an ordinary way for a tunnel to end.
    with sending_on(client, server) as sending, suppress(OSError):
        while data := await server.read():
            for piece in split(data):
                await client.send(piece)
        await client.flush(Then.HALF_CLOSE)
        if server.route.is_tunnel:
            await sending


def _unsplit(data: bytes) -> list[bytes]:
    return [data]


@contextmanager
def sending_on(client: Downstream, server: Connection) -> Iterator[asyncio.Task[None]]:
    """Meanwhile, pass the client's side of a tunnel to the server."""

    async def send_all() -> None:
        try:
            async for data in client.body():
                await server.send(data)
            await server.finish_sending()
            if server.route.is_tunnel:
                return
        except OSError:
            # The server has gone, but its last bytes, such as an exit status, may still be on their way to the client.
            await asyncio.sleep(_LINGER_SECONDS)
        client.cancel()

    sending = asyncio.create_task(send_all())
    try:
        yield sending
    finally:
        sending.cancel()
