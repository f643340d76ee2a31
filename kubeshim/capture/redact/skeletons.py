"""A value that is known only by its path, in a JSON patch or a note, is redacted inside a skeleton document.

So the same rules judge it as in a whole object: "x" at /data/password is redacted as {"data": {"password": "x"}}.
"""

import re

from kubeshim.api.documents import FieldPath, Json
from kubeshim.capture.redact.credentials import is_credential_name


def skeleton(path: FieldPath, value: Json) -> Json:
    """Return the smallest document that has the value at the path, whatever the index."""
    for step in reversed(path):
        if isinstance(step, int) or step in ("-", "[]") or step.isdigit():
            value = [value]
        else:
            value = {step: value}
    return value


def value_in(document: Json, depth: int) -> Json:
    """Take the value out of a skeleton again. Redaction may have changed the keys, so this goes by depth."""
    for _ in range(depth):
        if isinstance(document, dict):
            document = list(document.values())
        document = document[0]
    return document


def path_of(pointer: str) -> FieldPath | None:
    """Read a JSON pointer, or the dotted path that people write by mistake.

    Return None where neither reading is safe: access.key names a credential only as one key, and auth.data holds
    more than references to one only as two.
    """
    # The keys of these maps may have dots.
    has_free_key = re.fullmatch("/(data|metadata/(annotations|labels))/[^/]+", pointer)
    steps = []
    for escaped in pointer.split("/"):
        step = escaped.replace("~1", "/")
        parts = re.split(r"[.\[\]]", step)
        if has_free_key or len(parts) == 1:
            steps.append(step)
        elif is_credential_name(step):
            return None
        else:
            steps += parts
    return tuple(filter(None, steps))
