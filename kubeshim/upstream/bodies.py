"""Bodies on their way through: read up to a limit, decompressed in bounded pieces, and sent on as they came."""

import asyncio
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator

from msgspec.structs import replace

from kubeshim.api.http import Compressed, Headers, Message
from kubeshim.errors import UNREACHABLE, Refusal

_COMPRESSIONS = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
# Small enough that other requests hardly wait while one piece is filtered.
_PIECE_BYTES = 256 << 10
# zlib copies all the input that it has not used each time that it stops.
_INPUT_BYTES = 32 << 10


class DamagedBody(Refusal):
    def __init__(self) -> None:
        super().__init__(UNREACHABLE, "a compressed body is damaged or cut short", 502)


class Inflater:
    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB)

    def feed(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _INPUT_BYTES):
            yield from self._inflate(data[start : start + _INPUT_BYTES])

    def finish(self) -> None:
        if not self._member.eof:
            raise DamagedBody

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        has_more = True
        while has_more:
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._member.decompress(data, _PIECE_BYTES)
            except zlib.error:
                raise DamagedBody from None
            if self._member.eof:
                data = self._member.unused_data
                has_more = bool(data)
            else:
                data = self._member.unconsumed_tail
                has_more = bool(data) or len(piece) == _PIECE_BYTES
            yield piece


async def inflated(compressed: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Other requests get a turn between one piece and the next."""
    inflater = Inflater()
    async for data in compressed:
        for piece in inflater.feed(data):
            if piece:
                yield piece
            await asyncio.sleep(0)
    inflater.finish()


async def read_whole(body: AsyncIterable[bytes], limit: int, too_large: Callable[[], Refusal]) -> bytes:
    pieces, size = [], 0
    async for piece in body:
        size += len(piece)
        if size > limit:
            raise too_large()
        pieces.append(piece)
    return b"".join(pieces)


def take_compression(headers: Headers) -> str:
    """Remove and return a Content-Encoding that kubeshim can undo, so that the headers describe the plain body."""
    if headers.get("Content-Encoding", "").lower() in _COMPRESSIONS:
        return headers.pop("Content-Encoding")
    return ""


async def decompressed[AnyMessage: Message](
    message: AnyMessage, compression: str, limit: int, too_large: Callable[[], Refusal], must_inflate: bool = False
) -> AnyMessage:
    """Without `must_inflate`, a body that is not what its header says stays as it came, for its receiver to judge."""
    if not compression:
        return message
    plain = message.body
    try:
        if plain:
            plain = await read_whole(inflated(_once(message.body)), limit, too_large)
    except DamagedBody:
        if must_inflate:
            raise
    return replace(message, body=plain, compressed=Compressed(compression, message.body, plain))


def wire_form(message: Message) -> tuple[Headers, bytes]:
    """Return a copy of the headers, and the body to send. One that no repair changed is as compressed as it came."""
    headers, original = message.headers.copy(), message.compressed
    if original and original.plain is message.body:
        headers["Content-Encoding"] = original.encoding
        return headers, original.data
    return headers, message.body


async def _once(data: bytes) -> AsyncIterator[bytes]:
    yield data
