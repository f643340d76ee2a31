"""The files that a report reads: plain or gzipped, on disk or on standard input, each read once from start to end."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from kubeshim.capture.files import MAX_LINE_BYTES
from kubeshim.capture.report.findings import counted
from kubeshim.errors import UserError

_GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 256 << 10


class InputFile:
    """Yields lines. Of a line over MAX_LINE_BYTES it yields the beginning."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_standard_input = str(path) == "-"
        self.name = str(path)
        if self.is_standard_input:
            self.name = "standard input"
        # Whether the compressed data ended early or was damaged.
        self.is_truncated = False
        self._lines = self._read()

    @cached_property
    def first_line(self) -> bytes:
        return next(self._lines, b"").removeprefix(codecs.BOM_UTF8)

    def __iter__(self) -> Iterator[bytes]:
        if self.first_line:
            yield self.first_line
        yield from self._lines

    @contextmanager
    def _open(self) -> Iterator[io.BufferedIOBase]:
        if self.is_standard_input:
            raw = io.FileIO(0, closefd=False)
        else:
            raw = io.FileIO(self.path)
        with io.BufferedReader(raw, _BUFFER_BYTES) as file:
            if not file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
                yield file
                return
            with gzip.GzipFile(fileobj=file) as unzipped:
                yield unzipped

    def _read(self) -> Iterator[bytes]:
        try:
            with self._open() as file:
                read_line = partial(file.readline, MAX_LINE_BYTES)
                for line in iter(read_line, b""):
                    yield line
                    while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                        line = read_line()
        except EOFError, zlib.error, gzip.BadGzipFile:
            self.is_truncated = True
        except OSError as error:
            raise UserError(f"cannot read {self.name}: {error.strerror}") from error


class Damage:
    """What could not be read."""

    def __init__(self) -> None:
        self._lines = 0
        self._first = ""
        self._truncated: list[str] = []

    def skip_line(self, file: InputFile, number: int) -> None:
        self._lines += 1
        self._first = self._first or f"{Path(file.name).name}:{number}"

    def end_file(self, file: InputFile) -> None:
        if file.is_truncated:
            self._truncated.append(file.name)

    def gaps(self) -> list[str]:
        gaps = [f"The gzip data of {name} is cut off or damaged, so its end is missing." for name in self._truncated]
        if self._lines:
            gaps.append(f"Skipped as cut off or damaged: {counted(self._lines, 'line')}, first at {self._first}.")
        return gaps
