"""What the log says about requests.

It never holds a header, a body or a query string, since credentials and exec commands travel in those.
"""

import itertools
import logging
from functools import lru_cache

from kubeshim.call import Note
from kubeshim.catalog import REPAIRS
from kubeshim.clients.recognise import advice_on_profile
from kubeshim.pipeline import Exchange, Observer

logger = logging.getLogger(__name__)

_MOST_REMEMBERED = 4096
# The most notes that are logged for one repair in one answer. A list can bring thousands.
_MOST_NOTES = 5


class RequestLog(Observer):
    """Warns once of each thing that was refused or only reported. Repaired requests are info, and the rest debug."""

    def __init__(self) -> None:
        # A counter for each text. The keys are hashes, since a caller can make a text long.
        self._times_said = lru_cache(_MOST_REMEMBERED)(lambda key: itertools.count())

    def opened(self, exchange: Exchange) -> None:
        if exchange.client.candidates and self._is_new("profile", exchange.client.label):
            logger.info("%s", advice_on_profile(exchange.client), extra={"fields": {"event": "profile"}})

    def noted(self, exchange: Exchange, note: Note) -> None:
        is_early = exchange.counts[note.repair, note.outcome] <= _MOST_NOTES
        if note.outcome == "repaired":
            if is_early and logger.isEnabledFor(logging.DEBUG):
                _tell(logging.DEBUG, exchange, note)
            return
        fix = note.fix
        if not fix and note.outcome == "reported":
            fix = REPAIRS[note.repair].lasting_fix
        has_new_detail = is_early and self._is_new(note.repair, note.detail)
        if fix and fix.rstrip(".").lower() not in note.detail.lower() and self._is_new(note.repair, fix):
            _tell(logging.WARNING, exchange, note, f"; fix: {fix}")
        elif has_new_detail:
            _tell(logging.WARNING, exchange, note)

    def hooked(self, note: Note) -> None:
        level = logging.INFO
        if note.outcome == "reported":
            level = logging.WARNING
        if self._is_new(note.repair, note.detail):
            fields = {"event": "hook", "repair": note.repair}
            logger.log(level, "%s: %s", note.repair, note.detail, extra={"fields": fields})

    def closed(self, exchange: Exchange) -> None:
        level = logging.DEBUG
        if exchange.counts or exchange.error:
            level = logging.INFO
        if not logger.isEnabledFor(level):
            return
        milliseconds = round(exchange.seconds * 1000, 1)
        notes = {f"{repair} {outcome}": count for (repair, outcome), count in exchange.counts.items()}
        remarks = [exchange.client.label, *(f"{what} x{count}" for what, count in notes.items()), exchange.error]
        fields = {
            "event": "request",
            "method": exchange.request.method,
            "path": _path(exchange),
            "code": exchange.code,
            "milliseconds": milliseconds,
            "client": exchange.client.label,
            "notes": notes,
            "error": exchange.error,
        }
        message = f"{_describe(exchange)} {exchange.code or '-'} {milliseconds} ms ({', '.join(filter(None, remarks))})"
        logger.log(level, "%s", message, extra={"fields": fields})

    def _is_new(self, repair: str, text: str) -> bool:
        return next(self._times_said(hash((repair, text)))) == 0


def _tell(level: int, exchange: Exchange, note: Note, ending: str = "") -> None:
    fields = {"event": note.outcome, "repair": note.repair, "client": exchange.client.label}
    message = f"{note.repair} {note.outcome}: {_describe(exchange)}: {note.detail}{ending}"
    logger.log(level, "%s", message, extra={"fields": fields})


def _describe(exchange: Exchange) -> str:
    return f"{exchange.request.method} {_path(exchange)}"


def _path(exchange: Exchange) -> str:
    """What follows /proxy belongs to another server, and may hold its secrets."""
    path, target = exchange.request.path, exchange.target
    if target and target.is_connection:
        return target.path
    return path
