"""A body, parsed, redacted and only then cut. One that cannot be parsed cannot be redacted, and is left out."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from kubeshim.api.documents import Json, Object, decode, encode
from kubeshim.api.http import Request
from kubeshim.api.limits import OverLimit, parse_limited
from kubeshim.capture.records import Body
from kubeshim.capture.redact.documents import DocumentRedactor
from kubeshim.view.lists import ListFilter

KEPT_BYTES = 32 << 10
# How much of a body is read in order to redact it. The server stores no larger object.
LIST_BYTES = 256 << 10
OBJECT_BYTES = 4 << 20
YAML_BYTES = 256 << 10

_CONTENTS = "contents that are not API objects"
_UNREADABLE = "could not be parsed, and so not redacted"
_COLLECTIONS = ("items", "rows")


class Redacted(NamedTuple):
    body: Body | None
    # What `body` was made from, before it was cut to size.
    document: Json = None
    # Whether `document` has everything that was sent, with all the items of a list.
    is_whole: bool = False


class BodyPrefix:
    """The beginning of an answer that may be of any length. As a Filter, it passes everything on."""

    def __init__(self, wanted: bool, is_list: bool) -> None:
        self.wanted = wanted
        self.size = 0
        self._is_list = is_list
        self._most = LIST_BYTES if is_list else OBJECT_BYTES
        self._start = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self.size += len(chunk)
        if self.wanted:
            self._start += chunk[: self._most - len(self._start)]
        return chunk

    def finish(self) -> bytes:
        return b""

    def redacted(self, redactor: DocumentRedactor) -> Redacted:
        if not self.size:
            return Redacted(None)
        if not self.wanted:
            return Redacted(Body(self.size, omitted=_CONTENTS))
        start = bytes(self._start)
        if self.size == len(start):
            return _redacted(self.size, lambda: parse_limited(start), redactor.document)
        if not self._is_list:
            return _too_large(self.size)
        body = _redacted(self.size, lambda: _beginning(start), redactor.document).body
        if body is None or body.omitted:
            return _too_large(self.size)
        return Redacted(replace(body, cut=True))


def request(sent: Request, redactor: DocumentRedactor, wanted: bool) -> Redacted:
    size = len(sent.body)
    if not size:
        # A body that no repair reads streams past.
        length = re.fullmatch("[1-9][0-9]{0,17}", sent.headers.get("Content-Length", ""))
        if not length:
            return Redacted(None)
        return Redacted(Body(int(length[0]), omitted=_CONTENTS))
    if not wanted:
        return Redacted(Body(size, omitted=_CONTENTS))
    if size > OBJECT_BYTES:
        return _too_large(size)

    def redact(document: Json) -> Json:
        # A script that passes the result of json.dumps has it encoded twice.
        if isinstance(document, str) and isinstance(inner := parse_limited(document), dict | list):
            return encode(redactor.document(inner)).decode()
        return redactor.document(document)

    return _redacted(size, lambda: _json_or_yaml(sent), redact)


def event(line: bytes, redactor: DocumentRedactor) -> Redacted:
    if len(line) > OBJECT_BYTES:
        return _too_large(len(line))

    def redact(fields: Object) -> Object:
        return {key: value if key == "type" else redactor.document(value) for key, value in fields.items()}

    return _redacted(len(line), lambda: parse_limited(line), redact)


def _redacted(size: int, read: Callable[[], Json], redact: Callable[[Json], Json]) -> Redacted:
    try:
        document = read()
        if document is None:
            return Redacted(Body(size, omitted=_UNREADABLE))
        shortened = size > KEPT_BYTES and _drop_later_items(document)
        document = redact(document)
        text = encode(document)
    except OverLimit:
        return _too_large(size)
    except RecursionError, UnicodeError:
        return Redacted(Body(size, omitted=_UNREADABLE))
    body = Body(size, json=Raw(text), cut=shortened)
    if len(text) > KEPT_BYTES:
        body = Body(size, text=text[:KEPT_BYTES].decode(errors="ignore"), cut=True)
    return Redacted(body, document, is_whole=not shortened)


def _too_large(size: int) -> Redacted:
    return Redacted(Body(size, cut=True, omitted="too large to redact"))


def _drop_later_items(document: Json) -> bool:
    """Shorten a list by whole items, so that it stays JSON and no time goes into what is not kept."""
    for key in _COLLECTIONS:
        if isinstance(document, dict) and isinstance(items := document.get(key), list):
            room = KEPT_BYTES * 3 // 4
            for index, item in enumerate(items):
                room -= len(encode(item))
                if index and room < 0:
                    del items[index:]
                    return True
    return False


def _beginning(start: bytes) -> Object | None:
    """Return a list's own fields and the items that are whole in its first bytes."""
    envelope: Object = {}
    items: list[Json] = []

    def take(array: bytes) -> bytes:
        items.extend(decode(array))
        return array

    key = "items"
    if b'"Table"' in start[:100] and b'"columnDefinitions"' in start:
        # The filter knows only lists, so a Table's rows pass for items.
        key = "rows"
        start = start.replace(b'"rows":', b'"items":', 1)
    ListFilter(envelope.update, take, batch_bytes=1).feed(start)
    if not envelope and not items:
        return None
    return envelope | {key: items}


def _json_or_yaml(sent: Request) -> Json:
    document = sent.json()
    if document is not None:
        return document
    if sent.media_type.endswith("yaml") and len(sent.body) > YAML_BYTES:
        raise OverLimit("the YAML is too large to redact")
    # Any text is a YAML scalar, and in one nothing could be redacted.
    document = sent.document()
    if not isinstance(document, dict):
        return None
    return document
