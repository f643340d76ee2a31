"""The record of this repair. The doctor lists the affected versions from `table`, so it has no symptom."""

from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.translate import NAME, repair

RECORD = Repair(
    name=NAME,
    summary="removed API version translated",
    lasting_fix="Call the successor API version.",
    step=repair,
    stage=Stage.LENS,
    rank=10,
)
