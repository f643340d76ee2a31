"""What kubeshim needs from mitmproxy's HTTP layer, and no hook can do.

- Answer in the middle of a flow: when the apiserver fails, or a body passes its limit.
- Filter a stream with a way to abort it, and with turns for other requests.
- Relay an upgraded connection without keeping its messages.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from mitmproxy import flow
from mitmproxy.connection import Client, ConnectionState, Server
from mitmproxy.net.http.validate import validate_headers
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator, Layer
from mitmproxy.proxy.layers import http

from kubeshim.api.documents import MAX_OBJECT_BYTES, MAX_REQUEST_BYTES, object_too_large
from kubeshim.proxy import extras
from kubeshim.proxy.cuts import ChunkJoiner, FrameCutter
from kubeshim.proxy.refusals import request_too_large, unreachable
from kubeshim.proxy.relay import Relay, Relays, Stage

# The apiserver allows 1 MiB of headers. mitmproxy would collect them for ever.
_MOST_UNPARSED_BYTES = 2 << 20
_MOST_KEPT_BYTES = 1 << 20

# Set until the addon has seen a flow. It must leave alone those that go by mitmproxy's own layer, such as replays.
ON_API_LAYER = "kubeshim"

extras.drop()


@dataclass
class KubeshimTurnHook(commands.StartHook):
    """One piece of a stream has been sent, and more are ready."""

    client: Client


class ApiStream(http.HttpStream):
    def __init__(self, context: Context, stream_id: int, relays: Relays) -> None:
        super().__init__(context, stream_id)
        self.relays = relays
        self._parent = next(layer for layer in reversed(context.layers) if isinstance(layer, ApiLayer))
        self._frames: FrameCutter | None = None

    def check_invalid(self, request: bool) -> CommandGenerator[bool]:
        if not request and self.flow.response and (relay := self.relays.of(self.flow)):
            try:
                validate_headers(self.flow.response)
            except ValueError:
                relay.failure = unreachable(relay.identity.apiserver, "its headers are malformed", was_sent=True)
            return (yield from self._check_failure(relay))
        is_invalid = yield from super().check_invalid(request)
        if request and not is_invalid and self.flow.request.method != "CONNECT":
            self.flow.metadata[ON_API_LAYER] = True
        return is_invalid

    def check_killed(self, emit_error_hook: bool) -> CommandGenerator[bool]:
        """mitmproxy calls this after each hook, and drops the flow's normal course if it returns True."""
        relay = self.relays.of(self.flow)
        if (yield from super().check_killed(emit_error_hook)):
            if relay:
                self.relays.close(self.context.client, "the client disconnected")
            return True
        if relay and relay.stage in (Stage.CUTTING_IN, Stage.HANGING_UP) and self.relays.of(self.flow):
            yield from self._cut_in(relay)
            return True
        return False

    def check_body_size(self, request: bool) -> CommandGenerator[bool]:
        relay = self.relays.of(self.flow)
        if not relay:
            return (yield from super().check_body_size(request))
        if len(self.request_body_buf) > MAX_REQUEST_BYTES:
            relay.failure = request_too_large()
        elif len(self.response_body_buf) > MAX_OBJECT_BYTES:
            relay.failure = object_too_large()
        return (yield from self._check_failure(relay))

    def make_server_connection(self) -> CommandGenerator[bool]:
        if not (yield from super().make_server_connection()):
            return False
        relay = self.relays.of(self.flow)
        return not (relay and (yield from self._check_failure(relay)))

    def handle_protocol_error(
        self, event: http.RequestProtocolError | http.ResponseProtocolError
    ) -> CommandGenerator[None]:
        """A kept connection can die just as it is used again. A client would then repeat its read, and so does this."""
        if not isinstance(event, http.ResponseProtocolError) or not self._is_unanswered_read_on_old_connection():
            yield from super().handle_protocol_error(event)
            return
        self.flow.server_conn = Server(address=None, via=self.flow.server_conn.via)
        if (yield from self.make_server_connection()):
            yield http.SendHttp(http.RequestHeaders(self.stream_id, self.flow.request, True), self.context.server)
            yield http.SendHttp(http.RequestEndOfMessage(self.stream_id), self.context.server)

    def state_stream_response_body(self, event: events.Event) -> CommandGenerator[None]:
        relay = self.relays.of(self.flow)
        if not relay or not (body := relay.body):
            yield from super().state_stream_response_body(event)
            return
        if body.is_list:
            self._join_chunks()
        is_end = isinstance(event, http.ResponseEndOfMessage)
        try:
            yield from self._send_pieces(
                body.feed(event.data) if isinstance(event, http.ResponseData) else body.finish()
            )
        except Exception as error:
            yield from self._send(body.last_words(error))
            self.flow.kill()
            yield from self.check_killed(True)
            return
        if is_end:
            if 0 < len(self.response_body_buf) <= _MOST_KEPT_BYTES and self.flow.response:
                self.flow.response.data.content = bytes(self.response_body_buf)
            yield from self.send_response(already_streamed=True)

    def flow_done(self) -> CommandGenerator[None]:
        assert self.flow.response
        if self.flow.response.status_code != 101 or not self.relays.of(self.flow):
            yield from super().flow_done()
            return
        self.flow.live = False
        self._parent.is_upgraded = True
        if self.flow.response.headers.get("Upgrade", "").lower() == "websocket":
            self._frames = FrameCutter()
        self.child_layer = layers.TCPLayer(self.context, ignore=True)
        self._handle_event = self._relay_upgraded
        yield from self.child_layer.handle_event(events.Start())
        yield http.SendHttp(http.ResponseEndOfMessage(self.stream_id), self.context.client)

    def _relay_upgraded(self, event: events.Event) -> CommandGenerator[None]:
        if self._frames and isinstance(event, http.ResponseData):
            for piece in self._frames.cut(event.data):
                yield from self._send(piece)
        else:
            yield from self.passthrough(event)

    def _is_unanswered_read_on_old_connection(self) -> bool:
        relay, request, server = self.relays.of(self.flow), self.flow.request, self.flow.server_conn
        if not relay or self.flow.response or request.method != "GET" or request.raw_content != b"":
            return False
        is_old = not server.connected and 0 < (server.timestamp_start or 0) < request.timestamp_start
        return is_old and not (relay.exchange.target and relay.exchange.target.is_connection)

    def _join_chunks(self) -> None:
        parser = self._parent.connections[self.flow.server_conn].context.layers[-1]
        if isinstance(parser, http.Http1Client) and not isinstance(parser.body_reader, ChunkJoiner):
            parser.body_reader = ChunkJoiner(parser.body_reader)  # type: ignore[assignment]

    def _send_pieces(self, pieces: Iterator[bytes]) -> CommandGenerator[None]:
        for number, piece in enumerate(pieces):
            if self.relays.keeps_bodies and len(self.response_body_buf) <= _MOST_KEPT_BYTES:
                self.response_body_buf += piece
            yield from self._send(piece)
            if number:
                yield KubeshimTurnHook(self.context.client)
                if not self.relays.of(self.flow):
                    return

    def _send(self, data: bytes | None) -> CommandGenerator[None]:
        # An empty chunk would end the body.
        if data:
            yield http.SendHttp(http.ResponseData(self.stream_id, data), self.context.client)

    def _check_failure(self, relay: Relay) -> CommandGenerator[bool]:
        if not relay.failure:
            return False
        self.request_body_buf.clear()
        self.response_body_buf.clear()
        self.flow.error = flow.Error(str(relay.failure))
        yield http.HttpErrorHook(self.flow)
        yield from self.check_killed(False)
        return True

    def _cut_in(self, relay: Relay) -> CommandGenerator[None]:
        """Finish the client's side now. What it has yet to send is read and dropped, so that it sees the answer."""
        response, client = self.flow.response, self.context.client
        assert response
        self.client_state = self.server_state = self.state_errored
        if self.flow.server_conn.connected:
            yield commands.CloseConnection(self.flow.server_conn)
        if relay.stage is Stage.CUTTING_IN:
            # mitmproxy remembers a failed upstream connection for as long as the client's lasts.
            response.headers["Connection"] = "close"
            relay.stage = Stage.ANSWERED
            if not self.flow.error:
                yield http.HttpResponseHook(self.flow)
            yield http.SendHttp(http.ResponseHeaders(self.stream_id, response), client)
            yield from self._send(response.raw_content)
        self.relays.close(client)
        self.flow.live = False
        yield http.DropStream(self.stream_id)
        yield http.SendHttp(http.ResponseEndOfMessage(self.stream_id), client)


