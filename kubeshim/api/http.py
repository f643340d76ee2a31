"""Requests and responses as values. A repair makes a changed copy, so a failure never leaves half an edit."""

from collections.abc import AsyncIterable, Mapping
from functools import cached_property
from typing import Protocol, Self
from urllib.parse import quote, unquote_plus

from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDict

from kubeshim.api.documents import Json, Object, encode, ending_like, parse
from kubeshim.api.limits import OverLimit, parse_limited
lazy from kubeshim.api.protobuf.decode import as_json
lazy from kubeshim.api.yaml_bodies import load_body

JSON = "application/json"
YAML = "application/yaml"
PROTOBUF = "application/vnd.kubernetes.protobuf"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

# The two delete options that name a policy. The server refuses a body that has both.
DELETE_POLICIES = ("propagationPolicy", "orphanDependents")

Headers = CIMultiDict[str]


class Filter(Protocol):
    """Rewrites a body as it streams. It may hold bytes back, and raises where it cannot go on."""

    def feed(self, chunk: bytes) -> bytes: ...

    def finish(self) -> bytes: ...


class Compressed(Struct, frozen=True):
    """A body as it arrived. It is sent on in that form for as long as the message's body is still `plain`."""

    encoding: str
    data: bytes
    plain: bytes


class Message(Struct, frozen=True, kw_only=True):
    """The body is never compressed. The proxy sets Content-Length and its like when it sends the message."""

    headers: Headers
    body: bytes = b""
    # In place of `body`, one that is still arriving. It can be read once.
    stream: AsyncIterable[bytes] | None = None
    compressed: Compressed | None = None

    def __repr__(self) -> str:
        # Headers and bodies hold credentials.
        return f"<{type(self).__name__}>"

    @property
    def media_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    def json(self) -> Json:
        """Return a fresh copy of the body's document, or None if it is not JSON."""
        return parse(self.body)

    def with_body(self, body: bytes) -> Self:
        return replace(self, body=body)

    def with_json(self, document: Json) -> Self:
        return self.with_body(ending_like(self.body, encode(document)))

    def with_header(self, name: str, value: str) -> Self:
        headers = self.headers.copy()
        headers[name] = value
        return replace(self, headers=headers)


class Request(Message, frozen=True, kw_only=True, dict=True):
    """Path and query keep their percent-encoding. The path starts at the API's root, below any prefix in the URL."""

    method: str
    path: str
    query: str = ""

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD")

    @property
    def location(self) -> str:
        if self.query:
            return f"{self.path}?{self.query}"
        return self.path

    def json(self) -> Json:
        """Return a fresh copy of the body's document, or None if it is not JSON. This may raise OverLimit."""
        return parse_limited(self.body)

    def document(self) -> Json:
        """Do the same for JSON, YAML or protobuf."""
        if self.media_type != PROTOBUF:
            document = self.json()
            if document is not None or not self.media_type.endswith("yaml"):
                return document
        if isinstance(self._converted, OverLimit):
            raise OverLimit(str(self._converted), self._converted.code)
        return parse_limited(self._converted)

    @cached_property
    def _converted(self) -> bytes | OverLimit:
        """A protobuf or YAML body as JSON. Several repairs may ask, and reading those forms is slow."""
        try:
            if self.media_type == PROTOBUF:
                return as_json(self.body) or b""
            return encode(load_body(self.body))
        except OverLimit as error:
            # The original's traceback would keep all that was read.
            return OverLimit(str(error), error.code)

    def delete_options(self) -> Object | None:
        """Return the options in the body of a DELETE, or None if they cannot be read."""
        if self.body.strip() == b"null":
            return {}
        options = self.document()
        if isinstance(options, dict):
            return options
        return None

    def with_document(self, document: Json) -> Self:
        request = self.with_json(document)
        if self.media_type in (YAML, PROTOBUF):
            return request.with_header("Content-Type", JSON)
        return request

    def accepting_only_json(self) -> Self | None:
        """Drop the other media types from Accept. Return None if that leaves nothing."""
        choices = (self.headers.get("Accept") or JSON).split(",")
        kept = [choice for choice in choices if JSON in choice or "*/*" in choice]
        if kept == choices:
            return self
        if not kept:
            return None
        return self.with_header("Accept", ",".join(kept))

    def param(self, name: str) -> str | None:
        """Return the first value of a query parameter, which is the one that the server reads."""
        if not self.query:
            return None
        for pair in self.query.split("&"):
            key, _, value = pair.partition("=")
            if unquote_plus(key) == name:
                return unquote_plus(value)
        return None

    def with_params(self, changes: Mapping[str, str | None]) -> Self:
        """Set query parameters, or with None remove them. The others keep their bytes."""
        kept = [pair for pair in self.query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in changes]
        added = [f"{name}={quote(value, safe='')}" for name, value in changes.items() if value is not None]
        return replace(self, query="&".join(kept + added))


class Response(Message, frozen=True, kw_only=True):
    """While `streaming`, the body has yet to arrive, and will reach the client through `filters`, in order."""

    code: int
    filters: tuple[Filter, ...] = ()

    @property
    def streaming(self) -> bool:
        return self.stream is not None

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300

    @property
    def is_transient_error(self) -> bool:
        """Whether the server is busy or failing, so that another try may succeed."""
        return self.code == 429 or self.code >= 500

    @property
    def is_json_success(self) -> bool:
        return self.ok and self.media_type == JSON

    def through(self, stream_filter: Filter) -> Self:
        """Pass the body through a filter: later if it is streaming, else now."""
        if self.streaming:
            return replace(self, filters=(*self.filters, stream_filter))
        return replace(self, body=stream_filter.feed(self.body) + stream_filter.finish())

    def with_warning(self, text: str) -> Self:
        quoted = " ".join(text.split()).replace("\\", "\\\\").replace('"', '\\"')
        headers = self.headers.copy()
        headers.add("Warning", f'299 - "{quoted.encode("ascii", "replace").decode()}"')
        return replace(self, headers=headers)
