"""How much of one document a repair will read.

Its size in bytes says little about its cost: 3 MiB can hold a million empty objects, and a repair that walks them
keeps a path for each. So values and their depth are counted first, without building any of them.
"""

import re
from itertools import accumulate

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from kubeshim.api.documents import MAX_REQUEST_BYTES, Json, dig, encode, parse
from kubeshim.errors import LIMIT, Refusal

MAX_VALUES = 100_000
MAX_DEPTH = 200
# The depths of all values, added up.
MAX_TOTAL_DEPTH = 2_000_000
# Of a JSON patch whose operations are each compared with every rule of a view.
MAX_OPERATIONS = 2000
MAX_POINTER_CHARACTERS = 100_000

_ALWAYS_ALLOWED_DEPTH = MAX_TOTAL_DEPTH // MAX_VALUES

_validate = Decoder(Raw).decode
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b'"[]{},'))
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_STRING = re.compile(rb'"[^"]*"')
_CHANGE_OF_DEPTH = {ord("["): 1, ord(","): 0, ord("]"): -1}


class OverLimit(Refusal):
    """A repair that can do without the document catches this, so that a call that works directly still works."""

    def __init__(self, cause: str, code: int = 413) -> None:
        super().__init__(LIMIT, cause, code)


def too_deep(what: str) -> OverLimit:
    return OverLimit(f"{what} is nested too deeply to be read for a repair", 400)


def too_many_values(what: str) -> OverLimit:
    return OverLimit(f"{what} has more than {MAX_VALUES:,} values, which is too many to be read for a repair")


def parse_limited(data: bytes | str, what: str = "the body") -> Json:
    """Like `parse`, for JSON that someone else wrote and that a repair will copy or walk."""
    try:
        _validate(data)
    except DecodeError, UnicodeError:
        return None
    except RecursionError:
        raise too_deep(what) from None
    if isinstance(data, str):
        data = data.encode()
    check_limits(data, what)
    return parse(data)


def check_limits(data: bytes, what: str) -> None:
    """Raise OverLimit for valid JSON that is past a limit."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    punctuation = unescaped.translate(_BRACES_AS_BRACKETS, _NOT_PUNCTUATION)
    # A value has at most four quotes, two of them for its key.
    if punctuation.count(b'"') > 4 * MAX_VALUES:
        raise too_many_values(what)
    structure = _STRING.sub(b"", punctuation.replace(b'""', b""))
    # Each value but the outermost follows a comma or an opening bracket. An empty list or object counts twice.
    values = structure.count(b",") + structure.count(b"[")
    if values > MAX_VALUES:
        raise too_many_values(what)
    if values <= MAX_DEPTH or _is_shallow(structure):
        return
    depths = list(accumulate(map(_CHANGE_OF_DEPTH.__getitem__, structure)))
    total_depth = sum(depth for depth, mark in zip(depths, structure, strict=True) if mark != ord("]"))
    if max(depths) > MAX_DEPTH or total_depth > MAX_TOTAL_DEPTH:
        raise too_deep(what)


def _is_shallow(structure: bytes) -> bool:
    """Nearly every document is, and this is far quicker than adding up its depths."""
    brackets = structure.replace(b",", b"")
    for _ in range(_ALWAYS_ALLOWED_DEPTH):
        # Each round takes away the innermost lists and objects.
        brackets = brackets.replace(b"[]", b"")
    return not brackets


def check_operations(patch: list[Json]) -> None:
    pointers = [str(dig(operation, key) or "") for operation in patch for key in ("path", "from")]
    if len(patch) > MAX_OPERATIONS or sum(map(len, pointers)) > MAX_POINTER_CHARACTERS:
        limits = f"{MAX_OPERATIONS:,} operations or {MAX_POINTER_CHARACTERS:,} characters of paths"
        raise OverLimit(f"the patch has more than {limits}, which is too many to be read for a repair; split it")
    if any(pointer.count("/") > MAX_DEPTH for pointer in pointers):
        raise too_deep("a path in the patch")


def check_repeated(value: Json, times: int, what: str) -> None:
    """Raise OverLimit if this many copies of a value would be past a limit."""
    text = encode(value)
    if len(text) * times > MAX_REQUEST_BYTES:
        raise OverLimit(f"{what} is over the server's limit of {MAX_REQUEST_BYTES >> 20} MiB")
    check_limits(b"[%s]" % b",".join([text] * times), what)
