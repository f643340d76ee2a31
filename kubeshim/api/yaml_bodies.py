"""YAML that a caller sends or the cluster stores. Other requests wait while it is read, so its limits are tight."""

import re

import yaml

from kubeshim.api.documents import MAX_REQUEST_BYTES, Json, encode
from kubeshim.api.limits import OverLimit, check_limits, too_deep
from kubeshim.api.yaml_values import Limits, NodeReader, TooLarge, ValueBuilder

_LIMITS = Limits(written_values=50_000, aliased_values=50_000, aliased_characters=MAX_REQUEST_BYTES)
# %TAG at the start of a line. The text comes before the look-behind, since that makes the search fast.
_TAG_DIRECTIVE = re.compile(r"%TAG(?<![^\n\r\x85\u2028\u2029\ufeff]%TAG)[ \t]")


def load_body(body: bytes) -> Json:
    """Return the first document, which is the one that the server reads, or None if it is not YAML."""
    try:
        text = body.decode()
        # The parser compares each directive with every other, and copies its prefix into each value that uses it.
        if _TAG_DIRECTIVE.search(text):
            raise OverLimit("the body has a %TAG directive, and so is not read for a repair; send JSON", 400)
        node = next(NodeReader(text, _LIMITS).documents(), None)
        if node is None:
            return None
        document = ValueBuilder(_LIMITS).value(node)
        check_limits(encode(document), "the body")
    except TooLarge as error:
        raise OverLimit(f"the body's YAML is too large to be read for a repair: {error.problem}; send JSON") from None
    except RecursionError:
        raise too_deep("the body") from None
    except yaml.YAMLError, ValueError:
        return None
    return document
