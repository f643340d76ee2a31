"""Python clients parse an answer several times as slowly as they need to. The import hook's job of this name helps."""

from kubeshim.record import Repair

NAME = "fast-parsing"

RECORD = Repair(
    name=NAME,
    summary="large answers parsed faster, with the same result",
    lasting_fix="Pass _preload_content=False for a large list, and read its JSON.",
    look_for="Without kubeshim the script gets the same objects, and takes longer over a large list.",
)
