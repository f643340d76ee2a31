"""The log: one line an event, on standard error."""

import json
import logging
import os
import queue
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

_LONGEST_TEXT = 2000
_MOST_WAITING_LINES = 10_000


def start(level: int, form: str, as_service: bool) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if as_service:
        handler = _Background()
    if form == "json":
        handler.setFormatter(_JsonLines())
    else:
        handler.setFormatter(_TextLines(timestamps=as_service))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("kubeshim").setLevel(level)
    # A closed or full standard error must not disturb the traffic.
    logging.raiseExceptions = False
    # No line names its source file, thread or process, and looking them up slows every repaired request.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False


def printable(text: str) -> str:
    """Keep text on one line, and out of the terminal's control."""
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _message(record: logging.LogRecord) -> str:
    """An exception's text may quote a body, so only its type and its place are told."""
    message = record.getMessage()
    if not record.name.startswith("kubeshim"):
        message = f"{record.name}: {message.partition(chr(10))[0].partition(':')[0]}"
    if record.exc_info and record.exc_info[0]:
        frames = traceback.extract_tb(record.exc_info[2])[-3:]
        places = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
        message += f" ({record.exc_info[0].__name__} at {places})"
    return message


def _time(record: logging.LogRecord) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03}Z"


class _Background(logging.Handler):
    """If whoever reads the log stalls, lines are dropped and counted, and the traffic goes on."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_MOST_WAITING_LINES)
        self._dropped = 0
        threading.Thread(target=self._write, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.full():
            self._dropped += 1
            return
        if self._dropped:
            record.msg = f"{record.msg} ({self._dropped} earlier lines were dropped)"
            self._dropped = 0
        self._lines.put_nowait(self.format(record) + "\n")

    def flush(self) -> None:
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(lambda: not self._lines.unfinished_tasks, timeout=1)

    def _write(self) -> None:
        while True:
            line = self._lines.get()
            # Not sys.stderr: the interpreter cannot exit while a thread holds its lock.
            with suppress(OSError):
                os.write(2, line.encode(errors="backslashreplace"))
            self._lines.task_done()


class _TextLines(logging.Formatter):
    def __init__(self, timestamps: bool) -> None:
        super().__init__()
        self._timestamps = timestamps

    def format(self, record: logging.LogRecord) -> str:
        prefix = "kubeshim:"
        if self._timestamps:
            prefix = f"{_time(record)} {record.levelname.lower()}"
        return f"{prefix} {printable(_message(record))}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {"time": _time(record), "level": record.levelname.lower(), "message": _message(record)}
        return json.dumps(line | getattr(record, "fields", {}))
