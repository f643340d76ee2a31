"""The observer behind --capture."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from kubeshim.api.http import Response
from kubeshim.call import Call, Note
from kubeshim.capture.files import Writer
from kubeshim.capture.records import Change, Ended, Hooked, Record, storable
from kubeshim.capture.redact.messages import MessageRedactor
from kubeshim.capture.transcript import Transcript
from kubeshim.errors import UserError
from kubeshim.pipeline import Exchange, Observer

logger = logging.getLogger(__name__)


class Recorder(Observer):
    """Only a file that cannot be used at all raises. Whatever goes wrong later stops the capture, not the traffic."""

    reads_streams = True

    def __init__(self, path: Path, part_bytes: int) -> None:
        self._path = path
        self._writer: Writer | None = None
        self._open: dict[Exchange, Transcript] = {}
        # Several runs may add to one file.
        run = secrets.token_hex(4)
        self._ids = (f"{run}-{number}" for number in count(1))
        try:
            self._writer = Writer(path, part_bytes)
        except OSError as error:
            self._stop(error)

    def opened(self, exchange: Exchange) -> None:
        try:
            if self._writer:
                self._open[exchange] = Transcript(exchange, next(self._ids), self._writer.write)
        except Exception as error:
            self._stop(error)

    def noted(self, exchange: Exchange, note: Note) -> None:
        self._guarded(self._open.get(exchange), lambda transcript: transcript.note(note))

    def received(self, exchange: Exchange, call: Call, answer: Response) -> Response:
        if transcript := self._open.get(exchange):
            return transcript.receive(call, answer)
        return answer

    def relayed(self, exchange: Exchange, chunk: bytes) -> None:
        self._guarded(self._open.get(exchange), lambda transcript: transcript.relay(chunk))

    def closed(self, exchange: Exchange) -> None:
        self._guarded(self._open.pop(exchange, None), lambda transcript: transcript.end(exchange.error))

    def hooked(self, note: Note) -> None:
        detail = MessageRedactor(strict=False).message(storable(note.detail))
        self._write(Hooked(Change(note.repair, note.outcome, detail, fix=note.fix)))

    def command_ended(self, status: int) -> None:
        self._write(Ended(status))

    def close(self) -> None:
        """Write down the requests that are still open, and close the file."""
        while self._open:
            self._guarded(self._open.popitem()[1], lambda transcript: transcript.end("kubeshim stopped"))
        if self._writer:
            with suppress(OSError):
                self._writer.close()
            self._writer = None

    def _write(self, record: Record) -> None:
        try:
            if self._writer:
                self._writer.write(record)
        except Exception as error:
            self._stop(error)

    def _guarded(self, transcript: Transcript | None, act: Callable[[Transcript], None]) -> None:
        try:
            if transcript:
                act(transcript)
        except Exception as error:
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        match error:
            case OSError():
                cause = error.strerror
            case UserError():
                cause = str(error)
            case _:
                # Its text may quote the traffic.
                cause = f"a bug ({type(error).__name__})"
        logger.error("the capture to %s has stopped: %s; traffic is not affected", self._path, cause)
        self._open.clear()
        self.close()
