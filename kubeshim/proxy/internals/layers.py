"""mitmproxy's HTTP layer, made to hand a request to a coroutine in place of sending it to a server.

No hook could do that: a hook's answer cannot stream, come before the request's end, or be aborted.
"""

from copy import copy
from typing import Any

import h11
from h11._readers import ChunkedReader
from h11._receivebuffer import ReceiveBuffer
from mitmproxy.http import Response
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator, Layer
from mitmproxy.proxy.layer import NextLayer as NextLayer
from mitmproxy.proxy.layers import http

from kubeshim.proxy.internals.downstream import Downstream, HandlerFor
from kubeshim.proxy.internals.host import HOSTS, Output, Then
from kubeshim.proxy.internals.shown_flows import ShownDownstream

# The apiserver allows 1 MiB of headers. mitmproxy would collect them for ever.
_MOST_UNPARSED_BYTES = (1 << 20) + 4096
_MOST_HEADERS = 4096

# mitmproxy's parser tells what follows an answer from the answer's head. It is shown one of these, and sends none.
_ENDINGS = {
    Then.NEXT_REQUEST: Response.make(204),
    Then.CLOSE_AFTER_REQUEST: Response.make(204, headers={"Connection": "close"}),
    Then.TUNNEL: Response.make(101),
}


class _Stream(http.HttpStream):
    def __init__(self, context: Context, stream_id: int, handler_for: HandlerFor) -> None:
        super().__init__(context, stream_id)
        self._handler_for = handler_for
        self._has_body = False
        self._downstream: Downstream | None = None

    def state_wait_for_request_headers(self, event: http.RequestHeaders) -> CommandGenerator[None]:
        self._has_body = not event.end_stream
        host = HOSTS.get(self.context.client.id)
        steps = super().state_wait_for_request_headers(event)
        if host and not host.has_other_addons:
            # Nobody listens to this hook there, and pausing for it slows a small request.
            steps = (command for command in steps if not isinstance(command, http.HttpRequestHeadersHook))
        yield from steps
        if self.client_state == self.state_consume_request_body:
            self._hand_over()

    def start_request_stream(self) -> CommandGenerator[None]:
        if not self._hand_over():
            yield from super().start_request_stream()

    def handle_connect_regular(self) -> CommandGenerator[None]:
        if not self._hand_over():
            yield from super().handle_connect_regular()  # type: ignore[no-untyped-call]

    def _hand_over(self) -> bool:
        host = HOSTS.get(self.context.client.id)
        if self.flow.response or not host or not (handler := self._handler_for(self.flow)):
            return False
        downstream_type = ShownDownstream if host.has_other_addons else Downstream
        self._downstream = downstream_type(self.flow, host, handler, self._has_body)
        self._handle_event = self._pass_to_handler
        return True

    def _pass_to_handler(self, event: events.Event) -> CommandGenerator[None]:
        assert self._downstream
        if isinstance(event, http.RequestData):
            self._downstream.inbox.put(event.data)
        elif isinstance(event, http.RequestEndOfMessage):
            self._downstream.inbox.end()
        elif isinstance(event, http.RequestProtocolError):
            self._downstream.cancel()
        yield from ()


class ApiLayer(http.HttpLayer):
    def __init__(self, context: Context, is_proxy: bool, handler_for: HandlerFor) -> None:
        super().__init__(context, http.HTTPMode.regular if is_proxy else http.HTTPMode.transparent)
        self._handler_for = handler_for
        self.parser = self.connections[context.client] = _Parser(context.fork())

    def make_stream(self, stream_id: int) -> CommandGenerator[None]:
        # `Context.fork` does the same, but first builds a server connection that it then throws away.
        context = copy(self.context)
        context.layers = list(context.layers)
        stream = self.streams[stream_id] = _Stream(context, stream_id, self._handler_for)
        yield from self.event_to_child(stream, events.Start())

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if not isinstance(event, Output):
            yield from super()._handle_event(event)
            if len(self.parser.buf) > _MOST_UNPARSED_BYTES:
                yield commands.CloseConnection(self.context.client)
            return
        stream = self.streams.get(self.parser.stream_id)
        if stream and stream.flow is event.flow:
            yield from self._send(event)
        elif stream and stream.child_layer:
            # This is a CONNECT, and the output is for a request inside its tunnel.
            yield from self.event_to_child(stream, event)

    def _send(self, output: Output) -> CommandGenerator[None]:
        client, stream_id = self.context.client, self.parser.stream_id
        if output.message:
            yield commands.SendData(client, output.message)
        if output.then is Then.GO_ON:
            return
        if output.then is Then.HALF_CLOSE:
            yield commands.CloseTcpConnection(client, half_close=True)
            return
        if output.then is not Then.TUNNEL:
            del self.streams[stream_id]
        if output.then is Then.CLOSE:
            yield commands.CloseConnection(client)
        else:
            self.parser.response = _ENDINGS[output.then]
            yield from self.event_to_child(self.parser, http.ResponseEndOfMessage(stream_id))


class _Parser(http.Http1Server):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.buf = _HeadBuffer()

    def read_body(self, event: events.Event) -> CommandGenerator[None]:
        if type(self.body_reader) is ChunkedReader:
            self.body_reader = _WithoutTrailers()
        return super().read_body(event)


class _HeadBuffer(ReceiveBuffer):
    def maybe_extract_lines(self) -> list[bytearray] | None:
        """A megabyte of tiny headers would hold up every other request. mitmproxy answers this line with 400."""
        lines = super().maybe_extract_lines()
        if lines and len(lines) > _MOST_HEADERS:
            return [bytearray(b"too-many-headers")]
        return lines


class _WithoutTrailers(ChunkedReader):
    """mitmproxy would crash on headers that follow a chunked body."""

    def __call__(self, buffer: Any) -> h11.Data | h11.EndOfMessage | None:
        event = super().__call__(buffer)
        if isinstance(event, h11.EndOfMessage):
            return h11.EndOfMessage()
        return event


def api_layers(context: Context, tls: bool, handler_for: HandlerFor) -> Layer:
    """Always HTTP. Left to guess from a first segment of one byte, mitmproxy would take it for raw TCP."""
    if not tls:
        return ApiLayer(context, False, handler_for)
    outer = layers.ClientTLSLayer(context)
    outer.child_layer = ApiLayer(context, False, handler_for)
    return outer
