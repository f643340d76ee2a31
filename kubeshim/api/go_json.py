"""JSON as the server writes it, for the few values that it compares byte for byte."""

import msgspec

from kubeshim.api.documents import encode

_ESCAPED = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"})
# From here on Go writes an exponent.
_LARGEST_PLAIN_NUMBER = 1e21


def encoded_as_go(body: bytes) -> bytes:
    document = msgspec.json.Decoder(float_hook=_number).decode(body)
    return encode(document).decode().translate(_ESCAPED).encode()


def _number(text: str) -> float:
    number = float(text)
    if number.is_integer() and abs(number) < _LARGEST_PLAIN_NUMBER:
        return int(number)
    return number
