"""An event that was written through events.k8s.io has no lastTimestamp. Older scripts sort by it, and fail on None."""

from collections.abc import Callable

from kubeshim.api.documents import Json, Object, dig
from kubeshim.api.http import Response
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.config.rules import FillRule
from kubeshim.record import Repair, Stage
from kubeshim.view.patterns import written

NAME = "event-times"

_FIELD = ("lastTimestamp",)
_EVENTS_V1_SINCE = 19
# From the latest time that an event can state to the earliest.
_OTHER_TIMES = (("series", "lastObservedTime"), ("eventTime",), ("firstTimestamp",), ("metadata", "creationTimestamp"))


async def repair(call: Call, send: Send) -> Response:
    minor = call.client.kubernetes_minor
    if call.asked and call.asked.resource == "events" and minor is not None and minor < _EVENTS_V1_SINCE:
        call = call.with_lens(_LENS)
    return await send(call)


class LastTimestamp(Lens):
    repair = NAME
    rules = frozenset({FillRule(_FIELD, None)})

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        if live.get("lastTimestamp") is None and (time := _last_time(live)):
            live["lastTimestamp"] = time
            note(Note(NAME, "lastTimestamp taken from the event's other times", field=_FIELD, after=time))

    def need(self, write: Write) -> Need:
        """Only the live object can tell a time that was filled in from one that is really there."""
        filled = str(_last_time(write.body))[:19]
        if any(str(time)[:19] == filled for time in written(write, _FIELD)):
            return Need.WANTED
        return Need.NONE


_LENS = LastTimestamp()


def _last_time(event: Json) -> str | None:
    """The field holds whole seconds."""
    for path in _OTHER_TIMES:
        if isinstance(time := dig(event, *path), str):
            return f"{time[:19]}Z"
    return None


RECORD = Repair(
    name=NAME,
    summary="an event's missing lastTimestamp filled in",
    lasting_fix="Where last_timestamp is None, use series.last_observed_time or event_time.",
    step=repair,
    stage=Stage.LENS,
    rank=25,
    affects=lambda profile: profile.kubernetes_minor < _EVENTS_V1_SINCE,
    look_for="Check whether the script reads an event's last_timestamp.",
)
