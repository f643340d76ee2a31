"""A watch over WebSocket. The repairs see it as one over HTTP: a success, with one line for each event.

The handshake is the server's own, and the client's frames go to the server untouched.
"""

import base64
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec.structs import replace
from wsproto.connection import Connection, ConnectionType
from wsproto.events import CloseConnection, Event, Message, TextMessage

from kubeshim.api.http import JSON, Headers, Request, Response
from kubeshim.call import Upstream
from kubeshim.proxy import delivery
from kubeshim.proxy.internals.downstream import Downstream
from kubeshim.upstream.answer import Answer
from kubeshim.upstream.connection import UpstreamError

# A browser cannot set headers, so the apiserver takes a token as a subprotocol too.
_TOKEN_PROTOCOL = "base64url.bearer.authorization.k8s.io."
_GOING_AWAY = 1001


class WebSocketWatch:
    """It stands between the repairs and their upstream."""

    def __init__(self, client: Downstream, upstream: Upstream) -> None:
        self._client = client
        self._upstream = upstream
        self._framer = Connection(ConnectionType.SERVER)
        self.discovery = upstream.discovery
        # Set once the server has switched protocols.
        self.upgrade: Answer | None = None
        self.close_frame = CloseConnection(_GOING_AWAY)

    async def send(self, request: Request, stream: bool = False) -> Response:
        if "Upgrade" not in request.headers:
            return await self._upstream.send(_with_token_as_header(request), stream)
        headers = request.headers.copy()
        headers.popall("Sec-WebSocket-Extensions", None)
        response = await self._upstream.send(replace(request, headers=headers), stream)
        # A request that a lens applies to accepts only JSON by now. Any other may be relayed as it is.
        is_json = request.accepting_only_json() is request
        if response.code != 101 or not is_json or not isinstance(response.stream, Answer):
            return response
        self.upgrade = response.stream
        return Response(code=200, headers=Headers({"Content-Type": JSON}), stream=self._lines(self.upgrade))

    async def send_frame(self, event: Event) -> None:
        await self._client.send(self._framer.send(event))

    async def _lines(self, upgrade: Answer) -> AsyncIterator[bytes]:
        """Yield the text of the messages, each of which ends in a newline. Pings and pongs go straight on."""
        parser = Connection(ConnectionType.CLIENT)
        try:
            while data := await upgrade.connection.read():
                parser.receive_data(data)
                for event in parser.events():
                    if isinstance(event, TextMessage):
                        yield event.data.encode()
                    elif isinstance(event, CloseConnection):
                        self.close_frame = event
                        return
                    elif not isinstance(event, Message):
                        await self.send_frame(event)
        except OSError as error:
            raise UpstreamError(error, was_sent=True) from None
        raise ConnectionError("it closed the connection without a close frame")


class WebSocketStream(delivery.Stream):
    def __init__(
        self, client: Downstream, response: Response, observe: delivery.Observe | None, watch: WebSocketWatch
    ) -> None:
        super().__init__(client, response, observe)
        self._watch = watch

    async def send(self) -> None:
        assert self._response.stream and self._watch.upgrade
        await self._client.start_tunnel(101, self._watch.upgrade.headers)
        with delivery.sending_on(self._client, self._watch.upgrade.connection):
            async for lines in self._filtered(self._response.stream, self._response.filters):
                await self.write(lines)
        await self.end()

    async def write(self, lines: bytes) -> None:
        for line in lines.splitlines(keepends=True):
            await self._watch.send_frame(TextMessage(line.decode()))

    async def end(self) -> None:
        await self._watch.send_frame(self._watch.close_frame)


def _with_token_as_header(look_up: Request) -> Request:
    if "Authorization" in look_up.headers:
        return look_up
    for protocol in " ".join(look_up.headers.getall("Sec-WebSocket-Protocol", ())).replace(",", " ").split():
        if protocol.startswith(_TOKEN_PROTOCOL):
            with suppress(ValueError):
                token = base64.urlsafe_b64decode(protocol.removeprefix(_TOKEN_PROTOCOL) + "==").decode("latin-1")
                return look_up.with_header("Authorization", f"Bearer {token}")
    return look_up
