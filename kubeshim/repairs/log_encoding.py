"""A container may print any bytes, and a Python 3 client raises on a log that is not UTF-8.

A raw read gets those bytes directly, and must keep them. Only the import hook can tell the two kinds of read apart.
"""

import codecs
from collections.abc import Callable

from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage

NAME = "log-encoding"


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    if answer.ok and call.read_as == "typed" and call.target and call.target.subresource == "log":
        return answer.through(ValidText(call.note))
    return answer


class ValidText:
    """Replaces what is not UTF-8 with U+FFFD, however the bytes are cut into chunks."""

    def __init__(self, note: Callable[[Note], None]) -> None:
        self._note = note
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        return self._mended(self._held + chunk, is_last=False)

    def finish(self) -> bytes:
        return self._mended(self._held, is_last=True)

    def _mended(self, data: bytes, is_last: bool) -> bytes:
        text, finished = codecs.utf_8_decode(data, "replace", is_last)
        self._held = data[finished:]
        mended = text.encode()
        if mended != data[:finished]:
            self._note(Note(NAME, "bytes of the log that are not UTF-8 were replaced"))
        return mended


RECORD = Repair(
    name=NAME,
    summary="bytes of a log that are not UTF-8 replaced",
    lasting_fix='Read the log with _preload_content=False, and decode it with errors="replace".',
    step=repair,
    stage=Stage.ANSWER,
    rank=35,
)
