"""References to a removed API version. The server stores them, and then no controller can follow them.

An owner is translated only where a write adds or changes it. One that is already stored may be long gone, and the
garbage collector would then delete the object because of a write that had nothing to do with it.
"""

import re
from collections.abc import Callable

from kubeshim.api.documents import Object, spell
from kubeshim.api.http import PROTOBUF, Request, Response
from kubeshim.api.limits import OverLimit
from kubeshim.api.wildcards import EACH
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.table import REMOVED
from kubeshim.repairs.removed_versions.translate import successor_of
from kubeshim.view.patterns import find, written

NAME = "old-references"

_OWNERS = ("metadata", "ownerReferences", EACH)
# The first is a HorizontalPodAutoscaler's. Custom resources that scale or roll out a workload use all three.
_TARGETS = [("spec", name) for name in ("scaleTargetRef", "targetRef", "workloadRef")]
_METRIC_SOURCES = [("spec", "metrics", EACH, "object", name) for name in ("describedObject", "target")]
_REFERENCES = (_OWNERS, *_TARGETS, *_METRIC_SOURCES)

# Most bodies match only one of these or neither, and are not parsed.
_FIELD_NAME = re.compile(rb"Ref|metrics")
_PRE_RELEASE = re.compile(rb"/v\d(?:alpha|beta)\d")


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if not target or target.verb not in ("create", "update", "patch") or target.subresource:
        return await send(call)
    versions = _versions_referred_to(call.request)
    if not versions:
        return await send(call)
    successors = {}
    for row in REMOVED:
        if row.api_version in versions and (successor := await successor_of(call, row)):
            successors[row.api_version, row.kind] = successor
    if successors:
        call = call.with_lens(References(successors, call.note))
    return await send(call)


def _versions_referred_to(request: Request) -> set[str]:
    if not _PRE_RELEASE.search(request.body):
        return set()
    if request.media_type != PROTOBUF and not _FIELD_NAME.search(request.body):
        return set()
    try:
        body = request.document()
    except OverLimit:
        return set()
    write = Write("merge", body)
    if isinstance(body, list):
        write = Write("json", body)
    return {str(version) for pattern in _REFERENCES for version in written(write, (*pattern, "apiVersion"))}


class References(Lens):
    repair = NAME
    rules = frozenset()
    restore_detail = "a reference to a removed API version was sent as one to its successor"

    def __init__(self, successors: dict[tuple[str, str], str], note: Callable[[Note], None]) -> None:
        self._successors = successors
        self._note = note

    def need(self, write: Write) -> Need:
        """A patch may give a version without its kind, and only the live object tells which owners are new."""
        return Need.WANTED

    def forget(self, view: Object, write: Write) -> None:
        for path, owner in find(view, _OWNERS):
            if successor := self._successor(owner):
                detail = f"{spell(path)} is stored in a removed version, so the garbage collector cannot follow it"
                fix = f"If the owner still exists, patch that apiVersion to {successor}."
                self._note(Note(NAME, detail, "reported", path, fix=fix))
        if write.form == "json":
            return
        # To mend a stored target does no harm, so a write that repeats it counts as one that sets it.
        for pattern in _TARGETS:
            for _, target in find(view, pattern):
                if self._successor(target):
                    del target["apiVersion"]

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        for pattern in _REFERENCES:
            for _, reference in find(body, pattern):
                if successor := self._successor(reference):
                    reference["apiVersion"] = successor

    def _successor(self, reference: object) -> str | None:
        if not isinstance(reference, dict):
            return None
        return self._successors.get((str(reference.get("apiVersion")), str(reference.get("kind"))))


RECORD = Repair(
    name=NAME,
    summary="reference to a removed API version translated",
    lasting_fix="Name the successor API version in ownerReferences and scaleTargetRef.",
    step=repair,
    stage=Stage.LENS,
    rank=15,
    only_for_writes=True,
)
