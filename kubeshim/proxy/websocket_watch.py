"""A watch over WebSocket. The repairs see it as one over HTTP: a success, with one line for each event.

The handshake is the server's own, and the client's frames go to the server untouched.
"""

import asyncio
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
from kubeshim.upstream.pool import Answer

# A browser cannot set headers, so the apiserver takes a token as a subprotocol too.
_TOKEN_PROTOCOL = "base64url.bearer.authorization.k8s.io."
_GOING_AWAY = 1001


class WebSocketUpstream:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self.discovery = upstream.discovery
        # Set once the server has switched protocols.
        self.frames: ServerFrames | None = None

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
        self.frames = ServerFrames(response.stream)
        return Response(code=200, headers=Headers({"Content-Type": JSON}), stream=self.frames.lines())


class ServerFrames:
    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.control_frames: asyncio.Queue[Event] = asyncio.Queue(1)
        self.close_frame: CloseConnection | None = None

    async def lines(self) -> AsyncIterator[bytes]:
        """Yield the text of the messages, each of which ends in a newline."""
        parser = Connection(ConnectionType.CLIENT)
        while data := await self.answer.connection.read():
            parser.receive_data(data)
            for event in parser.events():
                if isinstance(event, TextMessage):
                    yield event.data.encode()
                elif isinstance(event, CloseConnection):
                    self.close_frame = event
                    return
                elif not isinstance(event, Message):
                    await self.control_frames.put(event)
        raise ConnectionError("it closed the connection without a close frame")


class WebSocketStream(delivery.Stream):
    def __init__(
        self, client: Downstream, response: Response, observe: delivery.Observe | None, frames: ServerFrames
    ) -> None:
        super().__init__(client, response, observe)
        self._frames = frames
        self._framer = Connection(ConnectionType.SERVER)

    async def send(self) -> None:
        assert self._response.stream
        await self._client.start_tunnel(101, self._frames.answer.headers)
        helpers = [asyncio.create_task(self._relay_to_server()), asyncio.create_task(self._relay_control_frames())]
        try:
            async for lines in self._filtered(self._response.stream, self._response.filters):
                await self.write(lines)
        finally:
            for helper in helpers:
                helper.cancel()
        await self.end()

    async def write(self, lines: bytes) -> None:
        for line in lines.splitlines(keepends=True):
            await self._send_frame(TextMessage(line.decode()))

    async def end(self) -> None:
        await self._send_frame(self._frames.close_frame or CloseConnection(_GOING_AWAY))

    async def _send_frame(self, event: Event) -> None:
        self._client.write(self._framer.send(event))
        await self._client.flush()

    async def _relay_to_server(self) -> None:
        with suppress(OSError):
            async for data in self._client.body():
                await self._frames.answer.connection.send(data)
            self._client.cancel()

    async def _relay_control_frames(self) -> None:
        while True:
            await self._send_frame(await self._frames.control_frames.get())


def _with_token_as_header(look_up: Request) -> Request:
    if "Authorization" in look_up.headers:
        return look_up
    for protocol in " ".join(look_up.headers.getall("Sec-WebSocket-Protocol", ())).replace(",", " ").split():
        if protocol.startswith(_TOKEN_PROTOCOL):
            with suppress(ValueError):
                token = base64.urlsafe_b64decode(protocol.removeprefix(_TOKEN_PROTOCOL) + "==").decode("latin-1")
                return look_up.with_header("Authorization", f"Bearer {token}")
    return look_up
