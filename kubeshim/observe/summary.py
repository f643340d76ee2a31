"""What a run tells its user as it ends."""

import logging
from collections import Counter, deque
from collections.abc import Iterator

from kubeshim.call import Note
from kubeshim.catalog import REPAIRS
from kubeshim.clients.recognise import advice_on_profile
from kubeshim.config.settings import Settings
from kubeshim.observe.server_errors import describe
from kubeshim.pipeline import Exchange, Observer
from kubeshim.repairs.old_discovery.audience import needs_switch

logger = logging.getLogger(__name__)

_MOST_CAUTIONS = 20
_LAST_ERRORS = 3
_NO_REQUEST = (
    "no request came through. Perhaps the command made none, dropped KUBECONFIG and PYTHONPATH (as sudo, containers "
    "and python -I do), or names its own server or kubeconfig and does not have the import hook"
)
_OLD_DISCOVERY = (
    "the command failed after a dynamic client read discovery without the import hook. If it was looking for a removed "
    "API version, run it again with --enable old-discovery"
)


class Summary(Observer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._requests = 0
        # By repair and outcome.
        self._calls: Counter[tuple[str, str]] = Counter()
        self._notes: Counter[tuple[str, str]] = Counter()
        self._cautions: dict[str, None] = {}
        self._hid_removed_versions = False
        self._lacked_a_repair = False
        self._advice: dict[str, None] = {}
        self._hook_lines: dict[str, None] = {}
        self._errors: deque[str] = deque(maxlen=_LAST_ERRORS)

    def opened(self, exchange: Exchange) -> None:
        self._requests += 1
        if not all(is_on for _, is_on in self._settings.switches_for(exchange.client, exchange.target)):
            self._lacked_a_repair = True
        if exchange.client.candidates:
            self._advice[advice_on_profile(exchange.client)] = None
        if exchange.request.path == "/apis" and needs_switch(exchange.client, exchange.request, self._settings):
            self._hid_removed_versions = True

    def noted(self, exchange: Exchange, note: Note) -> None:
        kind = note.repair, note.outcome
        self._notes[kind] += 1
        self._calls[kind] += exchange.counts[kind] == 1
        if note.caution and len(self._cautions) < _MOST_CAUTIONS:
            self._cautions[note.caution] = None

    def closed(self, exchange: Exchange) -> None:
        answer, target = exchange.response, exchange.target
        if not answer or answer.code < 400 or (target and target.subresource.startswith("proxy")):
            return
        # A refusal of kubeshim's own has been logged already.
        if not any(outcome == "refused" for _, outcome in exchange.counts):
            error = f"{exchange.request.method} {exchange.request.path}: {describe(answer)}"
            if error in self._errors:
                self._errors.remove(error)
            self._errors.append(error)

    def hooked(self, note: Note) -> None:
        if note.outcome == "repaired":
            self._hook_lines[f"{note.repair}: applied by the import hook - {REPAIRS[note.repair].summary}"] = None
        elif len(self._hook_lines) < _MOST_CAUTIONS:
            self._hook_lines[f"{note.repair}: {note.detail}"] = None

    def tell(self, failed: bool) -> None:
        for line in self.lines(failed):
            logger.info("%s", line, extra={"fields": {"event": "summary"}})

    def lines(self, failed: bool) -> Iterator[str]:
        if not self._requests:
            yield _NO_REQUEST
        elif not self._calls:
            yield f"{_counted(self._requests, 'request')} came through, and {self._why_no_repair()}"
        for repair in dict.fromkeys(repair for repair, _ in self._calls):
            outcomes = [self._tally(*kind) for kind in sorted(self._calls, key=_order) if kind[0] == repair]
            line = f"{repair}: {', '.join(outcomes)}"
            if repair in REPAIRS and any((repair, done) in self._calls for done in ("repaired", "reported")):
                line += f" - {REPAIRS[repair].summary}"
            yield line
        yield from self._hook_lines
        for caution in self._cautions:
            yield f"caution: {caution}"
        yield from self._advice
        if failed and not self._has_repaired():
            yield from (f"the server answered {error}" for error in self._errors)
        if failed and self._hid_removed_versions:
            yield _OLD_DISCOVERY

    def _why_no_repair(self) -> str:
        """A repair that is switched off cannot tell whether it was needed."""
        if self._lacked_a_repair:
            return "no repair that is switched on was needed"
        return "nothing needed repair"

    def _has_repaired(self) -> bool:
        """A repair that is made just in case, such as one of discovery, does not count."""
        return any(outcome == "repaired" and not REPAIRS[repair].look_for for repair, outcome in self._calls)

    def _tally(self, repair: str, outcome: str) -> str:
        calls, notes = self._calls[repair, outcome], self._notes[repair, outcome]
        tally = f"{_counted(calls, 'request')} {outcome}"
        if notes > calls:
            tally += f" ({notes} places)"
        return tally


def _order(kind: tuple[str, str]) -> int:
    return ("repaired", "refused", "reported").index(kind[1])


def _counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"
