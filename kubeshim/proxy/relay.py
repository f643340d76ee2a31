"""The path of one request to an apiserver: read it, run the repairs, and deliver their answer.

It runs as one task, which is cancelled when the client goes. Whatever has not been sent by then never is.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from kubeshim.api.documents import MAX_REQUEST_BYTES
from kubeshim.api.http import JSON, Request, Response
from kubeshim.api.limits import OverLimit
from kubeshim.api.paths import target_of, watch_seconds
from kubeshim.api.status import error_event
from kubeshim.errors import LIMIT, Refusal
from kubeshim.pipeline import Exchange, Pipeline
from kubeshim.proxy import delivery, messages
from kubeshim.proxy.budget import Budget, Share
from kubeshim.proxy.internals.downstream import Downstream
from kubeshim.proxy.websocket import is_websocket
from kubeshim.proxy.websocket_watch import WebSocketStream, WebSocketWatch
from kubeshim.upstream.answer import Answer
from kubeshim.upstream.bodies import decompressed, read_whole, take_compression
from kubeshim.upstream.client import ApiserverClient
from kubeshim.upstream.routes import Apiserver

# The apiserver itself gives a request no longer.
_UPLOAD_SECONDS = 60
_HANG_UP_SECONDS = 0.02


class Relay:
    def __init__(
        self, client: Downstream, pipeline: Pipeline, upstream: ApiserverClient, prefix: str, budget: Budget
    ) -> None:
        self._client = client
        self._pipeline = pipeline
        self._upstream = upstream
        self._prefix = prefix
        self._budget = budget
        self._websocket: WebSocketWatch | None = None
        self._watch: delivery.Stream | None = None
        self._watch_ends_at = float("inf")
        self._is_ending_early = False

    async def run(self) -> None:
        share = Share(self._budget, self._client.cancel)
        try:
            with self._upstream:
                await self._answer(share)
        finally:
            share.hold(0)

    def end_watch_that_outlasts(self, deadline: float) -> None:
        """A client whose watch is ended between two events simply watches again."""
        if self._watch and self._watch.is_between_lines and self._watch_ends_at > deadline:
            self._watch, self._is_ending_early = None, True
            self._client.cancel()

    async def _answer(self, share: Share) -> None:
        request, refusal = messages.request_of(self._client.flow.request, self._prefix), None
        try:
            request = await self._with_body(request, share)
        except Refusal as error:
            refusal = error
        if _is_watch_over_websocket(request):
            self._websocket = WebSocketWatch(self._client, self._upstream)
        exchange = Exchange(self._pipeline, request, self._websocket or self._upstream)
        # A client that has its answer finds it in the log and the metrics too.
        self._client.before_last_byte = partial(self._close, exchange, "")
        problem = "the client disconnected"
        try:
            if refusal:
                response = exchange.response = exchange.refuse(refusal)
            else:
                response = await exchange.answer()
            problem = await self._deliver(exchange, response, share)
        finally:
            self._close(exchange, problem)
            # These would close reference cycles, and keep the bodies in memory until the next full collection.
            self._client.before_last_byte = refusal = None

    def _close(self, exchange: Exchange, problem: str) -> None:
        if self._is_ending_early:
            problem = "kubeshim is stopping"
        exchange.close(problem)

    async def _with_body(self, request: Request, share: Share) -> Request:
        client = self._client
        if request.is_read or not (target := target_of(request)) or target.is_connection:
            if client.has_body:
                # Other addons may stop this request, but cannot see or change a body that streams.
                await client.show_request(b"")
                return replace(request, stream=client.body())
            body = b""
        else:
            body = await self._read_body(request, share)
        if (edited := await client.show_request(body)) is not None:
            request, body = messages.request_of(client.flow.request, self._prefix), edited
        compression = take_compression(request.headers)
        if body:
            request = replace(request, body=body)
        return await decompressed(request, compression, MAX_REQUEST_BYTES, _too_large)

    async def _read_body(self, request: Request, share: Share) -> bytes:
        headers = request.headers
        size = int(headers.get("Content-Length", 0))
        if size > MAX_REQUEST_BYTES:
            raise _too_large()
        if "Transfer-Encoding" in headers or "Content-Encoding" in headers:
            size = MAX_REQUEST_BYTES
        await share.reserve(size + sum(map(len, headers.values())) + len(request.query))
        try:
            with share.waiting_on_client():
                async with asyncio.timeout(_UPLOAD_SECONDS):
                    body = await read_whole(self._client.body(), MAX_REQUEST_BYTES, _too_large)
        except TimeoutError:
            raise Refusal(LIMIT, f"the request's body did not arrive within {_UPLOAD_SECONDS} seconds", 408) from None
        if share.has_waited:
            # If the client gave up meanwhile, the end of its connection lies behind the body and has yet to be read.
            await asyncio.sleep(_HANG_UP_SECONDS)
        if "Content-Encoding" not in headers:
            share.hold(min(size, len(body)))
        return body

    async def _deliver(self, exchange: Exchange, response: Response, share: Share) -> str:
        """Return why the client did not get all of the answer, if it did not."""
        self._client.mark(exchange.counts)
        if response.stream is None:
            share.hold(len(response.body) + len(exchange.request.body))
            with share.waiting_on_client():
                await self._client.send_whole(_redirecting_through_kubeshim(response, self._upstream.apiserver))
            return ""
        share.hold(0)
        if response.code == 101 and isinstance(response.stream, Answer):
            # From here on the bytes are a container's, and the exchange lasts as long as the connection.
            with suppress(asyncio.CancelledError):
                await delivery.tunnel(self._client, 101, response.headers, response.stream.connection)
            return ""
        try:
            stream = self._stream_for(exchange, response)
        except Refusal as refusal:
            exchange.response = exchange.refuse(refusal)
            return await self._deliver(exchange, exchange.response, share)
        if exchange.target and exchange.target.verb == "watch" and response.media_type == JSON:
            self._watch = stream
            self._watch_ends_at = time.time() + watch_seconds(exchange.request)
        try:
            return await self._send_stream(exchange, stream)
        finally:
            self._client.mark(exchange.counts)

    def _stream_for(self, exchange: Exchange, response: Response) -> delivery.Stream:
        observe = None
        if self._pipeline.reads_streams:
            observe = exchange.relayed
        if self._websocket and self._websocket.upgrade:
            return WebSocketStream(self._client, response, observe, self._websocket)
        return delivery.Stream(self._client, response, observe)

    async def _send_stream(self, exchange: Exchange, stream: delivery.Stream) -> str:
        try:
            await stream.send()
        except asyncio.CancelledError:
            if not self._is_ending_early:
                raise
            await stream.end()
        except ConnectionError as error:
            return f"the answer was cut short: {error}"
        except Exception as error:
            status = exchange.refuse(error)
            if self._watch and stream.is_between_lines:
                event = error_event(status)
                exchange.relayed(event)
                await stream.write(event)
            return "the answer was cut short: kubeshim could not go on"
        return ""


def _is_watch_over_websocket(request: Request) -> bool:
    if not is_websocket(request.headers):
        return False
    target = target_of(request)
    return target is not None and target.verb == "watch"


def _redirecting_through_kubeshim(response: Response, apiserver: Apiserver) -> Response:
    """A client follows a relative Location on the same endpoint. A script's own takes only paths with its secret."""
    if not 300 <= response.code < 400:
        return response
    path = response.headers.get("Location", "").removeprefix(f"{apiserver.cluster.scheme}://{apiserver.authority}")
    if not apiserver.holds(path) or path.startswith("//"):
        return response
    if secret := apiserver.cluster.secret_prefix:
        path = secret + path.removeprefix(apiserver.prefix)
    return response.with_header("Location", path)


def _too_large() -> Refusal:
    return OverLimit(f"the request's body is over the limit of {MAX_REQUEST_BYTES >> 20} MiB")
