"""What a repair works with.

A repair is a step, `async def repair(call, send) -> Response`. It may change the call, send it on once or several
times, change the answer, or raise a Refusal. A repair that changes how objects look adds a Lens to the call instead,
and `kubeshim.view` applies that to every verb.
"""

import asyncio
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Literal, Protocol, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDict

from kubeshim.api.discovery import Discovery
from kubeshim.api.documents import FieldPath, Json, Object
from kubeshim.api.http import JSON, Request, Response
from kubeshim.api.limits import parse_limited
from kubeshim.api.paths import WHOLE_OBJECT_SUBRESOURCES, Target, target_of
from kubeshim.api.status import LookUpFailed
from kubeshim.clients.recognise import Client
from kubeshim.config.rules import Rule
from kubeshim.config.settings import Settings
from kubeshim.errors import UNREACHABLE, Refusal
from kubeshim.schema.shapes import Shape

# A busy apiserver keeps a request in its queue for up to 15 seconds.
LOOK_UP_SECONDS = 20

# These describe one message. All other headers go with a look-up, since any of them may be a credential.
_MESSAGE_HEADERS = ("accept", "content-", "if-", "range", "expect", "transfer-encoding", "connection", "upgrade")
# These errors answer a look-up: the caller may not read the path, or there is nothing to read. Others tell nothing.
_UNREADABLE = (403, 404, 405)


class Note(Struct, frozen=True):
    """Something that kubeshim did or saw.

    `detail` is logged, so it holds names and paths, never a value that may be secret. Values go in `before` and
    `after`, with `field` saying where in the object they stand, so that a capture can redact them.
    """

    repair: str
    detail: str
    outcome: Literal["repaired", "refused", "reported"] = "repaired"
    field: FieldPath = ()
    before: Json = None
    after: Json = None
    # The lasting fix, where it can be more exact than the catalog's.
    fix: str = ""
    # A warning that the summary of a run repeats.
    caution: str = ""
    # The metadata of the object concerned, where an answer may hold many. The view adds it to a lens's notes.
    metadata: Json = None


class Upstream(Protocol):
    """The apiserver, as this one caller reaches it."""

    # Shared by all callers of one cluster.
    discovery: Discovery

    async def send(self, request: Request, stream: bool = False) -> Response:
        """Send a first attempt, a resend or a look-up, or raise a Refusal. Only a success can `stream`."""


class Need(IntEnum):
    """How much a write depends on the live object."""

    NONE = 0
    # If the caller may not read it, the write goes as sent.
    WANTED = 1
    # If the caller may not read it, the write is refused.
    REQUIRED = 2


class NeedsLive(Refusal):
    """A body that a lens cannot restore by itself. The refusal stands only if there is no live object to help."""


class Write(Struct, frozen=True):
    """A client's write, in the terms of its view."""

    form: Literal["create", "replace", "apply", "json", "merge", "strategic"]
    body: Json


class Lens:
    """One way in which a client's view of an object differs from the live object.

    A read calls `show`. A write calls `need`, then `forget` if the live object was looked up, then `restore`, and
    `saved` last. Each method changes the document that it is given in place.
    """

    repair: str
    # An object that meets all of these rules is not decoded, and may never reach `show`. A lens that changes every
    # object has None here.
    rules: frozenset[Rule] | None = None
    # Those of the rules that objects most often break. An object that breaks no other is decoded only in part.
    likely_rules: frozenset[Rule] = frozenset()
    # What is noted when `restore` has changed a write.
    restore_detail = "the write was turned from the view into the server's terms"
    # A lens that only drops what this model rejects says so here, and most of its work is then done in C.
    strict_model: Shape | None = None

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        """Turn a live object into the view. Items of a list have no kind and apiVersion, and must gain none."""

    def limited_to(self, rules: frozenset[Rule]) -> Lens | None:
        """Return a lens whose `show` applies just these of the rules, or None if that takes the whole object.

        It is shown an object with only the rules' fields decoded, and the name, namespace and annotations in metadata.
        """
        return None

    def show_envelope(self, part: Object) -> None:
        """Do the same for a bookmark, or for some of a list's own fields. Change only the keys that are there."""

    def must_read(self, body: bytes, form: str) -> bool:
        """Say whether a write that kubeshim cannot read has to be refused rather than forwarded."""
        return self.rules is None

    def need(self, write: Write) -> Need:
        """Say whether a replace, a patch or an apply has to be compared with the live object."""
        return Need.NONE

    def forget(self, view: Object, write: Write) -> None:
        """Drop from the view what the client itself drops between reading it and sending this write."""

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        """Turn a view, edited or not, into the server's terms, or raise a Refusal.

        What `show` and `forget` dropped need not be put back, since `carry` does that. For a create, for an apply, and
        whenever `live` is None, the body is the write's own, so it may be a patch. Otherwise it is a whole object.
        """

    def saved(self, paths: list[FieldPath], result: Object, note: Callable[[Note], None]) -> None:
        """Note the paths that `result` keeps, and that the write would have dropped if it had gone as sent."""


