"""The log: one line an event, on standard error.

It never holds a header, a body or a query string, since credentials and exec commands travel in those.
"""

import json
import logging
import time
import traceback
from collections.abc import Hashable
from typing import Any

from kubeshim.call import Note
from kubeshim.catalog import REPAIRS
from kubeshim.shim import Exchange, Observer

logger = logging.getLogger(__name__)

_LONGEST_TEXT = 2000
_MOST_REMEMBERED = 4096
# For one repair in one answer. A list may name another object in each of thousands of notes.
_MOST_NOTES = 5


def start(level: int, form: str, timestamps: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if form == "json" else _TextLines(timestamps))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("kubeshim").setLevel(level)
    # A closed or full standard error must not disturb the traffic.
    logging.raiseExceptions = False


def printable(text: str) -> str:
    """Keep text on one line, and out of the terminal's control."""
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "..."
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class RequestLog(Observer):
    """Warns once of each thing that was refused or only reported. Repaired requests are info, and the rest debug."""

    def __init__(self) -> None:
        self._said: set[Hashable] = set()

    def noted(self, exchange: Exchange, note: Note) -> None:
        if exchange.counts[note.repair, note.outcome] > _MOST_NOTES and note.outcome == "repaired":
            return
        fields = {"event": note.outcome, "repair": note.repair, "client": exchange.client.label}
        message = f"{note.repair} {note.outcome}: {_describe(exchange)}: {note.detail}"
        if note.outcome == "repaired":
            logger.debug("%s", message, extra={"fields": fields})
            return
        fix = note.fix or (REPAIRS[note.repair].lasting_fix if note.outcome == "reported" else "")
        # Past the first few notes, only a new fix is news.
        few = exchange.counts[note.repair, note.outcome] <= _MOST_NOTES
        new_fix = self._is_new((note.repair, fix))
        if new_fix | (few and self._is_new((note.repair, note.detail))):
            logger.warning("%s%s", message, f" Fix: {fix}" if fix and new_fix else "", extra={"fields": fields})

    def closed(self, exchange: Exchange) -> None:
        level = logging.INFO if exchange.counts or exchange.error else logging.DEBUG
        if not logger.isEnabledFor(level):
            return
        code = exchange.response.code if exchange.response else 0
        milliseconds = round(exchange.seconds * 1000, 1)
        notes = {f"{repair} {outcome}": count for (repair, outcome), count in exchange.counts.items()}
        remarks = [exchange.client.label, *(f"{what} x{count}" for what, count in notes.items()), exchange.error]
        fields = {
            "event": "request",
            "method": exchange.request.method,
            "path": _path(exchange),
            "code": code,
            "milliseconds": milliseconds,
            "client": exchange.client.label,
            "notes": notes,
            "error": exchange.error,
        }
        message = f"{_describe(exchange)} {code or '-'} {milliseconds} ms ({', '.join(filter(None, remarks))})"
        logger.log(level, "%s", message, extra={"fields": fields})

    def _is_new(self, key: Hashable) -> bool:
        if key in self._said:
            return False
        if len(self._said) >= _MOST_REMEMBERED:
            self._said.clear()
        self._said.add(key)
        return True


def _describe(exchange: Exchange) -> str:
    return f"{exchange.request.method} {_path(exchange)}"


def _path(exchange: Exchange) -> str:
    """What follows /proxy belongs to another server, and may hold its secrets."""
    path, target = exchange.request.path, exchange.target
    if target and target.is_connection:
        return target.path.removesuffix(target.subresource) + target.subresource.partition("/")[0]
    return path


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


class _TextLines(logging.Formatter):
    def __init__(self, timestamps: bool) -> None:
        super().__init__()
        self._timestamps = timestamps

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{_time(record)} {record.levelname.lower()}" if self._timestamps else "kubeshim:"
        return f"{prefix} {printable(_message(record))}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {"time": _time(record), "level": record.levelname.lower(), "message": _message(record)}
        return json.dumps(line | getattr(record, "fields", {}))
