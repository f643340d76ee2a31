"""ETags for documents that kubeshim extends.

An extended document follows from the server's and from a variant, which names what was added. Its tag is the server's
with the variant at the end. So the server still decides whether a cached copy is fresh, and no copy is ever taken for
one that was fetched directly.
"""

from hashlib import sha256

from msgspec.structs import replace

from kubeshim import __version__
from kubeshim.api.http import Response
from kubeshim.call import Call, Send

_CONDITIONS = ("If-None-Match", "If-Modified-Since", "If-Range", "Range")


def digest(*parts: object) -> str:
    return sha256(repr((__version__, parts)).encode()).hexdigest()[:16]


async def original(call: Call, send: Send, variant: object = None) -> Response:
    """Fetch all of the server's document. The answer is a 304 only if the client holds this variant of it."""
    ending = f'-kubeshim-{digest(variant)}"'
    headers = call.request.headers.copy()
    held = headers.get("If-None-Match", "")
    for name in _CONDITIONS:
        headers.popall(name, None)
    if held.endswith(ending):
        headers["If-None-Match"] = held.removesuffix(ending) + '"'

    answer = await send(call.with_request(replace(call.request, headers=headers)).buffered())
    headers = answer.headers.copy()
    for name in ("Last-Modified", "Accept-Ranges"):
        headers.popall(name, None)
    if tag := headers.get("ETag"):
        headers["ETag"] = tag.removesuffix('"') + ending
    return replace(answer, headers=headers)
