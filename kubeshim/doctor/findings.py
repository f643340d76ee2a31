"""What the doctor found, and its text form."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from msgspec import Struct

from kubeshim.catalog import REPAIRS
from kubeshim.observe.log import printable

Check = Literal["config", "connection", "credentials", "version", "discovery", "custom-resources", "client", "upgrade"]
# "repaired" breaks without kubeshim and works through it. A "warning" breaks a script that happens to use the thing.
Status = Literal["ok", "repaired", "not checked", "warning", "problem"]

_INDENT = " " * 15


class Finding(Struct, frozen=True):
    check: Check
    status: Status
    summary: str
    fix: str = ""
    # The resources, fields or objects concerned.
    subjects: Sequence[str] = ()
    repair: str = ""


def breakage(check: Check, repair: str, is_repaired: bool, summary: str, subjects: Sequence[str] = ()) -> Finding:
    """Report something that a repair exists for."""
    fix = REPAIRS[repair].lasting_fix
    if is_repaired:
        return Finding(check, "repaired", summary, fix, subjects, repair)
    return Finding(check, "warning", f"{summary}; the repair does not apply with these settings", fix, subjects, repair)


def as_text(findings: Sequence[Finding]) -> str:
    lines = []
    for check, group in groupby(findings, lambda finding: finding.check):
        lines += [check, *(line for finding in group for line in _lines(finding))]
    counts = Counter(finding.status for finding in findings)
    lines.append(
        f"\nProblems: {counts['problem']}. Warnings: {counts['warning']}. "
        f"Repaired by kubeshim: {counts['repaired']}. Not checked: {counts['not checked']}."
    )
    return "\n".join(lines) + "\n"


def _lines(finding: Finding) -> Iterator[str]:
    heading = f"  {finding.status}".ljust(len(_INDENT)) + printable(finding.summary)
    if finding.repair:
        heading += f" [{finding.repair}]"
    yield heading
    yield from (f"{_INDENT}- {printable(subject)}" for subject in finding.subjects)
    if finding.fix:
        yield f"{_INDENT}Fix: {printable(finding.fix)}"
