"""Exchanges set aside in a temporary file, for the formats that show every request. Memory holds only their order."""

from collections.abc import Iterable, Iterator
from typing import IO

from msgspec.json import Decoder

from kubeshim.api.documents import encode
from kubeshim.capture.report.exchanges import RecordedExchange

_decode = Decoder(RecordedExchange).decode


class Spool:
    """Yields the exchanges that it has kept, in the order in which they started, as often as asked."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[tuple[float, int, int]] = []

    def keep(self, exchanges: Iterable[RecordedExchange]) -> Iterator[RecordedExchange]:
        offset = 0
        for exchange in exchanges:
            size = self._file.write(encode(exchange))
            self._places.append((exchange.record.started, offset, size))
            offset += size
            yield exchange
        self._places.sort()

    def __iter__(self) -> Iterator[RecordedExchange]:
        for _, offset, size in self._places:
            self._file.seek(offset)
            yield _decode(self._file.read(size))
