"""WebSocket frames on their way to the client."""

from collections.abc import Iterator

from kubeshim.api.http import Headers

# Values of a WebSocket frame's short length that announce a longer one, and the bytes that it takes.
_LONG_LENGTHS = {126: 2, 127: 8}


def is_websocket(headers: Headers) -> bool:
    return headers.get("Upgrade", "").lower() == "websocket"


class FrameSplitter:
    """Gives each WebSocket frame TLS records of its own, as a kubelet does.

    The Python client reads one frame whenever its socket is readable. It would not notice a second in the same record.
    """

    def __init__(self) -> None:
        self._partial_head = b""
        self._rest_of_frame = 0

    def split(self, data: bytes) -> Iterator[bytes]:
        data, start = self._partial_head + data, 0
        while start < len(data) and (size := self._rest_of_frame or _frame_size(data[start : start + 10])):
            piece = data[start : start + size]
            self._rest_of_frame = size - len(piece)
            start += len(piece)
            yield piece
        self._partial_head = data[start:]


def _frame_size(head: bytes) -> int:
    """Return 0 until enough of the head is there. A server's frames have no mask."""
    short = int.from_bytes(head[1:2]) & 0x7F
    head_size = 2 + _LONG_LENGTHS.get(short, 0)
    if len(head) < head_size:
        return 0
    if short in _LONG_LENGTHS:
        return head_size + int.from_bytes(head[2:head_size])
    return head_size + short
