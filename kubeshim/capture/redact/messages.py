"""Error messages and warnings.

The server quotes what it rejects, in Go's notations, in diffs and in fragments, and a failed patch quotes the stored
object, which kubeshim never saw. Searching for known values is therefore not enough: a message is cut where a
quotation may begin, and of the rest only stock phrases are kept.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress

from kubeshim.capture.redact import REDACTED
from kubeshim.kube.documents import encode

MOST_CHARACTERS = 4096

# Shorter values are sought only in quotes. They would match by chance, and give themselves away by the holes.
_SHORTEST_SOUGHT = 4
_MOST_SOUGHT = 3000

_NAMED = r'[\w.-]+ "[\w.:-]*"'
_HARMLESS = re.compile(
    rf"{_NAMED} (not found|already exists)"
    rf"|(?:{_NAMED}|[\w.-]+) is forbidden: User \"[^\"]*\" cannot \w+ resource \"[\w/]+\" in API group \"[\w.-]*\""
    r' (in the namespace "[\w-]+"|at the cluster scope)'
    rf"|Operation cannot be fulfilled on {_NAMED}: the object has been modified; [a-z ]+ and try again"
    r"|the server (could not find the requested resource|rejected our request due to an error in our request"
    r"|does not allow this method on the requested resource)"
    r"|the body of the request was in an unknown format - accepted media types include: (application/[\w.+-]+(, )?)+"
    r"|container [\w-]+ is not valid for pod [\w.-]+|pod [\w.-]+ does not have a host assigned"
    r"|too old resource version: \d+ \(\d+\)|Unauthorized|Upgrade request required"
)
_HARMLESS_START = re.compile(
    rf"{_NAMED} is (forbidden|invalid)(: \[?[a-zA-Z.]+(\[[\w.-]+\])?(?=: [A-Z]))?"
    r'|\w+ in version "\w+" cannot be handled as a \w+|admission webhook "[\w.-]+" denied the request|'
)
_QUOTATION = re.compile(
    r"\{|\n|\\n|\.\.\.\||map\[|\[\]byte|\[\d+ \d+|\byaml: |\bcannot unmarshal (number |\\*\")"
    r"|(?i:env(vars?|ironment)?\b|\b(stringData|args|command)\b)"
    # A policy's verdict is free text, written with the stored object at hand.
    r"|(?<=denied the request)|(?<=denied request)|(?<=' with binding)"
)
_STOCK_PHRASES = re.compile(
    r"(?<=[ .])env\[\d+\](\.[a-zA-Z]+)*(?=: [A-Z])|(Invalid|Required|Unsupported|Duplicate) value|field is immutable"
    r"|illegal base64 data at input byte \d+|strict decoding error|may not be specified when `value` is not empty"
    r"|cannot unmarshal (number|string|bool|object|array)\b|into Go (struct field [\w.]+|value) of type [\w.\[\]]+"
    r"|must have at most \d+ bytes|test failed"
)


class Cleaner:
    """Cleans the messages of one exchange. Where it is `strict`, any word of the server's may be a secret."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self._spellings: set[str] = set()

    def seek(self, value: str) -> None:
        """Take this value out of every later message."""
        if len(self._spellings) > _MOST_SOUGHT:
            self.strict = True
        elif len(value) < _SHORTEST_SOUGHT:
            self._spellings.add(f'"{value}"')
        elif value not in self._spellings:
            self._spellings.update(spelling for spelling in _spellings(value) if len(spelling) >= _SHORTEST_SOUGHT)

    def message(self, text: str, about: str = "") -> str:
        """Clean a message, which may be `about` a field."""
        return self.own(text) if text.startswith("kubeshim: ") else self._foreign(text, about)

    def own(self, text: str) -> str:
        """Clean kubeshim's own words, which quote no value, but may quote the server."""
        ours, marker, theirs = text.partition("(the server said: ")
        ours = self._without_values(ours)[:MOST_CHARACTERS]
        return f"{ours}{marker}{self._foreign(theirs.removesuffix(')'))})" if marker else ours

    def _foreign(self, text: str, about: str = "") -> str:
        if len(text) < MOST_CHARACTERS and _HARMLESS.fullmatch(text):
            return text
        text = self._without_values(text)
        cut = quotation.start() if (quotation := _QUOTATION.search(text)) else len(text)
        if (self.strict or _QUOTATION.search(about)) and (start := _HARMLESS_START.match(text)):
            cut = start.end()
        if cut == len(text):
            return text[:MOST_CHARACTERS]
        phrases = list(dict.fromkeys(found[0] for found in _STOCK_PHRASES.finditer(text, cut)))
        kept = text[: min(cut, MOST_CHARACTERS)].rstrip(" .")
        return " ".join([kept, REDACTED, ": ".join(phrases[:6])]).strip()

    def _without_values(self, text: str) -> str:
        for spelling in sorted(filter(text.__contains__, self._spellings), key=len, reverse=True):
            text = text.replace(spelling, REDACTED)
        return text


def _spellings(value: str) -> Iterator[str]:
    yield value
    yield encode(value)[1:-1].decode()
    yield b64encode(value.encode()).decode().rstrip("=")
    with suppress(ValueError):
        yield b64decode(value, validate=True).decode()
