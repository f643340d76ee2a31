"""A watch, relayed in whole events. Clients up to 28 decode each chunk by itself, and fail on half a character."""

from collections.abc import Callable
from io import BytesIO

from msgspec import Struct
from msgspec.json import Decoder

from kubeshim.api.documents import MAX_OBJECT_BYTES, object_too_large

_STARTS_OF_CHANGES = (b'{"type":"ADDED"', b'{"type":"MODIFIED"', b'{"type":"DELETED"')


class Revision(Struct, frozen=True, rename="camel"):
    """The metadata that tell one state of one object from all others."""

    namespace: str = ""
    name: str = ""
    uid: str = ""
    resource_version: str = ""


class _Object(Struct):
    metadata: Revision = Revision()


class Event(Struct):
    type: str
    object: _Object


read_event = Decoder(Event).decode


def split_lines(text: bytes) -> list[bytes]:
    """Each line keeps its newline. On long lines this is many times as fast as the methods of bytes."""
    return BytesIO(text).readlines()


def are_all_changes(lines: list[bytes]) -> bool:
    """Whether a look at their starts shows that none of these events is a bookmark or an error."""
    return all(line.startswith(_STARTS_OF_CHANGES) for line in lines)


class WatchFilter:
    """A Filter that passes one or more whole lines at a time through `edit_lines`."""

    def __init__(self, edit_lines: Callable[[bytes], bytes] = bytes) -> None:
        self._edit_lines = edit_lines
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        end = chunk.rfind(b"\n") + 1
        if not end:
            self._partial += chunk
            if len(self._partial) > MAX_OBJECT_BYTES:
                raise object_too_large()
            return b""
        lines = chunk[:end]
        if self._partial:
            if len(self._partial) + chunk.find(b"\n") > MAX_OBJECT_BYTES:
                raise object_too_large()
            lines = b"".join((self._partial, lines))
        self._partial = bytearray(chunk[end:])
        return self._edit_lines(lines)

    def finish(self) -> bytes:
        if not self._partial:
            return b""
        return self._edit_lines(bytes(self._partial))
