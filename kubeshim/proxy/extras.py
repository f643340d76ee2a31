"""Two rare parts of HTTP/1 that mitmproxy cannot relay. A server behind /proxy/ may send either."""

import re
from typing import Any

import h11
from h11._readers import ChunkedReader
from h11._receivebuffer import ReceiveBuffer
from mitmproxy.proxy.layers.http import _http1

_INTERIM_ANSWER = re.compile(rb"HTTP/1\.1 1(?!01)\d\d")


def drop() -> None:
    vars(_http1).update(ChunkedReader=_WithoutTrailers, ReceiveBuffer=_WithoutInterimAnswers)


class _WithoutTrailers(ChunkedReader):
    """mitmproxy would crash on headers that follow a chunked body."""

    def __call__(self, buffer: Any) -> h11.Data | h11.EndOfMessage | None:
        event = super().__call__(buffer)
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) else event


class _WithoutInterimAnswers(ReceiveBuffer):
    """mitmproxy would take a 100 or a 103 for the answer, and the client would wait for the real one for ever."""

    def maybe_extract_lines(self) -> list[bytearray] | None:
        while (head := super().maybe_extract_lines()) and _INTERIM_ANSWER.match(head[0]):
            pass
        return head
