"""A gap in a watch that old clients hide. The import hook does the work, in its job of this name."""

from kubeshim.record import Repair

NAME = "watch-errors"

RECORD = Repair(
    name=NAME,
    summary="a watch's 410 raised as an exception",
    lasting_fix="Upgrade to a client release that raises it, and list again when it does.",
)
