"""Client 36.0.0 sends no token. The import hook does the work, in its job of this name."""

from kubeshim.record import Repair

NAME = "missing-token"

RECORD = Repair(
    name=NAME,
    summary="the token that client 36.0.0 leaves out sent",
    lasting_fix="Upgrade to a later client release.",
)
