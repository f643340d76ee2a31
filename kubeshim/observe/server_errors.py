"""An error of the server's in one line, without the values that its message may quote from the request."""

import re

from kubeshim.api.documents import Json, dig
from kubeshim.api.http import Response
from kubeshim.api.status import REASONS

# These messages name users, verbs and objects. Others can quote the body, and so a secret.
_ABOUT_NAMES = (401, 403, 404, 405, 409, 410, 415, 429)
# Where a quotation starts, in the server's messages and in Go's own.
_QUOTATION = re.compile(r'["{|&]|\[\]|map\[')
_LONGEST = 300


def describe(answer: Response) -> str:
    status = answer.json()
    reason = dig(status, "reason") or REASONS.get(answer.code, "")
    line = f"{answer.code} {reason}".strip()
    if message := _message(answer.code, status):
        line += f": {message}"
    return "".join(filter(str.isprintable, " ".join(line.split())))[:_LONGEST]


def _message(code: int, status: Json) -> str:
    message = str(dig(status, "message") or "")
    if code in _ABOUT_NAMES:
        return message
    causes = dig(status, "details", "causes")
    if code == 422 and isinstance(causes, list):
        # A cause reads `Invalid value: "the value": why`.
        faults = [f"{dig(cause, 'field')}: {str(dig(cause, 'message')).partition(':')[0]}" for cause in causes]
        kind, name = dig(status, "details", "kind"), dig(status, "details", "name") or ""
        return f'{kind} "{name}" is invalid: {", ".join(faults)}'
    # The server's own opening for a body that it cannot decode quotes only the version.
    message = message.rpartition("cannot be handled as a ")[2]
    if quotation := _QUOTATION.search(message):
        return f"{message[: quotation.start()]}..."
    return message
