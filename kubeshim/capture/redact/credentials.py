"""Credentials, recognised by their name or by their form.

Anyone who may write to the cluster chooses this text, so every pattern takes linear time: a repetition is possessive,
and cannot run over the place where the next attempt would begin.
"""

import re
from functools import lru_cache

# No key of a label, an annotation or a ConfigMap is longer. A longer name counts as a credential's, unread.
LONGEST_NAME = 320
# A run of base64 as long as this may be a key.
SHORTEST_BASE64 = 40

_DOMAIN_PREFIX = re.compile(r"^[\w-]++\.[\w.-]++/")
_WORD = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])")
# These are sought with the separators taken out: api-key, API_KEY and apiKey are one name.
_CREDENTIAL_PARTS = re.compile(
    "pass(word|wd|phrase|code)|secret|token|credential|authorization|htpasswd|dockerc(onfig|fg)|kubeconfig|keystore"
    "|(api|private|access|account|client|signing|encryption|license|master|shared|ssh|tls)key|conn(ection)?str"
    "|(?<!by)(?<!com)pass$|pwd$"
)
# These are too short to be sought inside other words.
_CREDENTIAL_WORDS = frozenset(
    {"pass", "pw", "pwd", "psk", "auth", "cred", "creds", "dsn", "jwt", "bearer", "cookie", "salt", "sig", "hmac"}
)
# A name that ends so says where a credential is kept or what kind it is: secretName, tokenExpirationSeconds.
_REFERENCE_WORDS = frozenset(
    {"name", "names", "namespace", "ref", "refs", "reference", "path", "file", "seconds", "type", "mode", "policy"}
)
# Any other `SOMETHING key` is a credential.
_HARMLESS_KEYS = frozenset({"topology", "label", "map", "merge", "retain", "public", "ref", "attribute"})

_CREDENTIAL_FORMS = re.compile(
    # A URL with a password, or with a token for its user name. An image's digest is neither.
    r":\\?/\\?/(?:(?!git@)[^\s/:@]++|[^\s/:@]*+:(?:(?!:\\?/)[^\s@])*+)@(?!sha256:)"
    r"|PRIVATE KEY|PuTTY-User-Key|AGE-SECRET-KEY|(?:Bearer|Basic) (?![a-z]+\b)[\w+/.=-]{8}"
    # A JWT, or the token of a well-known service.
    r"|eyJ[\w+/-]{12}|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|sk_live_|hvs\.)[\w-]{16}"
)
# user:password@tcp(host), as Go's database drivers spell it.
_GO_DATA_SOURCE = re.compile(r"(?<!\S)[^\s@]*+@tcp\(")
_BASE64 = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{SHORTEST_BASE64},}}+")
# NAME: value, NAME=value, "NAME": value, <NAME>value, --NAME value, and a line that begins NAME value.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?:([\w.-]++)[\\"'\] \t]*+[:=>]|(-[\w.-]++)(?=[\\"', \t])"""
    r"|^[ \t]*+([\w.-]++)(?=[ \t]++\S++\r?$))",
    re.MULTILINE,
)


def is_credential_name(name: str) -> bool:
    return len(name) > LONGEST_NAME or _is_credential_name(name)


def is_reference_name(name: str) -> bool:
    words = _words(name[-LONGEST_NAME:])
    return bool(words) and words[-1] in _REFERENCE_WORDS


def credential_start(text: str) -> int | None:
    """Return where the first credential in a text may begin, or None if there is no sign of one."""
    starts = []
    if form := _CREDENTIAL_FORMS.search(text):
        starts.append(form.start())
    if "@tcp(" in text and (source := _GO_DATA_SOURCE.search(text)):
        starts.append(source.start())
    for run in _BASE64.finditer(text):
        # Digests and paths are in one case, and a long identifier has no digits. Anything else may encode a key.
        if not (run[0].islower() or run[0].isupper() or run[0].isalpha() or run[0].isdigit()):
            starts.append(run.start())
            break
    for assignment in _ASSIGNMENT.finditer(text):
        # Each form of assignment has one group, which holds the name.
        group = assignment.lastindex or 0
        if is_credential_name(assignment[group]):
            starts.append(assignment.end(group))
            break
    return min(starts, default=None)


@lru_cache(maxsize=4096)
def _is_credential_name(name: str) -> bool:
    words = _words(name)
    if not words or words[-1] in _REFERENCE_WORDS:
        return False
    if len(words) > 1 and words[-1] in ("key", "keys"):
        return words[-2] not in _HARMLESS_KEYS
    return bool(_CREDENTIAL_PARTS.search("".join(words))) or not _CREDENTIAL_WORDS.isdisjoint(words)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_DOMAIN_PREFIX.sub("", name))]
