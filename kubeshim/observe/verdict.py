"""A sidecar's last log line, which says whether its pod could do without it."""

import logging
from collections import Counter

from kubeshim.call import Note
from kubeshim.catalog import REPAIRS
from kubeshim.pipeline import Exchange, Observer

logger = logging.getLogger(__name__)


class Verdict(Observer):
    def __init__(self) -> None:
        self._requests = 0
        self._repairs: Counter[str] = Counter()

    def opened(self, exchange: Exchange) -> None:
        self._requests += 1

    def noted(self, exchange: Exchange, note: Note) -> None:
        # A repair's refusal counts too: it stopped a write that would have done harm.
        is_needed = note.repair in REPAIRS and note.outcome != "reported"
        if is_needed and exchange.counts[note.repair, note.outcome] == 1:
            self._repairs[note.repair] += 1

    def tell(self) -> None:
        if any(not REPAIRS[name].look_for for name in self._repairs):
            verdict = "needed"
        elif self._repairs:
            verdict = "unsure"
        elif self._requests:
            verdict = "not-needed"
        else:
            verdict = "unused"
        repairs = dict(self._repairs.most_common())
        fields = {"event": "verdict", "verdict": verdict, "requests": self._requests, "repairs": repairs}
        text = f"verdict={verdict} requests={self._requests} repairs={','.join(repairs) or 'none'}"
        # Even --quiet keeps this line, since a query over a fleet would miss the pod otherwise.
        logger.setLevel(logging.INFO)
        logger.info("%s", text, extra={"fields": fields})
