"""Credential plugins on client 32.0.0. The import hook does the work, in its job of this name."""

from kubeshim.record import Repair

NAME = "plugin-call"

RECORD = Repair(
    name=NAME,
    summary="a credential plugin given its arguments and its cluster",
    lasting_fix="Upgrade to client 32.0.1.",
)
