"""A request in stock mitmproxy. Its flow is shown to the other addons and the user, who may change or kill it."""

import asyncio
import time
from collections.abc import Callable, Mapping

from mitmproxy import ctx
from mitmproxy.flow import Error
from mitmproxy.hooks import UpdateHook
from mitmproxy.http import HTTPFlow
from mitmproxy.proxy.commands import StartHook
from mitmproxy.proxy.layers import http

from kubeshim.api.http import Headers, Response
from kubeshim.proxy.internals.downstream import Downstream
from kubeshim.proxy.messages import headers_of, mitmproxy_response

_MOST_SHOWN_BYTES = 1 << 20
_MARKS = {"refused": ":no_entry:", "repaired": ":wrench:", "reported": ":warning:"}


class ShownDownstream(Downstream):
    _was_request_shown = False
    # What has been written of a streaming answer, for as long as that is little enough to show.
    _shown: bytearray | None = None

    async def show_request(self, body: bytes) -> bytes:
        self._was_request_shown = True
        self.flow.request.data.content, self.flow.request.timestamp_end = body, time.time()
        await self._show(http.HttpRequestHook)
        if self.flow.response:
            # Another addon has answered, and the request goes no further.
            await self.send_whole(self._answer_as_left())
            raise asyncio.CancelledError
        return self.flow.request.raw_content or b""

    def mark(self, counts: Mapping[tuple[str, str], int]) -> None:
        if not counts:
            return
        outcomes = {outcome for _, outcome in counts}
        told = (f"{repair} {outcome}" + f" x{n}" * (n > 1) for (repair, outcome), n in counts.items())
        self.flow.marked = next(mark for outcome, mark in _MARKS.items() if outcome in outcomes)
        self.flow.comment = f"kubeshim: {', '.join(told)}"

    async def send_whole(self, response: Response) -> None:
        await self._show_head(response.code, *self._framed(response))
        await self._show_end()
        await super().send_whole(self._answer_as_left())

    async def start_response(self, code: int, headers: Headers) -> None:
        await self._show_head(code, headers)
        head = self._answer_as_left()
        await super().start_response(head.code, head.headers)
        self._shown = bytearray()

    async def start_tunnel(self, code: int, headers: Headers) -> None:
        await self._show_head(code, headers, b"")
        await self._show_end()
        await super().start_tunnel(code, self._answer_as_left().headers)

    def write(self, data: bytes) -> None:
        super().write(data)
        if self._shown is not None:
            self._shown += data
            if len(self._shown) > _MOST_SHOWN_BYTES:
                self._shown = None

    async def end_response(self) -> None:
        assert self.flow.response
        if self._shown is not None:
            self.flow.response.data.content = bytes(self._shown)
        # A whole answer has been shown by now. A flow that was killed meanwhile must not look complete.
        if self.flow.live or self.flow.error:
            await self._show_end()
        await super().end_response()

    async def _abort(self) -> None:
        await super()._abort()
        if self.flow.live:
            self.flow.live, self.flow.error = False, self.flow.error or Error("The answer was cut short.")
            await self._run_hook(http.HttpErrorHook(self.flow))

    def _answer_as_left(self) -> Response:
        answer = self.flow.response
        assert answer
        return Response(code=answer.status_code, headers=headers_of(answer), body=answer.raw_content or b"")

    async def _show_head(self, code: int, headers: Headers, body: bytes | None = None) -> None:
        # kubeshim may refuse a request before it has read and shown it.
        if not self._was_request_shown:
            await self._show(http.HttpRequestHook)
        self.flow.response = mitmproxy_response(code, headers, body)
        await self._show(http.HttpResponseHeadersHook)

    async def _show_end(self) -> None:
        assert self.flow.response
        self.flow.response.timestamp_end = time.time()
        await self._show(http.HttpResponseHook)
        self.flow.live = False

    async def _show(self, hook: Callable[[HTTPFlow], StartHook]) -> None:
        await self._run_hook(hook(self.flow))
        if self.flow.error:
            # The user, or another addon, has killed the flow.
            raise asyncio.CancelledError

    async def _run_hook(self, hook: StartHook) -> None:
        """mitmproxy would follow every hook with an update, which costs as much again. Most have nothing to show."""
        await ctx.master.addons.trigger_event(hook)
        if self.flow.intercepted or hook.name in ("response", "error"):
            await ctx.master.addons.trigger_event(UpdateHook([self.flow]))
            await self.flow.wait_for_resume()
