"""The lines of a capture. A release may add fields and record types; any other change needs a new VERSION."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from kubeshim.api.documents import FieldPath, Json
from kubeshim.catalog import REPAIRS

FORMAT = "kubeshim-capture"
VERSION = 1
# Ends a value that was too long to keep whole.
CUT = "[cut]"

HeaderLines = list[tuple[str, str]]
# Bounded, so that whatever is read can be shown as a date.
Seconds = Annotated[float, Meta(gt=-1e10, lt=1e10)]

_MOST_CHARACTERS = 4096


class Start(Struct, tag="capture"):
    """The first line of every file."""

    format: str
    version: int
    kubeshim: str = ""
    # Counts up with each rotation, so that a reader can tell when older parts are gone.
    part: int = 1
    # The repairs that were needed in those older parts.
    needed_before: list[str] = []


class Body(Struct, omit_defaults=True):
    """At most one of `json`, `text` and `omitted` is there."""

    size: int
    json: Raw = Raw()
    # The beginning of the redacted JSON, where that had to be cut in the middle.
    text: str = ""
    cut: bool = False
    omitted: str = ""

    @property
    def content(self) -> str:
        return self.text or bytes(self.json).decode(errors="replace")


class Message(Struct, omit_defaults=True):
    headers: HeaderLines = []
    body: Body | None = None


class Difference(Struct, omit_defaults=True):
    """The values are JSON text, maybe cut. If one is empty the field is absent, and if both are they are left out."""

    field: FieldPath
    before: str = ""
    after: str = ""


class Sent(Message, kw_only=True):
    """The request as kubeshim changed it."""

    method: str
    url: str
    # How the body differs from the client's. It is there only if one of them is cut.
    differences: list[Difference] | None = None


class Change(Struct, omit_defaults=True):
    """A note, standing for `count` of its kind."""

    repair: str
    outcome: str
    detail: str
    count: int = 1
    field: FieldPath = ()
    before: Json = None
    after: Json = None
    fix: str = ""
    # The name of the object in the answer.
    object: str = ""
    # They are there only if `before` or `after` is cut.
    differences: list[Difference] | None = None

    @property
    def is_needed(self) -> bool:
        """Whether the client depends on kubeshim for this. A repair's refusal stops a write that would do harm."""
        if self.outcome == "repaired":
            return not look_for(self.repair)
        return self.outcome == "refused" and self.repair in REPAIRS


class RecordedClient(Struct, frozen=True, omit_defaults=True):
    user_agent: str
    label: str
    profile: str = ""

    @property
    def name(self) -> str:
        """Where the User-Agent gives no release, the profile that the user chose says more than the label."""
        if self.profile and "/" not in self.label:
            return self.profile
        return self.label


class RequestRecord(Struct, omit_defaults=True):
    """Every record names its request in full, so it still makes sense once earlier files are gone."""

    id: str
    started: Seconds
    client: RecordedClient
    method: str
    url: str


class Opened(RequestRecord, tag="open"):
    """A request has arrived."""


class Event(RequestRecord, tag="event"):
    """A watch event has passed."""

    seconds: Seconds
    body: Body
    changes: list[Change] = []
    object: str = ""
    # The server's own event, if it was translated from another API version.
    received: Body | None = None


class Closed(RequestRecord, tag="exchange"):
    """A request has ended."""

    seconds: Seconds
    request: Message
    status: int = 0
    response: Message | None = None
    sent: Sent | None = None
    changes: list[Change] = []
    # The message of an error answer, and why an answer was not completed.
    message: str = ""
    error: str = ""
    # The name of the object that was written or read.
    object: str = ""
    # The server's own answer, if it was translated from another API version.
    received: Body | None = None
    # The repairs that are on by default, and were off for this request. Release 0.1.0 did not say.
    switched_off: list[str] | None = None


class Ended(Struct, tag="end"):
    """The command of `kubeshim run` has ended with this exit status, or minus the signal that ended it."""

    status: int


class Hooked(Struct, tag="hook"):
    """A job of the import hook has done something in a script's process, or has stepped aside."""

    change: Change


Record = Start | Opened | Event | Closed | Ended | Hooked


def look_for(repair: str) -> str:
    """Return what to look for in a script, if the repair is made just in case. Otherwise return nothing."""
    if repair not in REPAIRS:
        return ""
    return REPAIRS[repair].look_for


def cut_json(text: bytes, most_bytes: int) -> str:
    return text[:most_bytes].decode(errors="ignore") + CUT


def storable(text: str) -> str:
    """Bytes of a request's head that are not UTF-8 arrive as surrogates, which JSON cannot hold."""
    return text[:_MOST_CHARACTERS].encode(errors="replace").decode()
