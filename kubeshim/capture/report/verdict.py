"""What the findings come to. A verdict claims no more than its input shows."""

import signal
from collections.abc import Collection, Sequence

from kubeshim.capture.report.findings import ClientFindings, Findings, counted

# The gravest comes first.
STATES = ("will break", "needs kubeshim", "needs attention", "check the script", "may break", "nothing found")

# An operator or a watch loop has no other end than to be stopped. A shell reports a signal as 128 plus its number.
_STOPS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_ORDINARY_STATUSES = {0, *(-number for number in _STOPS), *(128 + number for number in _STOPS)}


def judge_capture(
    findings: Findings, is_needed: bool, switched_off: Collection[str], exit_statuses: Sequence[int]
) -> None:
    """`switched_off` names the repairs that were off where they may have been needed."""
    doubt = _doubt(switched_off, exit_statuses)
    findings.needs_kubeshim = is_needed or bool(doubt)
    if is_needed:
        today = "kubeshim is still needed."
        if doubt:
            findings.remarks.insert(0, f"{doubt}, so more repairs may be needed than these.")
    elif doubt:
        today = f"{doubt}, so this capture cannot show that no repair is needed."
    elif any(client.breaks_on_target for client in findings.clients):
        today = ""
    else:
        today = _verdict_without_repairs(findings)
    judge(findings, today)


def judge(findings: Findings, today: str = "") -> None:
    """Fill in the states and the verdict. `today` is the part of it that is about the present cluster."""
    for client in findings.clients:
        client.state = _state(client)
    findings.clients.sort(key=lambda client: (STATES.index(client.state), -client.requests))
    findings.ok = not findings.needs_kubeshim and not any(client.breaks_on_target for client in findings.clients)
    findings.verdict = f"{_verdict_on_target(findings)} {today}".strip()


def _doubt(switched_off: Collection[str], exit_statuses: Sequence[int]) -> str:
    """Return why the capture may lack a repair that is needed, if there is a reason."""
    if switched_off:
        return f"Repairs were switched off ({', '.join(sorted(switched_off))})"
    for status in exit_statuses:
        if status in _ORDINARY_STATUSES:
            continue
        if status < 0:
            return f"The command failed (signal {-status})"
        return f"The command failed (exit status {status})"
    return ""


def _verdict_without_repairs(findings: Findings) -> str:
    if not findings.requests:
        return "No request was captured."
    failures = [failure for client in findings.clients for failure in client.failures]
    failed_calls = [failure for failure in failures if failure.outcome != "reported"]
    failed = sum(failure.requests for failure in failed_calls)
    # The server's plain "no" is an answer that a script may expect. After anything else the script's course is unknown.
    if any(failure.outcome != "failed" or failure.call.startswith("watch ") for failure in failed_calls):
        return f"{counted(failed, 'request')} failed. No repair is known to be needed."
    # The import hook has no requests, and its jobs that are done just in case change no result.
    if any(client.repairs and client.requests for client in findings.clients):
        return "Repairs were made only just in case. Check whether the script uses them."
    if failed:
        return f"No repair was needed, but {counted(failed, 'request')} failed."
    if failures:
        return f"No repair was needed, but kubeshim reported {counted(len(failures), 'problem')}."
    return "No repair was needed."


def _verdict_on_target(findings: Findings) -> str:
    if findings.source == "audit log" and not findings.requests:
        return "The audit log holds no request."
    if not findings.target or not findings.requests:
        return ""
    breaking = [client for client in findings.clients if client.breaks_on_target]
    if not breaking:
        if any(client.known_failures for client in findings.clients):
            return f"No call uses a version that {findings.target} removes, but some clients have known failures."
        return f"No call uses a version that {findings.target} removes."
    who = counted(len(breaking), "client")
    if findings.source == "audit log":
        who = counted(len(breaking), "caller")
    repaired = {call.repaired for client in breaking for call in client.will_break}
    if any(client.new_failures for client in breaking):
        repaired.add(True)
    extent = "only some"
    if repaired == {True}:
        extent = "all"
    elif repaired == {False}:
        extent = "none"
    return f"{who} will break on {findings.target}. kubeshim repairs {extent} of those calls."


def _state(client: ClientFindings) -> str:
    if client.breaks_on_target:
        return "will break"
    if any(not need.look_for for need in client.repairs):
        return "needs kubeshim"
    if client.failures:
        return "needs attention"
    if client.repairs:
        return "check the script"
    if client.known_failures:
        return "may break"
    return "nothing found"
