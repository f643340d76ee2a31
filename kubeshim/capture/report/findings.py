"""What each client needed, what still failed, and what will break. As JSON, these structs are the report."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from kubeshim.api.documents import Json


class Example(Struct):
    id: str
    method: str
    url: str
    detail: str = ""
    field: str = ""
    before: Json = None
    after: Json = None
    object: str = ""


class NeededRepair(Struct):
    repair: str
    summary: str
    example: Example
    # A list is one request, but may need a repair for every item.
    count: int = 0
    requests: int = 0
    first_release: str | None = None
    fixes: list[str] = []
    # It is there only for a repair that was made just in case.
    look_for: str = ""


class Failure(Struct):
    # refused: by kubeshim. reported: seen, and left alone. failed: by the server. broken: the answer never came whole.
    # unknown: a write was sent, and may or may not have been carried out.
    outcome: str
    repair: str
    status: int
    call: str
    example: Example
    fix: str = ""
    requests: int = 0


class RemovedCall(Struct):
    """Calls to one resource in an API version that the target release does not serve."""

    api_version: str
    resource: str
    removed_by: str
    # Whether kubeshim translates them.
    repaired: bool
    fix: str
    example: Example
    verbs: list[str] = []
    requests: int = 0


class KnownFailure(Struct):
    """A way in which the client's release fails on the target. Whether the script will meet it is not known."""

    repair: str
    symptom: str
    fix: str


class NewFailure(Struct):
    """What the target adds to the answers that the client reads, and the client raises on."""

    repair: str
    symptom: str
    subjects: list[str]
    fix: str


class ClientFindings(Struct):
    label: str
    user_agent: str
    # Only an audit log knows the user.
    user: str = ""
    # A few words for the gravest finding, such as "needs attention".
    state: str = ""
    requests: int = 0
    unfinished: int = 0
    first_unfinished: str | None = None
    repairs: list[NeededRepair] = []
    failures: list[Failure] = []
    will_break: list[RemovedCall] = []
    new_failures: list[NewFailure] = []
    known_failures: list[KnownFailure] = []

    @property
    def breaks_on_target(self) -> bool:
        return bool(self.will_break or self.new_failures)


class Findings(Struct):
    version: int = 1
    source: Literal["capture", "audit log"] = "capture"
    # The release that the calls were judged against, such as 1.34.
    target: str | None = None
    verdict: str = ""
    # Whether --check passes.
    ok: bool = True
    # It is false only if the capture shows that the clients can do without kubeshim today.
    needs_kubeshim: bool = False
    started: str | None = None
    ended: str | None = None
    requests: int = 0
    events: int = 0
    # The number of requests with each of `exchanges.OUTCOMES`.
    outcomes: dict[str, int] = {}
    # What is missing from the input, and what else a reader should know.
    gaps: list[str] = []
    remarks: list[str] = []
    clients: list[ClientFindings] = []


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"
