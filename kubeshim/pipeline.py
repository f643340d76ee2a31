"""The path of one request through the repairs, with no socket in sight."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

from msgspec.structs import replace

from kubeshim.api.http import Request, Response
from kubeshim.api.paths import target_of
from kubeshim.api.status import LookUpFailed, explained, failure
from kubeshim.call import Call, Note, Send, Step, Upstream
from kubeshim.catalog import REPAIRS, enabled_repairs
from kubeshim.config.settings import Settings
from kubeshim.errors import FAULT, LIMIT, Refusal
from kubeshim.record import Stage
from kubeshim.repairs import raw_reads
from kubeshim.view.step import apply_lenses

logger = logging.getLogger(__name__)

# The import hook's word to kubeshim. The server never sees it.
READ_HEADER = "Kubeshim-Read"


class Observer:
    """Told about every exchange: a log, a summary, metrics, a capture."""

    # Whether `received` and `relayed` are called. The proxy then decompresses every stream.
    reads_streams = False

    def opened(self, exchange: Exchange) -> None:
        """The request has arrived, with its body if a repair may need that."""

    def noted(self, exchange: Exchange, note: Note) -> None:
        """A list can bring thousands of these."""

    def received(self, exchange: Exchange, call: Call, answer: Response) -> Response:
        """An answer is about to pass the lenses. Return it, with a filter added if its stream is to be read."""
        return answer

    def relayed(self, exchange: Exchange, chunk: bytes) -> None:
        """A piece of a streaming answer goes to the client, filtered and not compressed."""

    def closed(self, exchange: Exchange) -> None:
        """The answer is complete, or `exchange.error` says why it never will be."""

    def hooked(self, note: Note) -> None:
        """A job of the import hook has done something in a script's process, or has stepped aside."""

    def command_ended(self, status: int) -> None:
        """The command of `kubeshim run` has ended with this exit status, or minus the signal that ended it."""


class Pipeline:
    """What all requests share."""

    def __init__(self, settings: Settings, observers: Sequence[Observer] = ()) -> None:
        self.settings = settings
        self.observers = observers
        self.reads_streams = any(observer.reads_streams for observer in observers)

    def hooked(self, note: Note) -> None:
        for observer in self.observers:
            observer.hooked(note)


class Exchange:
    """One request and its answer. The proxy creates it, awaits `answer`, and always calls `close`."""

    def __init__(self, pipeline: Pipeline, request: Request, upstream: Upstream) -> None:
        self._pipeline = pipeline
        self._upstream = upstream
        self._closed = False
        self._read_as = request.headers.get(READ_HEADER, "")
        if READ_HEADER in request.headers:
            request = replace(request, headers=request.headers.copy())
            request.headers.popall(READ_HEADER)
        self.request = request
        self.target = target_of(request)
        self.client = pipeline.settings.client(request.headers.get("User-Agent", ""))
        self.started = time.time()
        self.seconds = 0.0
        # The last form in which the request went to the server, and what the client got.
        self.sent: Request | None = None
        self.response: Response | None = None
        self.error = ""
        self.counts: Counter[tuple[str, str]] = Counter()
        for observer in pipeline.observers:
            observer.opened(self)

    @property
    def code(self) -> int:
        """The status that the client got, or 0 if it got none."""
        if self.response is None:
            return 0
        return self.response.code

    async def answer(self) -> Response:
        """Run the repairs. Every failure ends as a Status."""
        settings = self._pipeline.settings
        enabled = enabled_repairs(settings, self.client, self.target)
        call = Call(self.request, self.target, self.target, self.client, settings, enabled, self._upstream, self.note)
        if self._read_as and raw_reads.NAME in enabled:
            call = replace(call, read_as=self._read_as)
        send: Send = self._forward
        for step in _steps_from_server(enabled, self.request.is_read):
            if step is apply_lenses and self._pipeline.reads_streams:
                send = partial(self._show_to_observers, send=send)
            send = partial(step, send=send)  # type: ignore[call-arg]
        try:
            self.response = await send(call)
        except Exception as error:
            self.response = self.refuse(error)
        return self.response

    def refuse(self, error: Exception) -> Response:
        """Record why the exchange cannot go on, and return that as a Status."""
        if isinstance(error, RecursionError):
            error = Refusal(LIMIT, "the JSON is nested too deeply to be read", 400)
        if not isinstance(error, Refusal):
            logger.debug("a repair failed", exc_info=error)
            outcome = "the server may have carried it out" if self.sent else "it was not sent"
            error = Refusal(FAULT, f"a bug ({type(error).__name__}) stopped this request; {outcome}", 500)
        self.note(Note(error.repair, str(error), "refused"))
        if isinstance(error, LookUpFailed):
            return explained(error.answer, str(error))
        return failure(error.code, str(error))

    def note(self, note: Note) -> None:
        self.counts[note.repair, note.outcome] += 1
        for observer in self._pipeline.observers:
            observer.noted(self, note)

    def relayed(self, chunk: bytes) -> None:
        for observer in self._pipeline.observers:
            observer.relayed(self, chunk)

    def close(self, error: str = "") -> None:
        if self._closed:
            return
        self._closed = True
        self.error = error
        self.seconds = time.time() - self.started
        for observer in self._pipeline.observers:
            observer.closed(self)

    async def _show_to_observers(self, call: Call, send: Send) -> Response:
        answer = await send(call)
        for observer in self._pipeline.observers:
            answer = observer.received(self, call, answer)
        return answer

    async def _forward(self, call: Call) -> Response:
        self.sent = call.request
        return await self._upstream.send(call.request, stream=not call.whole)


@cache
def _steps_from_server(enabled: frozenset[str], is_read: bool) -> list[Step]:
    before_view: list[Step] = []
    behind_view: list[Step] = []
    for record in REPAIRS.values():
        if record.step is None or record.name not in enabled or (is_read and record.only_for_writes):
            continue
        if record.stage is Stage.SERVER:
            behind_view.append(record.step)
        else:
            before_view.append(record.step)
    return [*before_view, apply_lenses, *behind_view][::-1]
