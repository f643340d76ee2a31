"""JSON patches (RFC 6902) on the wire. The server compares the value of a `test` as it is encoded, not as it reads."""

import msgspec

from kubeshim.kube.documents import Json, dig, encode

_OPERAND = {"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}
_ESCAPED_BY_GO = {character: f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
# From here on Go writes an exponent.
_LARGEST_PLAIN_NUMBER = 1e21


def is_json_patch(document: Json) -> bool:
    return isinstance(document, list) and bool(document) and all(map(_is_operation, document))


def encoded_as_go(body: bytes) -> bytes:
    text = encode(msgspec.json.Decoder(float_hook=_number).decode(body)).decode()
    return text.translate(str.maketrans(_ESCAPED_BY_GO)).encode()


def tests_foreign_encoding(body: bytes) -> bool:
    """Whether a JSON patch tests for a value that the server would have encoded otherwise."""
    operations = msgspec.json.decode(body, type=list[dict[str, msgspec.Raw]])
    values = (bytes(operation["value"]) for operation in operations if bytes(operation["op"]) == b'"test"')
    return any(msgspec.json.format(value, indent=-1) != encoded_as_go(value) for value in values)


def _is_operation(entry: Json) -> bool:
    path, operand = dig(entry, "path"), _OPERAND.get(str(dig(entry, "op")))
    return isinstance(path, str) and path[:1] in ("", "/") and operand in entry


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < _LARGEST_PLAIN_NUMBER else number
