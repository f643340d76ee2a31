"""What a key of a JSON object says about its value, however the key is spelled."""

import re
from functools import lru_cache
from typing import Literal

from kubeshim.capture.redact import REDACTED
from kubeshim.capture.redact.credentials import LONGEST_NAME, SHORTEST_BASE64, credential_start, is_credential_name
from kubeshim.view.true_values import ANNOTATION

Rule = Literal["env", "hide", "credential", "message", "data", "items", "true-values", "keep", "ordinary"]

_RULES: dict[Rule, re.Pattern[str]] = {
    "env": re.compile(r"(?i)(.*(env|environment)_?(s|vars?|variables)?)"),
    "hide": re.compile(
        r"(?i)(string|binary)_?data|.*(commands?|cmd|args|arguments|/original|/applied)"
        r"|.*(last.?applied|last.?handled|change.?cause).*"
    ),
    "message": re.compile("message|note|error"),
    "data": re.compile("data"),
    "items": re.compile("items"),
    "true-values": re.compile(ANNOTATION),
    # It holds only field names, and is half of a typical object.
    "keep": re.compile("fieldsV1"),
}


@lru_cache(maxsize=4096)
def is_ordinary(key: str) -> bool:
    """Most keys have no rule and nothing to hide, and this saves looking again."""
    return key != "value" and rule_for(key) == "ordinary" and shown_key(key) == key


def rule_for(key: str) -> Rule:
    if len(key) > LONGEST_NAME:
        return "hide"
    return _rule_of_name(key)


@lru_cache(maxsize=4096)
def _rule_of_name(name: str) -> Rule:
    for rule, names in _RULES.items():
        if names.fullmatch(name):
            return rule
    if is_credential_name(name):
        return "credential"
    return "ordinary"


def shown_key(key: str) -> str:
    """A key can hold a credential too: a URL, or `password=hunter2` typed where YAML wants a map."""
    # Such a key is too short even for a run of base64 to count.
    if key.isalnum() and len(key) < SHORTEST_BASE64:
        return key
    start = credential_start(key[:LONGEST_NAME])
    if start is None and len(key) <= LONGEST_NAME:
        return key
    return key[: start or 0] + REDACTED
