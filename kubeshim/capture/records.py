"""The lines of a capture. A release may add fields and record types; any other change needs a new VERSION."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from kubeshim.api.documents import FieldPath, Json
from kubeshim.catalog import REPAIRS

FORMAT = "kubeshim-capture"
VERSION = 1

HeaderLines = list[tuple[str, str]]
# Bounded, so that whatever is read can be shown as a date.
Seconds = Annotated[float, Meta(gt=-1e10, lt=1e10)]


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


class Sent(Message, kw_only=True):
    """The request as kubeshim changed it."""

    method: str
    url: str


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

    @property
    def is_needed(self) -> bool:
        """Whether the client depends on kubeshim for this. A repair's refusal stops a write that would do harm."""
        return self.outcome == "repaired" or (self.outcome == "refused" and self.repair in REPAIRS)


class RecordedClient(Struct, frozen=True, omit_defaults=True):
    user_agent: str
    label: str
    profile: str = ""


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


Record = Start | Opened | Event | Closed
