"""Visits set aside in a temporary file, for the formats that show every request. Memory holds only their order."""

from collections.abc import Iterable, Iterator
from typing import IO

from msgspec.json import Decoder

from kubeshim.api.documents import encode
from kubeshim.capture.report.visits import Visit

_decode = Decoder(Visit).decode


class Spool:
    """Yields the visits that it has kept, in the order in which they started, as often as asked."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[tuple[float, int, int]] = []

    def keep(self, visits: Iterable[Visit]) -> Iterator[Visit]:
        offset = 0
        for visit in visits:
            size = self._file.write(encode(visit))
            self._places.append((visit.record.started, offset, size))
            offset += size
            yield visit
        self._places.sort()

    def __iter__(self) -> Iterator[Visit]:
        for _, offset, size in self._places:
            self._file.seek(offset)
            yield _decode(self._file.read(size))
