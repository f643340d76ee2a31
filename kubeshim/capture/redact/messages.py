"""Error messages and warnings.

The server quotes what it rejects, in Go's notations, in diffs and in fragments, and a failed patch quotes the stored
object, which kubeshim never saw. Searching for known values is therefore not enough: a message is cut where a
quotation may begin, and of the rest only stock phrases are kept.
"""

import re
from base64 import b64decode, b64encode
from contextlib import suppress

from kubeshim.api.documents import encode
from kubeshim.capture.redact import REDACTED
from kubeshim.capture.redact.credentials import credential_start

MOST_CHARACTERS = 4096

# Shorter values are sought only in quotes. They would match by chance, and give themselves away by the holes.
_SHORTEST_SOUGHT = 4
_MOST_SOUGHT = 3000
# Every value is sought in every message. Past this much work in one exchange, a message is hidden whole.
_MOST_COMPARISONS = 100_000_000
_COMPARISONS_PER_SEARCH = 200
_MOST_READ = 16 << 10
_MOST_PHRASES = 6
# Stands for each value until all have been taken out, since a value may be a part of the word "redacted".
_GAP = "\0"

_NAMED = r'[\w.-]+ "[\w.:-]*"'
# Whole messages that quote nothing but names.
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
# What is kept of a message in which any word may be a secret.
_HARMLESS_START = re.compile(
    rf"{_NAMED} is (forbidden|invalid)(: \[?[a-zA-Z.]+(\[[\w.-]+\])?(?=: [A-Z]))?"
    r'|\w+ in version "\w+" cannot be handled as a \w+|admission webhook "[\w.-]+" denied the request'
)
# What looks like the start of a quotation and is none: names, labels, and the paths and names of variables.
_PASSED_OVER = (
    rf"^{_NAMED} is (?:invalid|forbidden)"
    r"|(?i:labels|selector): Invalid value: [\w.\[\]]*\{(?:[^{}]|\{[^{}]*\})*\}"
    r"|\benv\[\d+\](?:\.(?:name|valueFrom)[\w.]*(?=: )|[\w.]*: Required value|: hides previous definition)"
    r'|\benv\[name="[\w.-]*"\]|\n- (?=\.\w)|\nconflicts with |(?<=[\])])\{\d+(?:,\d*)?\}|unmarshal number into'
)
# Where a quotation may begin: an object, a diff, Go's maps and bytes, a parser's error, or a field that holds secrets.
_QUOTATION = re.compile(
    rf"(?P<passed_over>{_PASSED_OVER})"
    r"|\{|\n|\\n|\.\.\.\||map\[|\[\]byte|\[\d+ \d+|\byaml: |(?<=cannot )unmarshal (?:number |\\*\")"
    r"|(?<!\w[_-])(?i:env(?:vars?|ironment)?|\b(?:stringData|args|command))(?![\w-])"
)
# A policy's verdict is free text, written with the stored object at hand.
_VERDICT = re.compile("denied (the )?request|' with binding")
# The server's fixed wordings, which are kept from the part that is cut off.
_STOCK_PHRASES = re.compile(
    r"(?<=[ .])env\[\d+\](\.[a-zA-Z]+)*(?=: [A-Z])|(Invalid|Required|Unsupported|Duplicate) value|field is immutable"
    r"|illegal base64 data at input byte \d+|strict decoding error|may not be specified when `value` is not empty"
    r"|unmarshal (number|string|bool|object|array)\b|into Go (struct field [\w.]+|value) of type [\w.\[\]]+"
    r"|must have at most \d+ bytes|test failed|does not contain declared merge key: \w+"
)


