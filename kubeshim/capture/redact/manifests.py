"""A manifest inside a string, as in an annotation. It is hidden whole if it may hold variables or a Secret.

Quotes may be escaped any number of times. As in `credentials`, every pattern takes linear time.
"""

import re

_SIGNS = (
    # The key `env`, unless its value is one word, as in the label `env: prod`.
    r"""[eE]nv[\\"']*+\s*+:(?![ \\"']*+\w[\w.-]*+[ \\"']*+([,}\r\n]|$))""",
    # A JSON patch: a path to `env`, or any value.
    r"(?<!/bin)/env\b",
    r'"value\\*+":',
    # A Secret or a ConfigMap.
    r"""kind[\\"']*+\s*+:[\s\\"']*+(Secret|ConfigMap)""",
    "stringData",
    # In base64: the word apiVersion, and the starts of gzip and zip data.
    "YXBpVmVyc2lvbj",
    "H4sI",
    "UEsDB",
)
_ANY_SIGN = re.compile("|".join(_SIGNS))


def holds_manifest(text: str) -> bool:
    return bool(_ANY_SIGN.search(text))
