"""The events of an apiserver's audit log. Only the fields below are ever decoded, so no body is."""

import re
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.json import Decoder

from kubeshim.capture.files import MAX_LINE_BYTES, UNREADABLE
from kubeshim.capture.report.inputs import Damage, InputFile
from kubeshim.errors import UserError

_API_VERSION = "audit.k8s.io/"
_BODY = re.compile(rb',"(?:request|response)Object":')


class _User(Struct, gc=False):
    username: str = ""


class Resource(Struct, frozen=True, rename="camel", gc=False):
    api_group: str = ""
    api_version: str = ""
    resource: str = ""
    subresource: str = ""


class _Annotations(Struct, gc=False):
    removed_release: str = field(default="", name="k8s.io/removed-release")


class AuditEvent(Struct, rename="camel", gc=False):
    """One stage of one request, or an EventList of them as a webhook receives it."""

    api_version: str = ""
    stage: str = ""
    verb: str = ""
    user: _User | None = None
    user_agent: str = ""
    object_ref: Resource | None = None
    request_uri: str = field(default="", name="requestURI")
    request_received_timestamp: str = ""
    annotations: _Annotations | None = None
    items: list[AuditEvent] | None = None


_decode = Decoder(AuditEvent).decode


def is_audit_log(file: InputFile) -> bool:
    """The first line may be the end of one that was cut, as `tail -c` leaves it."""
    return any(sign in file.first_line for sign in (_API_VERSION.encode(), b'"stageTimestamp"', b'"auditID"'))


def events_in(file: InputFile, damage: Damage) -> Iterator[AuditEvent]:
    has_events = False
    for number, line in enumerate(file, 1):
        if len(line) == MAX_LINE_BYTES and (body := _BODY.search(line)):
            # The caller and the resource come before the bodies.
            line = line[: body.start()] + b"}"
        try:
            event = _decode(line)
        except UNREADABLE:
            event = AuditEvent()
        if event.api_version.startswith(_API_VERSION):
            has_events = True
            if event.items is None:
                yield event
            else:
                yield from event.items
        elif line.strip():
            damage.skip_line(file, number)
    damage.end_file(file)
    if file.first_line and not has_events:
        raise UserError(f"{file.name} is not an audit log: no line of it is an audit.k8s.io event in JSON")
