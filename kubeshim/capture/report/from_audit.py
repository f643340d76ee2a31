"""The apiserver's audit log, summed up for each caller."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import astuple, replace

from kubeshim import lookahead, rejections
from kubeshim.api.paths import Target
from kubeshim.capture.report.audit_events import AuditEvent, Resource, events_in
from kubeshim.capture.report.findings import ClientFindings, Example, Findings, KnownFailure, counted
from kubeshim.capture.report.inputs import Damage, InputFile
from kubeshim.capture.report.upgrade import RemovedCalls, as_known_failures, as_new_failures
from kubeshim.capture.report.verdict import judge
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import recognise
from kubeshim.schema.builtin import newest_minor

# Callers choose their User-Agents and paths, so what is kept of them is bounded. The rest is counted together.
MOST_CALLERS = 5_000
MOST_REMOVED_CALLS = 10_000
_LONGEST_TEXT = 200
_OTHERS = ("(other callers)", "")

_RELEASE = re.compile(r"1\.(\d{1,3})")
# These are upgraded with the cluster, and follow its API versions.
_CLUSTER_USERS = re.compile(r"system:(apiserver|kube-(controller-manager|scheduler|proxy)|node:.*)")
_CLUSTER_PROGRAMS = ("kube-controller-manager/", "kube-proxy/", "kube-scheduler/")
_CLUSTER_ACCOUNTS = "system:serviceaccount:kube-system:"
# The doctor's calls are not counted: it lists objects in every version that the checked client has.
_DOCTOR = "kubeshim-doctor/"
_CAVEATS = (
    "An audit log cannot tell of calls that its policy leaves out, or of jobs that did not run in this period. "
    "It cannot tell whether a script meets a known failure of its client, since that happens in the client. "
    "Every caller is taken to read /version, which many policies leave out. "
    "None are listed where the User-Agent names no release that kubeshim knows, as with most Go and Node programs.",
    "A caller that takes its versions from discovery may move to the new ones by itself. "
    "Calls that kubeshim already translates appear under their new version.",
    "Manifests and Helm releases at rest make no calls. Check them with pluto (github.com/FairwindsOps/pluto).",
)


# A user and a User-Agent.
_Caller = tuple[str, str]


class _Stages(Counter[str]):
    """A request is logged at each stage that the policy keeps, so the fullest stage has the number of requests."""

    @property
    def requests(self) -> int:
        return max(self.values())

    def add(self, stage: str) -> None:
        if stage not in ("RequestReceived", "ResponseStarted", "Panic"):
            stage = "ResponseComplete"
        self[stage] += 1


class _RemovedCall(NamedTuple):
    stages: _Stages
    example: Example
    # The minor release that no longer serves it.
    gone: int


def findings_of(files: Sequence[InputFile], target: int | None) -> Findings:
    tally, damage = _Tally(target or newest_minor()), Damage()
    for file in files:
        for event in events_in(file, damage):
            tally.add(event)
    findings = tally.result()
    findings.gaps += damage.gaps()
    judge(findings)
    return findings


class _Tally:
    def __init__(self, minor: int) -> None:
        """`minor` is the release to look ahead to."""
        self._minor = minor
        self._callers: defaultdict[_Caller, _Stages] = defaultdict(_Stages)
        self._calls: dict[tuple[_Caller, Resource, str], _RemovedCall] = {}
        self._rejections: dict[_Caller, set[rejections.Rejection]] = {}
        self._events = 0
        self._first = self._last = ""
        self._gone = lru_cache(maxsize=4096)(self._find_gone)
        self._rejected = lru_cache(maxsize=4096)(self._find_rejected)

    def add(self, event: AuditEvent) -> None:
        self._events += 1
        if event.user_agent.startswith(_DOCTOR):
            return
        if time := event.request_received_timestamp[:_LONGEST_TEXT]:
            self._first, self._last = min(self._first or time, time), max(self._last, time)
        caller, resource = _caller_of(event), _resource_of(event)
        rejected = self._rejected(caller[1], resource)
        if resource and (gone := self._gone(resource, _announced_removal(event))):
            # Such a caller is listed however many others there are.
            caller = self._add_removed_call(caller, resource, event, gone)
        elif caller not in self._callers and len(self._callers) >= MOST_CALLERS:
            caller = _OTHERS
        self._callers[caller].add(event.stage)
        if rejected:
            self._rejections.setdefault(caller, set()).update(rejected)

    def result(self) -> Findings:
        findings = Findings(source="audit log", target=f"1.{self._minor}", events=self._events)
        findings.started, findings.ended = self._first or None, self._last or None
        removed = self._removed_calls()
        of_cluster = 0
        for caller, stages in self._callers.items():
            findings.requests += stages.requests
            if _is_part_of_cluster(*caller):
                of_cluster += stages.requests
                continue
            user, user_agent = caller
            client = recognise(user_agent)
            found = ClientFindings(client.label, user_agent, user, requests=stages.requests)
            if caller in removed:
                found.will_break = removed[caller].result()
            found.new_failures = as_new_failures(self._rejections.get(caller, ()), client.profile)
            if client.profile:
                found.known_failures = _known_failures(client.profile, self._minor)
            findings.clients.append(found)
        if _OTHERS in self._callers:
            findings.gaps.append(f"There are too many callers to list. The rest are counted as {_OTHERS[0]}.")
        findings.remarks += filter(None, [lookahead.beyond_knowledge(self._minor)])
        if of_cluster:
            findings.remarks.append(
                f"The control plane, kubelets and kube-proxy made {counted(of_cluster, 'request')}. "
                "They are upgraded with the cluster, and so are not listed."
            )
        findings.remarks += _CAVEATS
        return findings

    def _find_gone(self, resource: Resource, announced: str) -> int:
        """Return the release by which the resource is gone, or 0 if the target still has it."""
        if removal := lookahead.removal(_target_of(resource, ""), self._minor):
            return removal.gone
        # The server announces the removal of a deprecated version, also in releases that kubeshim does not know.
        if (release := _RELEASE.fullmatch(announced)) and newest_minor() < int(release[1]) <= self._minor:
            return int(release[1])
        return 0

    def _find_rejected(self, user_agent: str, resource: Resource | None) -> tuple[rejections.Rejection, ...]:
        """Many policies leave /version out of the log, so every caller is taken to read it."""
        profile = recognise(user_agent).profile
        if profile is None:
            return ()
        found = rejections.in_version(profile, self._minor)
        if resource:
            found += rejections.in_objects(profile, _target_of(resource, ""), self._minor)
        return found

    def _add_removed_call(self, caller: _Caller, resource: Resource, event: AuditEvent, gone: int) -> _Caller:
        """Return the caller under which the call is counted."""
        verb = event.verb[:_LONGEST_TEXT]
        if (caller, resource, verb) not in self._calls:
            if len(self._calls) >= MOST_REMOVED_CALLS:
                caller, resource, verb = _OTHERS, replace(resource, subresource=""), ""
            example = Example("", verb, event.request_uri.partition("?")[0][:_LONGEST_TEXT])
            self._calls.setdefault((caller, resource, verb), _RemovedCall(_Stages(), example, gone))
        self._calls[caller, resource, verb].stages.add(event.stage)
        return caller

    def _removed_calls(self) -> dict[_Caller, RemovedCalls]:
        removed: dict[_Caller, RemovedCalls] = {}
        for (caller, resource, verb), (stages, example, gone) in self._calls.items():
            target = _target_of(resource, verb)
            removal = lookahead.removal(target, self._minor, recognise(caller[1]).profile)
            calls = removed.setdefault(caller, RemovedCalls())
            calls.add(target, removal or lookahead.untranslated(gone), example, stages.requests)
        return removed


def _caller_of(event: AuditEvent) -> _Caller:
    user = ""
    if event.user:
        user = event.user.username
    if user.startswith("system:node:"):
        user = "system:node:*"
    return user[:_LONGEST_TEXT], event.user_agent[:_LONGEST_TEXT]


def _resource_of(event: AuditEvent) -> Resource | None:
    resource = event.object_ref
    # No resource has so long a name, and the tally's caches must not hold one.
    if resource and sum(map(len, astuple(resource))) > _LONGEST_TEXT:
        return None
    return resource


def _announced_removal(event: AuditEvent) -> str:
    """Return a release such as 1.25, or nothing. It is cut short, since it is a key of a cache."""
    if not event.annotations:
        return ""
    return event.annotations.removed_release[:8]


def _target_of(resource: Resource, verb: str) -> Target:
    return Target(verb, resource.api_group, resource.api_version, resource.resource, subresource=resource.subresource)


def _is_part_of_cluster(user: str, user_agent: str) -> bool:
    if _CLUSTER_USERS.fullmatch(user):
        return True
    return user.startswith(_CLUSTER_ACCOUNTS) and user_agent.startswith(_CLUSTER_PROGRAMS)


@lru_cache(maxsize=1024)
def _known_failures(profile: Profile, minor: int) -> list[KnownFailure]:
    return as_known_failures(lookahead.known_failures(profile, minor), profile)