class Known(Struct):
    """What the steps of one request have learnt, so that none asks again. No other request sees it."""

    # The look-ups of the current attempt, by path.
    objects: dict[str, Response] = msgspec.field(default_factory=dict)
    # The 404 of a /status that has turned out not to exist. The object itself stands in for it.
    missing_status: Response | None = None
    # Whether a step is between a look-up and the write that depends on it.
    is_writing: bool = False


class Call(Struct, frozen=True):
    request: Request
    # What the request addresses now, and what the client addressed. They differ once a version is translated.
    target: Target | None
    asked: Target | None
    client: Client
    settings: Settings
    enabled: frozenset[str]
    upstream: Upstream
    note: Callable[[Note], None]
    # The one nearest to the server comes first.
    lenses: tuple[Lens, ...] = ()
    # Whether a step needs all of a successful answer at once. Errors always come whole.
    whole: bool = False
    known: Known = msgspec.field(default_factory=Known)
    # How the client reads the answer, if the import hook has said: "typed", "raw", or "raw-only" where its process has
    # made no typed call at all.
    read_as: str = ""
    # The repairs whose lenses apply to a write, but not to its answer.
    unshown: frozenset[str] = frozenset()

    @property
    def shown_lenses(self) -> tuple[Lens, ...]:
        return tuple(lens for lens in self.lenses if lens.repair not in self.unshown)

    @property
    def is_raw(self) -> bool:
        return self.read_as in ("raw", "raw-only")

    def with_request(self, request: Request) -> Self:
        return replace(self, request=request, target=target_of(request))

    def with_lens(self, lens: Lens) -> Self:
        return replace(self, lenses=(*self.lenses, lens))

    def buffered(self) -> Self:
        return replace(self, whole=True)

    async def look_up(self, path: str) -> Response:
        """GET a path as the caller. Return a success, a 403, a 404 or a 405, and raise a Refusal for anything else."""
        try:
            async with asyncio.timeout(LOOK_UP_SECONDS):
                answer = await self.upstream.send(self._own_request("GET", path))
        except TimeoutError:
            cause = f"the look-up of {path} got no answer within {LOOK_UP_SECONDS} seconds"
            raise Refusal(UNREACHABLE, cause, 504) from None
        if not answer.ok and answer.code not in _UNREADABLE:
            raise LookUpFailed(path, answer)
        # A gateway's login page is a success too, and must not pass for an object with nothing in it.
        if answer.ok and not answer.body.lstrip().startswith(b"{"):
            raise LookUpFailed(path, answer)
        return answer

    async def write(self, method: str, path: str, document: Object, media_type: str = JSON) -> Response:
        """Send a write of kubeshim's own, as the caller."""
        request = self._own_request(method, path).with_json(document).with_header("Content-Type", media_type)
        return await self.upstream.send(request)

    def _own_request(self, method: str, path: str) -> Request:
        own = self.request.headers.items()
        headers = CIMultiDict((name, value) for name, value in own if not name.lower().startswith(_MESSAGE_HEADERS))
        headers["Accept"] = JSON
        return Request(method=method, path=path, headers=headers)

    async def live_object(self, target: Target) -> Response:
        """Look up the object that a write addresses, once for each attempt. A success holds a JSON object."""
        parent = replace(target, subresource="")
        if self.known.missing_status:
            return await self._object_at(parent.path)
        found = await self._object_at(target.path)
        # Roles often let a caller write a subresource and get only its parent, and /finalize cannot be read at all.
        if not found.ok and target.subresource in WHOLE_OBJECT_SUBRESOURCES:
            return await self._object_at(parent.path)
        return found

    async def _object_at(self, path: str) -> Response:
        if path not in self.known.objects:
            found = await self.look_up(path)
            if found.ok and not isinstance(parse_limited(found.body, "the live object"), dict):
                raise LookUpFailed(path, found)
            self.known.objects[path] = found
        return self.known.objects[path]


Send = Callable[[Call], Awaitable[Response]]
Step = Callable[[Call, Send], Awaitable[Response]]