class MessageRedactor:
    """Redacts the messages of one exchange.

    Where it is `strict`, any word of the server's may be a secret. Where the request `creates`, nothing is stored yet.
    """

    def __init__(self, strict: bool, creates: bool = False) -> None:
        self.strict = strict
        self._creates = creates
        self._spellings: set[str] = set()
        self._comparisons = 0

    def seek(self, value: str) -> None:
        """Take this value out of every later message."""
        if len(self._spellings) > _MOST_SOUGHT:
            self.strict = True
        elif len(value) < _SHORTEST_SOUGHT:
            self._spellings.add(f'"{value}"')
        elif value not in self._spellings:
            for spelling in _spellings(value):
                if len(spelling) >= _SHORTEST_SOUGHT:
                    # What is kept of a message could hold no more of it.
                    self._spellings.add(spelling[:MOST_CHARACTERS])

    def message(self, text: str, about: str = "") -> str:
        """Redact a message, which may be `about` a field."""
        if text.startswith("kubeshim: "):
            return self.own(text)
        return self._of_server(text, about)

    def own(self, text: str) -> str:
        """Redact kubeshim's own words, which quote no value, but may quote the server."""
        ours, marker, theirs = text.partition("(the server said: ")
        ours = self._without_values(ours, MOST_CHARACTERS)
        if not marker:
            return ours
        return f"{ours}{marker}{self._of_server(theirs.removesuffix(')'))})"

    def _of_server(self, text: str, about: str = "") -> str:
        if len(text) < MOST_CHARACTERS and _HARMLESS.fullmatch(text):
            return text
        if len(text) > 2 * _MOST_READ:
            # What is kept is at the start, and the stock phrases are there or at the end.
            text = f"{text[:_MOST_READ]}\n{text[-_MOST_READ:]}"
        if self.strict or _is_secret_field(about):
            kept = _harmless_start(text)
            cut = len(kept)
        else:
            cut = self._safe_length(text)
            kept = self._without_values(text, min(cut, MOST_CHARACTERS))
        if cut == len(text):
            return kept
        phrases = list(dict.fromkeys(found[0] for found in _STOCK_PHRASES.finditer(text, cut)))
        return " ".join(
            [kept.removesuffix(REDACTED).rstrip(" ."), REDACTED, ": ".join(phrases[:_MOST_PHRASES])]
        ).strip()

    def _safe_length(self, text: str) -> int:
        """Return how much of a message comes before a quotation, a credential or a policy's verdict."""
        length = _unquoted_length(text)
        # A verdict has no secret to quote if nothing is stored yet, and nothing in the request was hidden.
        if self._creates and not self._spellings:
            return length
        if verdict := _VERDICT.search(text, 0, length):
            return verdict.end()
        return length

    def _without_values(self, text: str, length: int) -> str:
        """Return the first `length` characters, without the hidden values that begin there."""
        if not text:
            return text
        self._comparisons += len(self._spellings) * (_COMPARISONS_PER_SEARCH + min(length, len(text)))
        if self._comparisons > _MOST_COMPARISONS:
            return REDACTED
        kept = text[:length]
        found = [spelling for spelling in self._spellings if text.find(spelling, 0, length + len(spelling) - 1) >= 0]
        # A value that the cut goes through would leave its beginning behind.
        for spelling in found:
            start = text.find(spelling, max(length - len(spelling) + 1, 0), length + len(spelling) - 1)
            if 0 <= start < len(kept):
                kept = kept[:start] + _GAP
        for spelling in sorted(found, key=len, reverse=True):
            kept = kept.replace(spelling, _GAP)
        return kept.replace(_GAP, REDACTED)


def _harmless_start(text: str) -> str:
    if start := _HARMLESS_START.match(text, 0, MOST_CHARACTERS):
        return start[0]
    return ""


def _is_secret_field(path: str) -> bool:
    """Whether a message that began with this field's path would be cut there, as for spec.containers[0].env."""
    beginning = f"{path[-MOST_CHARACTERS:]}: "
    return _unquoted_length(beginning) < len(beginning)


def _unquoted_length(text: str) -> int:
    """Return where the first quotation or credential may begin, or the text's length."""
    length = len(text)
    for found in _QUOTATION.finditer(text):
        if not found["passed_over"]:
            length = found.start()
            break
    credential = credential_start(text)
    if credential is None:
        return length
    return min(length, credential)


def _spellings(value: str) -> set[str]:
    """Return the value as it is, as JSON escapes it, in base64, and decoded from base64."""
    spellings = {value, encode(value)[1:-1].decode(), b64encode(value.encode()).decode().rstrip("=")}
    # Most values are not base64, and a decoding that fails is slow.
    if len(value) % 4 == 0 or value.endswith("="):
        with suppress(ValueError):
            spellings.add(b64decode(value, validate=True).decode())
    return spellings
