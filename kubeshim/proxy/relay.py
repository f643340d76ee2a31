"""One flow on its way through the repairs.

The repairs are one coroutine, and mitmproxy speaks in hooks. So the coroutine pauses where it first forwards the
request, mitmproxy sends that on its own connection, and a later hook resumes the coroutine with the answer.
"""

import asyncio
from collections.abc import Coroutine
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from mitmproxy import http
from mitmproxy.connection import Client
from mitmproxy.net.http.http1 import expected_http_body_size

from kubeshim.api.http import Request, Response
from kubeshim.catalog import LIMIT
from kubeshim.errors import Refusal
from kubeshim.pipeline import Exchange, Pipeline
from kubeshim.proxy import messages
from kubeshim.proxy.bodies import BodyStream
from kubeshim.proxy.coroutines import pause, stretch
from kubeshim.proxy.identity import Identity
from kubeshim.proxy.refusals import unknown_certificate

if TYPE_CHECKING:
    from kubeshim.proxy.lookups import Pools

_MARKS = {"refused": ":no_entry:", "repaired": ":wrench:", "reported": ":warning:"}


class Stage(Enum):
    NEW = auto()
    REPAIRING = auto()
    FORWARDED = auto()
    ANSWERED = auto()
    # The flow's response goes to the client at once, whatever is still arriving from either side.
    CUTTING_IN = auto()
    # A watch is being ended between two events.
    HANGING_UP = auto()


class Relay:
    """To the repairs, this is the Upstream."""

    def __init__(self, flow: http.HTTPFlow, relays: "Relays", identity: Identity, prefix: str) -> None:
        self._relays = relays
        self._repairs: Coroutine[Any, Any, Response] | None = None
        self._outcome: Response | Refusal | None = None
        self.flow = flow
        self.identity = identity
        self.discovery = identity.apiserver.discovery
        self.stage = Stage.NEW
        self.wants_whole = False
        self.body: BodyStream | None = None
        # Set by whatever stops the flow for a reason of kubeshim's own.
        self.failure: Refusal | None = None
        self.exchange = Exchange(relays.pipeline, messages.request_of(flow.request, prefix), self)
        self.reads_body = self.exchange.reads_body

    async def start(self, body: bytes = b"") -> None:
        """Run the repairs until they forward the request, or answer it."""
        self._repairs = self.exchange.answer(body)
        await self._advance()

    async def resume(self, outcome: Response | Refusal) -> None:
        """Hand the repairs what came of the forwarded request, and put their answer into the flow."""
        self._outcome = outcome
        await self._advance()

    def refuse(self, refusal: Refusal) -> None:
        """Answer a request that the repairs never saw."""
        self.exchange.response = self.exchange.refuse(refusal)
        self.flow.response = messages.whole_response(self.exchange.response, self.flow.request)
        self.stage = Stage.CUTTING_IN

    def close(self, error: str) -> None:
        if self.stage is Stage.FORWARDED and self._repairs:
            self._repairs.close()
        self._mark()
        self.exchange.close(error)
        # The exchange points back here, and a cycle would keep bodies in memory until the next collection.
        self._repairs = self._outcome = self.body = None
        del self.exchange

    async def forward(self, request: Request, whole: bool) -> Response:
        if self._outcome:
            return await self.fetch(request)
        self._address(request)
        self.wants_whole = whole
        await pause()
        assert self._outcome
        if isinstance(self._outcome, Refusal):
            raise self._outcome
        return self._outcome

    async def fetch(self, request: Request) -> Response:
        if self.identity.is_stranger:
            raise unknown_certificate()
        # A hook may have been begun inside a socket's callback. From here on it is in a task, as aiohttp needs.
        await asyncio.sleep(0)
        return await self._relays.pools().fetch(self.identity, request)

    async def _advance(self) -> None:
        assert self._repairs
        self.stage = Stage.REPAIRING
        try:
            answer = await stretch(self._repairs)
            self.stage = Stage.FORWARDED if answer is None else self._commit(answer)
        except BaseException:
            # mitmproxy would log the error and carry on, with the flow half edited.
            if self.flow.killable:
                self.flow.kill()
            self._relays.close(self.flow.client_conn, "the request was interrupted")
            raise
        self._mark()

    def _mark(self) -> None:
        if counts := self.exchange.counts:
            outcomes = {outcome for _, outcome in counts}
            self.flow.marked = next(mark for outcome, mark in _MARKS.items() if outcome in outcomes)
            told = (f"{repair} {outcome}" + f" x{n}" * (n > 1) for (repair, outcome), n in counts.items())
            self.flow.comment = f"kubeshim: {', '.join(told)}"

    def _address(self, request: Request) -> None:
        """Point the flow at the apiserver, and give it what the repairs have changed."""
        apiserver, message = self.identity.apiserver, self.flow.request
        if request != self.exchange.request:
            messages.rewrite_request(message, request, apiserver.prefix, self.reads_body)
        elif apiserver.prefix:
            message.path = messages.location(request, apiserver.prefix)
        message.data.host, message.data.port = apiserver.address
        message.data.authority = b""
        message.scheme = apiserver.scheme
        messages.set_host(message, apiserver.authority)
        if apiserver.proxy:
            apiserver.proxy.carry(self.flow)

    def _commit(self, answer: Response) -> Stage:
        """An answer that the repairs left alone stays in the flow as it arrived, compressed or not."""
        flow, arrived = self.flow, self._outcome
        if not answer.streaming:
            if answer != arrived:
                flow.response = messages.whole_response(answer, flow.request)
            is_mid_flow = isinstance(arrived, Refusal) or (arrived is not None and arrived.streaming)
            return Stage.CUTTING_IN if is_mid_flow else Stage.ANSWERED
        assert flow.response
        has_body = expected_http_body_size(flow.request, flow.response) != 0
        encoding = flow.response.headers.get("Content-Encoding", "")
        if answer.filters and answer.headers.get("Content-Encoding", "identity").lower() != "identity":
            self.refuse(Refusal(LIMIT, "the answer needs a repair, but has a compression other than gzip", 502))
            return self.stage
        if answer != arrived:
            messages.rewrite_head(flow.response, answer, flow.request, is_filtered=has_body and bool(answer.filters))
        if has_body:
            self.body = BodyStream(self.exchange, answer, encoding, self._relays.pipeline.reads_streams)
            flow.response.stream = True
        return Stage.ANSWERED


class Relays:
    """The requests in flight. Apiserver traffic is HTTP/1, so a connection has at most one."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        # Whether a small streamed body is kept in its flow, for mitmproxy to show.
        self.keeps_bodies = False
        self._open: dict[int, Relay] = {}
        self._pools: Pools | None = None

    def open(self, flow: http.HTTPFlow, identity: Identity, prefix: str) -> Relay:
        self.close(flow.client_conn, "the client sent another request")
        relay = self._open[id(flow.client_conn)] = Relay(flow, self, identity, prefix)
        return relay

    def of_client(self, client: Client) -> Relay | None:
        return self._open.get(id(client))

    def of(self, flow: http.HTTPFlow) -> Relay | None:
        relay = self._open.get(id(flow.client_conn))
        return relay if relay and relay.flow is flow else None

    def close(self, client: Client, error: str = "") -> None:
        if relay := self._open.pop(id(client), None):
            relay.close(error)

    def pools(self) -> "Pools":
        if self._pools is None:
            from kubeshim.proxy.lookups import Pools

            self._pools = Pools()
        return self._pools

    async def close_pools(self) -> None:
        if self._pools:
            await self._pools.close()
