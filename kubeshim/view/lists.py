"""A list answer, rewritten in batches of whole items as it arrives.

Nothing here scans JSON byte by byte. The end of a batch is guessed at a comma between two objects. The guess is right
exactly when the bytes before that comma parse as an array.
"""

import re
from collections.abc import Callable

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from kubeshim.api.documents import MAX_OBJECT_BYTES, Object, clone, decode, encode, ending_like, object_too_large, parse
from kubeshim.errors import FAULT, Refusal

BATCH_BYTES = 96 << 10

_ITEMS = re.compile(rb'"(items|rows)"\s*:\s*\[')
_COMMA_BETWEEN_OBJECTS = re.compile(rb'\}\s*,(?=\s*\{\s*")')
_ERROR_POSITION = re.compile(r"\(byte (\d+)\)")
_OPENING = b'{"items":['
_skim = Decoder(Raw).decode
_fields = Decoder(dict[str, Raw]).decode


class ListFilter:
    """A Filter for an object with `items`, or a Table with `rows`. What the callbacks leave alone keeps its bytes.

    `edit_envelope` changes, in place, the fields before the items and then those after them. `edit_items` takes a JSON
    array and returns one; for bytes that are not an array it raises DecodeError, before it has any other effect.
    """

    def __init__(
        self,
        edit_envelope: Callable[[Object], None],
        edit_items: Callable[[bytes], bytes],
        batch_bytes: int = BATCH_BYTES,
    ) -> None:
        self._edit_envelope = edit_envelope
        self._edit_items = edit_items
        self._batch_bytes = batch_bytes
        self._next_try = batch_bytes
        self._buffer = bytearray()
        self._among_items = False

    def feed(self, chunk: bytes) -> bytes:
        self._buffer += chunk
        held = len(self._buffer)
        if held < self._next_try:
            return b""
        output = self._head() + self._batch()
        if len(self._buffer) > MAX_OBJECT_BYTES:
            raise object_too_large()
        # Doubling keeps the work linear when one item is far larger than a batch.
        self._next_try = min(max(self._batch_bytes, 2 * len(self._buffer)), MAX_OBJECT_BYTES + 1)
        return output

    def finish(self) -> bytes:
        head = self._head()
        rest = bytes(self._buffer)
        try:
            if not self._among_items:
                edited = self._edited(decode(rest))
                if edited is None:
                    return rest
                return ending_like(rest, encode(edited))
            items = bytes(_fields(_OPENING + rest)["items"])
            return head + self._edit_items(items)[1:] + self._tail(rest[len(items) - 1 :])
        except DecodeError as error:
            raise Refusal(FAULT, "the server's list is cut short or is not JSON", 502) from error

    def _edited(self, envelope: Object) -> Object | None:
        """Return the envelope if the callback has changed it, and otherwise None."""
        if not isinstance(envelope, dict):
            return None
        before = clone(envelope)
        self._edit_envelope(envelope)
        if envelope == before:
            return None
        return envelope

    def _head(self) -> bytes:
        """Take all up to the opening bracket of the items off the buffer, once that has arrived."""
        if self._among_items:
            return b""
        for end, key in [(match.end(), match[1].decode()) for match in _ITEMS.finditer(self._buffer)]:
            head = bytes(self._buffer[:end])
            if (envelope := parse(head + b"]}")) is not None:
                del self._buffer[:end], envelope[key]
                self._among_items = True
                edited = self._edited(envelope)
                if edited is None:
                    return head
                return encode({**edited, key: []}).removesuffix(b"]}")
        return b""

    def _tail(self, tail: bytes) -> bytes:
        envelope = decode(_OPENING + b"]" + tail)
        del envelope["items"]
        edited = self._edited(envelope)
        if edited is None:
            return tail
        return ending_like(tail, encode({"items": [], **edited}).removeprefix(_OPENING + b"]"))

    def _batch(self) -> bytes:
        """Take the whole items off the front of the buffer, looking for their end in ever larger windows."""
        start, window = len(self._buffer), 16 << 10
        while self._among_items and start > 0:
            start, window = max(0, len(self._buffer) - window), window * 4
            comma = self._likely_end(start)
            if comma is None:
                continue
            try:
                items = self._edit_items(b"".join((b"[", memoryview(self._buffer)[:comma], b"]")))
            except DecodeError:
                continue
            self._buffer = self._buffer[comma + 1 :]
            return b"".join((memoryview(items)[1:-1], b","))
        return b""

    def _likely_end(self, start: int) -> int | None:
        """Return the first comma after `start` in an array that is still open where the buffer ends."""
        window = self._buffer[start:]
        position = 0
        while match := _COMMA_BETWEEN_OBJECTS.search(window, position):
            comma = match.end() - 1
            window[comma] = ord("[")
            try:
                _skim(memoryview(window)[comma:])
            except DecodeError as error:
                # An error without a position means that the input ran out. Any other marks the end of a nested array.
                closed = _ERROR_POSITION.search(str(error))
                if not closed:
                    return start + comma
                position = comma + max(1, int(closed[1]) - 1)
            else:
                break
        return None
