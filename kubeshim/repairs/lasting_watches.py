"""A watch that outlives its connection to the server.

When the server ends a watch, a Python client resumes from the last object that it saw. That version may be old, so it
gets events again, or a 410. When a balancer cuts the connection, it raises. kubeshim asks for bookmarks and resumes by
itself, but only from a version that it knows to be right. Otherwise the client sees the end that it would have seen.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from urllib.parse import urlencode

from msgspec import DecodeError
from msgspec.structs import replace

from kubeshim.api.documents import dig
from kubeshim.api.http import JSON, Request, Response
from kubeshim.api.paths import is_true, watch_seconds
from kubeshim.api.status import error_event
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.view.watches import WatchFilter, are_all_changes, read_event, split_lines

NAME = "lasting-watches"

# How long kubeshim tries to get through again.
PATIENCE_SECONDS = 30

_PYTHON_CLIENTS = ("kubernetes", "kubernetes_asyncio")
# A server that ends a watch sooner than this does not mean to serve it.
_SHORTEST_SECONDS = 1
_LONGEST_PAUSE = 2
# The server sends a bookmark once a minute, and this long before a watch times out.
_BOOKMARK_LEAD_SECONDS = 2
_PAGE_SIZE = 500
_ONLY_METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


def affects(profile: Profile) -> bool:
    return profile.package in _PYTHON_CLIENTS


async def repair(call: Call, send: Send) -> Response:
    if not _applies(call):
        return await send(call)
    watch = _Watch(call, send)
    answer = await send(watch.first_call)
    if answer.stream is None or not answer.is_json_success:
        return answer
    return replace(answer, stream=watch.events(answer))


def _applies(call: Call) -> bool:
    request, target, profile = call.request, call.target, call.client.profile
    if not target or target.verb != "watch" or not profile or not affects(profile):
        return False
    # These forms are not those of the clients' own watch loops.
    is_special = "Upgrade" in request.headers or "as=" in request.headers.get("Accept", "")
    return not is_special and request.param("sendInitialEvents") is None


class _Position:
    """How far the client has got."""

    def __init__(self, version: str | None, wants_bookmarks: bool) -> None:
        self._wants_bookmarks = wants_bookmarks
        # Empty for as long as the events may be the initial ones, which describe the present state in no order.
        self.version = ""
        if version and version != "0":
            self.version = version
        self.newest_initial = 0
        self.initial_checksum = 0
        self.is_lost = False

    def follow(self, lines: bytes) -> bytes:
        """Learn from some events, and return those that the client is to get."""
        events = split_lines(lines)
        try:
            if self.version and are_all_changes(events):
                self._pass(events[-1])
                return lines
            return b"".join([line for line in events if self._pass(line)])
        except DecodeError, ValueError:
            self.is_lost = True
            return lines

    def _pass(self, line: bytes) -> bool:
        event = read_event(line)
        metadata = event.object.metadata
        if event.type == "ERROR" or not metadata.resource_version:
            self.is_lost = True
        elif event.type == "ADDED" and not self.version:
            self.newest_initial = max(self.newest_initial, int(metadata.resource_version))
            self.initial_checksum += hash((metadata.uid, metadata.resource_version))
        else:
            self.version = metadata.resource_version
        return event.type != "BOOKMARK" or self._wants_bookmarks


class _Watch:
    def __init__(self, call: Call, send: Send) -> None:
        request = call.request
        self._call = call
        self._send = send
        self._position = _Position(request.param("resourceVersion"), is_true(request.param("allowWatchBookmarks")))
        self._start: asyncio.Task[int] | None = None
        self._silence_before_cut = 0.0
        self._ends_at = time.monotonic() + watch_seconds(request)
        self.first_call = call.with_request(request.with_params({"allowWatchBookmarks": "true"}))

    async def events(self, answer: Response | None) -> AsyncIterator[bytes]:
        if not self._position.version:
            self._start = asyncio.create_task(self._present_version())
        try:
            while answer and answer.stream:
                began = heard = time.monotonic()
                lines, cut = WatchFilter(self._position.follow), None
                self._silence_before_cut = 0
                try:
                    async for chunk in answer.stream:
                        if events := lines.feed(chunk):
                            yield events
                        # A quiet watch would hold these for as long as it waits.
                        del chunk, events
                        heard = time.monotonic()
                    if rest := lines.finish():
                        self._position.is_lost = True
                        yield rest
                except ConnectionError as error:
                    cut, self._silence_before_cut = error, time.monotonic() - heard
                answer = await self._resume(time.monotonic() - began, was_cut=cut is not None)
                if answer and answer.code == 410:
                    yield error_event(answer)
                elif cut and not answer:
                    raise cut
        finally:
            if self._start:
                self._start.cancel()

    async def _resume(self, lasted: float, was_cut: bool) -> Response | None:
        """Return the watch that goes on where this one stopped, or the server's 410, or None."""
        if self._position.is_lost:
            return None
        if not was_cut and (lasted < _SHORTEST_SECONDS or self._ends_at - time.monotonic() < _SHORTEST_SECONDS):
            return None
        pause = 0.0
        if lasted < _SHORTEST_SECONDS:
            pause = 0.25
        gives_up_at = min(time.monotonic() + PATIENCE_SECONDS, self._ends_at + _SHORTEST_SECONDS)
        while time.monotonic() + pause < gives_up_at:
            await asyncio.sleep(pause)
            pause = min(_LONGEST_PAUSE, 2 * pause or 0.1)
            try:
                async with asyncio.timeout(gives_up_at - time.monotonic()):
                    answer = await self._watch_again()
            except Refusal, TimeoutError:
                continue
            if answer and answer.is_json_success:
                cause = "the connection was cut" if was_cut else "the server ended it"
                self._call.note(Note(NAME, f"a watch was resumed after {cause}"))
                return answer
            if answer and answer.code == 410 and dig(answer.json(), "kind") == "Status":
                return answer
            return None
        return None

    async def _watch_again(self) -> Response | None:
        """Raise a Refusal where another try may succeed."""
        position = self._position
        position.version = position.version or await self._version_of_initial_state()
        if not position.version:
            return None
        changes = {"resourceVersion": position.version}
        seconds = self._ends_at - time.monotonic()
        if self._silence_before_cut > _BOOKMARK_LEAD_SECONDS:
            # A balancer may cut every connection before its first bookmark, and the version would grow too old.
            seconds = min(seconds, max(self._silence_before_cut - 1, _BOOKMARK_LEAD_SECONDS + 1))
        if seconds != math.inf:
            changes["timeoutSeconds"] = str(max(1, round(seconds)))
        return _unless_busy(await self._send(self._call.with_request(self.first_call.request.with_params(changes))))

    async def _present_version(self) -> int:
        """Return the version that the collection had when the watch began, or 0."""
        selectors = self._selectors()
        # A selector can make the server read everything. One for a name does not, and the caller's role may need it.
        if "metadata.name=" not in selectors.get("fieldSelector", ""):
            selectors = {}
        try:
            return int(dig((await self._list(selectors | {"limit": "1"})).json(), "metadata", "resourceVersion"))
        except Refusal, TypeError, ValueError:
            return 0

    async def _version_of_initial_state(self) -> str:
        """Nothing marks the end of the initial events. So a version is right only if it has just the objects seen."""
        assert self._start
        newest = self._position.newest_initial
        for version in dict.fromkeys([max(await asyncio.shield(self._start), newest), newest]):
            if version and await self._checksum_at(version) == self._position.initial_checksum:
                return str(version)
        return ""

    async def _checksum_at(self, version: int) -> int | None:
        # With a limit, a list is of exactly that version.
        checksum, place = 0, {"resourceVersion": str(version)}
        while True:
            answer = _unless_busy(await self._list(self._selectors() | place | {"limit": str(_PAGE_SIZE)}))
            page = answer.json()
            if not answer.ok or not isinstance(page, dict):
                return None
            for item in page.get("items") or ():
                checksum += hash((dig(item, "metadata", "uid"), dig(item, "metadata", "resourceVersion")))
            if not (token := dig(page, "metadata", "continue")):
                return checksum
            place = {"continue": token}

    def _selectors(self) -> dict[str, str]:
        request, target = self._call.request, self._call.target
        selectors = {name: value for name in ("labelSelector", "fieldSelector") if (value := request.param(name))}
        if target and target.name:
            selectors["fieldSelector"] = f"metadata.name={target.name}"
        return selectors

    async def _list(self, parameters: dict[str, str]) -> Response:
        assert self._call.target
        path = replace(self._call.target, watch_path=False, name="").path
        request = Request(method="GET", path=path, query=urlencode(parameters), headers=self._call.request.headers)
        return await self._call.upstream.send(request.with_header("Accept", _ONLY_METADATA))


def _unless_busy(answer: Response) -> Response:
    if answer.is_transient_error:
        raise Refusal(NAME, f"the server answered {answer.code}", answer.code)
    return answer


RECORD = Repair(
    name=NAME,
    summary="watch resumed where it had stopped",
    lasting_fix="Pass allow_watch_bookmarks=True, and watch again from the last version seen when the watch ends.",
    step=repair,
    stage=Stage.SERVER,
    rank=90,
    affects=affects,
    needs_profile=True,
    look_for="Look for a watch loop that does not catch a broken connection, or that cannot take an event twice.",
)
