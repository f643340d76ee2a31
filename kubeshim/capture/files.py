"""A capture on disk: FILE is the newest part, and FILE.1 to FILE.4 are ever older ones."""

import errno
import fcntl
import io
import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import msgspec

from kubeshim import __version__
from kubeshim.api.documents import encode
from kubeshim.capture.records import FORMAT, VERSION, Closed, Event, Hooked, Record, Start
from kubeshim.errors import UserError

PARTS = 5
MAX_LINE_BYTES = 16 << 20

_PRIVATE = 0o600
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
decode_record = msgspec.json.Decoder(Record).decode


class Writer:
    """Appends whole lines, unbuffered. A full disk raises OSError, and a file that cannot be used raises UserError."""

    def __init__(self, path: Path, part_bytes: int) -> None:
        self._part_bytes = part_bytes
        try:
            # A pipe or a device is written as it is, and never rotated.
            self._rotates = path.is_file() or not path.exists()
            self._path = path
            if self._rotates:
                self._path = real_path(path)
            existing = [part for part in parts_of(self._path) if part.is_file()]
            # Rotation would overwrite whatever has these names, so each must be ours.
            self._part = max([_start_of(part).part for part in existing], default=1)
            # The repairs needed so far. Each new part names them, so that they outlast the parts that show them.
            self._needed: set[str] = set()
            if existing:
                self._needed = _needed_up_to_end_of(existing[-1])
            for part in existing:
                part.chmod(_PRIVATE)
            self._open()
        except OSError as error:
            if error.errno in _DISK_FULL:
                raise
            raise UserError(f"cannot write the capture {path}: {error.strerror}") from error

    def write(self, record: Record) -> None:
        line = encode(record) + b"\n"
        if self._rotates and self._size + len(line) > self._part_bytes:
            self._rotate()
        self._append(line)
        self._needed.update(_needed_in(record))

    def close(self) -> None:
        self._file.close()

    def _open(self) -> None:
        # O_NONBLOCK: a pipe that nobody reads must stop the capture, not the traffic.
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, _PRIVATE)
        self._file = io.FileIO(descriptor, "w")
        try:
            if self._rotates:
                self._lock()
            self._size = os.fstat(descriptor).st_size
            if not self._size:
                self._append(encode(Start(FORMAT, VERSION, __version__, self._part, sorted(self._needed))) + b"\n")
            elif os.pread(descriptor, 1, self._size - 1) != b"\n":
                # An earlier run was cut off in the middle of a line.
                self._append(b"\n")
        except BaseException:
            self.close()
            raise

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another kubeshim is writing the capture {self._path}; give each its own file") from None

    def _append(self, line: bytes) -> None:
        self._size += len(line)
        while line:
            line = line[os.write(self._file.fileno(), line) :]

    def _rotate(self) -> None:
        parts = parts_of(self._path)
        for older, newer in pairwise(parts):
            if newer.exists():
                newer.replace(older)
        self.close()
        self._part += 1
        self._open()


def real_path(path: Path) -> Path:
    """Path.resolve raises RuntimeError on a loop of links. This leaves that for `open` to report."""
    return Path(os.path.realpath(path))


def parts_of(path: Path) -> list[Path]:
    """Return the names of all parts, oldest first."""
    return [*(Path(f"{path}.{age}") for age in range(PARTS - 1, 0, -1)), path]


def _needed_in(record: Record) -> list[str]:
    changes = []
    if isinstance(record, Event | Closed):
        changes = record.changes
    elif isinstance(record, Hooked):
        changes = [record.change]
    return [change.repair for change in changes if change.is_needed]


def _needed_up_to_end_of(part: Path) -> set[str]:
    needed = set(_start_of(part).needed_before)
    with part.open("rb") as file:
        for line in file:
            if b'"change' in line:
                with suppress(*UNREADABLE):
                    needed.update(_needed_in(decode_record(line)))
    return needed


def _start_of(part: Path) -> Start:
    with part.open("rb") as file:
        line = file.readline(MAX_LINE_BYTES)
    if not line:
        return Start(FORMAT, VERSION)
    return start_in(line, part)


def start_in(line: bytes, part: Path | str) -> Start:
    try:
        return supported(msgspec.json.decode(line.decode("utf-8-sig"), type=Start), part)
    except UNREADABLE:
        raise _foreign(part) from None


def supported(start: Start, part: Path | str) -> Start:
    if start.format != FORMAT:
        raise _foreign(part)
    if start.version > VERSION:
        raise UserError(
            f"{part} is a version {start.version} capture, and this release reads {VERSION}: upgrade kubeshim"
        )
    return start


def _foreign(part: Path | str) -> UserError:
    return UserError(f"{part} is not a kubeshim capture: its first line is not a capture's header")
