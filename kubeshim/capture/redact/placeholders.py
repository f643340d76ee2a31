"""What stands in the place of a hidden value, such as `[redacted 3f9a01c2]`.

The digits are a keyed hash, so a diff shows whether the value changed. The key is random and never stored, so a reader
cannot test a guess. The hash also covers where the value stands and who asked for it. Otherwise a value that the reader
knows, or has planted, would give away every equal one.
"""

import secrets
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from kubeshim.api.documents import Json, dig, encode
from kubeshim.api.http import Request
from kubeshim.api.paths import Target

_KEY = secrets.token_bytes(32)
_LONGEST_NAME = 253


class Location(Struct, frozen=True):
    """The object that holds a value, as far as it is known."""

    # A hash of the caller's Authorization header.
    caller: bytes = b""
    resource: str = ""
    namespace: str = ""
    name: str = ""

    def within(self, metadata: Json) -> Location:
        """The outermost object with a name counts, so an object cannot pose as another by embedding it."""
        name = dig(metadata, "name")
        if self.name or not isinstance(name, str):
            return self
        namespace = self.namespace or str(dig(metadata, "namespace") or "")
        return replace(self, namespace=namespace[:_LONGEST_NAME], name=name[:_LONGEST_NAME])


def location_of(request: Request, target: Target | None) -> Location:
    caller = blake2b(request.headers.get("Authorization", "").encode(errors="replace"), digest_size=16).digest()
    if target is None:
        return Location(caller)
    # A URL's bytes that are not UTF-8 arrive as surrogates, which JSON cannot hold.
    names = (target.plural, target.namespace, target.name)
    return Location(caller, *(name[:_LONGEST_NAME].encode(errors="replace").decode() for name in names))


def placeholder(value: str | float | bool, location: Location, key: str, with_size: bool) -> str:
    digest = blake2b(encode([location, key, value]), key=_KEY, digest_size=4).hexdigest()
    if isinstance(value, bool):
        return f"[redacted boolean {digest}]"
    if not isinstance(value, str):
        return f"[redacted number {digest}]"
    if with_size:
        return f"[redacted {len(value.encode())} bytes {digest}]"
    return f"[redacted {digest}]"
