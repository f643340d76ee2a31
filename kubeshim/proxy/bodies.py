"""Bodies on their way through: decompressed in bounded pieces, and filtered as they stream."""

import zlib
from collections.abc import Callable, Iterator

from kubeshim.api.documents import encode
from kubeshim.api.http import JSON, Response
from kubeshim.catalog import UNREACHABLE
from kubeshim.errors import Refusal
from kubeshim.pipeline import Exchange

COMPRESSIONS = ("gzip", "x-gzip", "deflate")

# Small enough that other requests hardly wait while one piece is filtered.
_PIECE_BYTES = 512 << 10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Inflater:
    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB)

    def feed(self, data: bytes) -> Iterator[bytes]:
        more = bool(data)
        while more:
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._member.decompress(data, _PIECE_BYTES)
            except zlib.error:
                raise _damaged() from None
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            more = bool(data) or (len(piece) == _PIECE_BYTES and not self._member.eof)
            yield piece

    def finish(self) -> None:
        if not self._member.eof:
            raise _damaged()


def whole_body(raw: bytes, encoding: str, limit: int, too_large: Callable[[], Refusal]) -> bytes:
    if not raw or encoding.lower() not in COMPRESSIONS:
        return raw
    inflater = Inflater()
    body = bytearray()
    for piece in inflater.feed(raw):
        body += piece
        if len(body) > limit:
            raise too_large()
    inflater.finish()
    return bytes(body)


class BodyStream:
    """The body of a streaming answer, between the apiserver and the client."""

    def __init__(self, exchange: Exchange, response: Response, encoding: str, observed: bool) -> None:
        self._exchange = exchange
        self._filters = response.filters
        self._observed = observed
        self._inflater = Inflater() if encoding.lower() in COMPRESSIONS and (observed or self._filters) else None
        verb = exchange.target.verb if exchange.target else ""
        self.is_list = verb == "list"
        self._is_json_watch = verb == "watch" and response.media_type == JSON and bool(self._filters or not encoding)
        self._is_mid_line = False

    @property
    def is_between_events(self) -> bool:
        return self._is_json_watch and not self._is_mid_line

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield what to send. Other requests get a turn between one piece and the next."""
        if self._inflater is None:
            yield self._filtered(data)
        elif self._filters:
            yield from map(self._filtered, self._inflater.feed(data))
        else:
            yield data
            for piece in self._inflater.feed(data):
                self._filtered(piece)
                yield b""

    def finish(self) -> Iterator[bytes]:
        if self._inflater and self._filters:
            self._inflater.finish()
        rest = b""
        for stream_filter in self._filters:
            rest = (stream_filter.feed(rest) if rest else b"") + stream_filter.finish()
        yield self._sent(rest)

    def last_words(self, error: Exception) -> bytes:
        """Record why the stream cannot go on. A watch can tell its client, too."""
        status = self._exchange.refuse(error)
        if not self.is_between_events:
            return b""
        return self._sent(encode({"type": "ERROR", "object": status.json()}) + b"\n")

    def _filtered(self, piece: bytes) -> bytes:
        for stream_filter in self._filters:
            piece = stream_filter.feed(piece) if piece else piece
        return self._sent(piece)

    def _sent(self, piece: bytes) -> bytes:
        if piece:
            self._is_mid_line = not piece.endswith(b"\n")
            if self._observed:
                self._exchange.relayed(piece)
        return piece


def _damaged() -> Refusal:
    return Refusal(UNREACHABLE, "a compressed body is damaged or cut short", 502)
