"""Error messages and warnings.

The server quotes what it rejects, in Go's notations, in diffs and in fragments, and a failed patch quotes the stored
object, which kubeshim never saw. Searching for known values is therefore not enough: a message is cut where a
quotation may begin, and of the rest only stock phrases are kept.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress

from kubeshim.api.documents import encode
from kubeshim.capture.redact import REDACTED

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
    rf"|{_NAMED} is invalid: \[?([\w.]+(\[[\w.-]+\])?: Required value(, )?)+\]?"
    rf"|{_NAMED} is invalid: metadata\.name: Invalid value: \"[\w.-]*\": a (lowercase RFC |DNS-)1123 [^\"{{]*"
    r"|a container name must be specified for pod [\w.-]+, choose one of: \[[\w -]+\]"
    r"|container [\w-]+ is not valid for pod [\w.-]+|pod [\w.-]+ does not have a host assigned"
    r"|too old resource version: \d+ \(\d+\)|Unauthorized|Upgrade request required"
)
_HARMLESS_START = re.compile(
    rf"{_NAMED} is (forbidden|invalid)(: \[?[a-zA-Z.]+(\[[\w.-]+\])?(?=: [A-Z]))?"
    r'|\w+ in version "\w+" cannot be handled as a \w+|admission webhook "[\w.-]+" denied the request|'
)
# What looks like the start of a quotation and is none: names, labels, and the paths and names of variables.
_PASSED_OVER = (
    rf"^{_NAMED} is (?:invalid|forbidden)"
    r"|(?i:labels|selector): Invalid value: [\w.\[\]]*\{(?:[^{}]|\{[^{}]*\})*\}"
    r"|\benv\[\d+\](?:\.(?:name|valueFrom)[\w.]*(?=: )|[\w.]*: Required value|: hides previous definition)"
    r'|\benv\[name="[\w.-]*"\]|\n- (?=\.\w)|\nconflicts with |(?<=[\])])\{\d+(?:,\d*)?\}|unmarshal number into'
)
_QUOTATION = re.compile(
    rf"(?P<passed_over>{_PASSED_OVER})"
    r"|\{|\n|\\n|\.\.\.\||map\[|\[\]byte|\[\d+ \d+|\byaml: |(?<=cannot )unmarshal (?:number |\\*\")"
    r"|(?<!\w[_-])(?i:env(?:vars?|ironment)?|\b(?:stringData|args|command))(?![\w-])"
)
# A policy's verdict is free text, written with the stored object at hand.
_VERDICT = re.compile("denied (the )?request|' with binding")
_STOCK_PHRASES = re.compile(
    r"(?<=[ .])env\[\d+\](\.[a-zA-Z]+)*(?=: [A-Z])|(Invalid|Required|Unsupported|Duplicate) value|field is immutable"
    r"|illegal base64 data at input byte \d+|strict decoding error|may not be specified when `value` is not empty"
    r"|unmarshal (number|string|bool|object|array)\b|into Go (struct field [\w.]+|value) of type [\w.\[\]]+"
    r"|must have at most \d+ bytes|test failed|does not contain declared merge key: \w+"
)


class Cleaner:
    """Cleans the messages of one exchange.

    Where it is `strict`, any word of the server's may be a secret. Where the request `creates`, nothing is stored yet.
    """

    def __init__(self, strict: bool, creates: bool = False) -> None:
        self.strict = strict
        self._creates = creates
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
        cut = _unquoted_length(text)
        if (self._spellings or not self._creates) and (verdict := _VERDICT.search(text, 0, cut)):
            cut = verdict.end()
        if (self.strict or _unquoted_length(f"{about}: ") < len(about)) and (start := _HARMLESS_START.match(text)):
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


def _unquoted_length(text: str) -> int:
    return next((found.start() for found in _QUOTATION.finditer(text) if not found["passed_over"]), len(text))


def _spellings(value: str) -> Iterator[str]:
    yield value
    yield encode(value)[1:-1].decode()
    yield b64encode(value.encode()).decode().rstrip("=")
    with suppress(ValueError):
        yield b64decode(value, validate=True).decode()