class ApiLayer(http.HttpLayer):
    stream_class = ApiStream

    def __init__(self, context: Context, mode: http.HTTPMode, relays: Relays) -> None:
        super().__init__(context, mode)
        self.relays = relays
        self.is_upgraded = False

    @property
    def is_busy(self) -> bool:
        """Whether a request is in flight. An apiserver's CONNECT tunnel counts only while there is one inside."""
        innermost = [stream.context.layers[-1] for stream in self.streams.values()]
        return any(not isinstance(layer, ApiLayer) or layer.is_busy for layer in innermost)

    def make_stream(self, stream_id: int) -> CommandGenerator[None]:
        for connection in [each for each in self.connections if each.timestamp_end]:
            if connection.state is ConnectionState.CLOSED and connection is not self.context.client:
                del self.connections[connection]
        stream = self.streams[stream_id] = self.stream_class(self.context.fork(), stream_id, self.relays)
        yield from self.event_to_child(stream, events.Start())

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        """What one event has for the client goes in one piece, and so in as few TLS records as it can."""
        client, unsent = self.context.client, []
        for command in super()._handle_event(event):
            if isinstance(command, commands.SendData) and command.connection is client and not self.is_upgraded:
                unsent.append(command.data)
                continue
            if unsent and (self.is_upgraded or isinstance(command, commands.CloseConnection)):
                yield commands.SendData(client, b"".join(unsent))
                unsent.clear()
            yield command
        if unsent:
            yield commands.SendData(client, b"".join(unsent))
        parser = self.connections[client]
        if isinstance(parser, http.Http1Server) and len(parser.buf) > _MOST_UNPARSED_BYTES:
            yield commands.CloseConnection(client)


def api_layers(context: Context, tls: bool, relays: Relays) -> Layer:
    """Always HTTP. Left to guess from a first segment of one byte, mitmproxy would take it for raw TCP."""
    if not tls:
        return ApiLayer(context, http.HTTPMode.transparent, relays)
    outer = layers.ClientTLSLayer(context)
    outer.child_layer = ApiLayer(context, http.HTTPMode.transparent, relays)
    return outer
