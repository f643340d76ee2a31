"""Old clients decode each chunk of a followed log by itself, and raise where one ends inside a character."""

import codecs
from collections.abc import Callable

from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.record import Repair, Stage

NAME = "log-chunks"

_LONGEST_UNFINISHED = 3


def affects(profile: Profile) -> bool:
    return Trait.DECODES_LOG_CHUNKS in profile.traits


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    target, profile = call.target, call.client.profile
    if answer.streaming and target and target.subresource == "log" and profile and affects(profile):
        return answer.through(WholeCharacters(call.note))
    return answer


class WholeCharacters:
    """Holds back the start of a UTF-8 character until the rest arrives. Every byte is passed on, valid or not."""

    def __init__(self, note: Callable[[Note], None]) -> None:
        self._note = note
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        tail = data[-_LONGEST_UNFINISHED:]
        _, finished = codecs.utf_8_decode(tail, "ignore", False)
        self._held = tail[finished:]
        if self._held:
            self._note(Note(NAME, "a chunk of the log ended inside a character"))
        return data.removesuffix(self._held)

    def finish(self) -> bytes:
        return self._held


RECORD = Repair(
    name=NAME,
    summary="log chunk cut between characters",
    lasting_fix="Upgrade to a client release that decodes whole lines.",
    step=repair,
    stage=Stage.ANSWER,
    rank=40,
    symptom="a followed log raises where a chunk ends inside a character",
    affects=affects,
    needs_profile=True,
)
