"""Tokens that are rotated or expire. The import hook does the work, in its job of this name."""

from kubeshim.record import Repair

NAME = "token-refresh"

RECORD = Repair(
    name=NAME,
    summary="a rotated or expired token replaced by a fresh one",
    lasting_fix="Load the config again before the token expires.",
)
