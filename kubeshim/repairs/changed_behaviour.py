"""Things that the server still accepts, and that no longer do what they did. None has one safe repair.

Where the server warns of one itself, that warning is reported: most old clients never show a Warning header.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from kubeshim.api.documents import Json, Object, dig
from kubeshim.api.http import Request, Response
from kubeshim.api.limits import OverLimit
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.conversion import entries, part
from kubeshim.repairs.removed_versions.table import REMOVED, Removed, group_of
from kubeshim.schema.builtin import newest_minor, shape_of
from kubeshim.schema.pod_templates import pod_path

NAME = "changed-behaviour"

# Only the server's own wording is taken. A webhook's warning may quote anything.
_WARNING = re.compile(
    r'299 - "((?:spec|metadata|template)\.[\w.\[\]/-]+: (?:deprecated in v1\.\d+, (?:and )?)?'
    r"(?:non-functional|disabled by default) in v1\.\d+\+)"
)
_MASTER, _CONTROL_PLANE = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
_MASTER_IS_GONE = (
    f"kubeadm stopped setting the label {_MASTER} in 1.24, and that taint in 1.25",
    f"Name {_CONTROL_PLANE}.",
)
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_PROBES_TIME_OUT_SINCE = 20
_SEARCHED = (
    "services",
    "resourcequotas",
    "roles.rbac.authorization.k8s.io",
    "clusterroles.rbac.authorization.k8s.io",
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
)
_SUSPECT = re.compile(rb"extensions|v\dbeta\d|topologyKeys")
_LARGEST_SEARCHED = 256 << 10

# What has changed, and what to do about it.
Finding = tuple[str, str]


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    target = call.target
    if answer.ok and target and not target.subresource:
        for detail, fix in dict(_findings(call, target, answer)).items():
            call.note(Note(NAME, detail, "reported", fix=fix))
    return answer


def _findings(call: Call, target: Target, answer: Response) -> Iterator[Finding]:
    request = call.request
    if target.resource == "nodes" and _MASTER in (request.param("labelSelector") or ""):
        yield _MASTER_IS_GONE
    if target.verb not in ("create", "update", "patch"):
        return
    for header in answer.headers.getall("Warning", ()):
        if warning := _WARNING.match(header):
            yield f"the server warns: {warning[1]}", ""
    yield from _in_pod(call, target)
    if target.resource in _SEARCHED and _SUSPECT.search(request.body):
        document = _document(request)
        yield from _in_rules(document)
        if dig(document, "spec", "topologyKeys"):
            yield "the server drops spec.topologyKeys since 1.22", "Use trafficDistribution or internalTrafficPolicy."


def _document(request: Request) -> Json:
    """Return None for a large body. To search it for a mere report would slow the write."""
    if len(request.body) <= _LARGEST_SEARCHED:
        with suppress(OverLimit):
            return request.document()
    return None


def _in_pod(call: Call, target: Target) -> Iterator[Finding]:
    body, minor = call.request.body, call.client.kubernetes_minor
    names_master = _MASTER.encode() in body and _CONTROL_PLANE.encode() not in body
    may_have_old_probes = minor is not None and minor < _PROBES_TIME_OUT_SINCE and b"exec" in body
    if not (names_master or may_have_old_probes) or (path := pod_path(shape_of(target))) is None:
        return
    if names_master:
        yield _MASTER_IS_GONE
    if not may_have_old_probes:
        return
    containers = entries(_document(call.request), *path, "spec", "containers")
    probes = [part(container, name) for container in containers for name in _PROBES]
    if any(probe.get("exec") and not probe.get("timeoutSeconds") for probe in probes):
        yield "an exec probe has no timeoutSeconds, and since 1.20 fails after 1 second", "Set its timeoutSeconds."


def _in_rules(document: Json) -> Iterator[Finding]:
    for row in REMOVED:
        if row.is_alpha or not row.successor or row.life.gone > newest_minor():
            continue
        old_group, new_group = group_of(row.api_version), group_of(row.successor)
        gone = f"which is gone since 1.{row.life.gone}"
        if row.changes_group and f"count/{row.plural}.{old_group}" in part(document, "spec", "hard"):
            yield f"a quota counts {row.plural} in {old_group}, {gone}", f"Limit count/{row.plural}.{new_group}."
        if _covers_only_the_old(document, row):
            fix = f"Add {new_group} to its apiGroups. kubeshim never grants a right."
            yield f"a role names {row.plural} only in {old_group}, {gone}", fix
        if any(_covers_only_the_old(webhook, row) for webhook in entries(document, "webhooks")):
            fix = f"Teach the webhook {row.successor} {row.kind}, and name that in its rules."
            yield f"a webhook matches {row.plural} only in {row.api_version}, {gone}, so it is never called", fix


def _covers_only_the_old(holder: Json, row: Removed) -> bool:
    rules = [rule for rule in entries(holder, "rules") if _lists(rule, "resources", row.plural)]
    if any(_covers(rule, row.successor) for rule in rules):
        return False
    # A rule for all resources of a group that lives on was not written for this one.
    if not row.changes_group:
        rules = [rule for rule in rules if row.plural in rule["resources"]]
    return any(_covers(rule, row.api_version) for rule in rules)


def _covers(rule: Object, api_version: str) -> bool:
    """The rules of a role name no versions."""
    group, _, version = api_version.partition("/")
    return _lists(rule, "apiGroups", group) and ("apiVersions" not in rule or _lists(rule, "apiVersions", version))


def _lists(rule: Object, key: str, name: str) -> bool:
    names = rule.get(key)
    return isinstance(names, list) and (name in names or "*" in names)


RECORD = Repair(
    name=NAME,
    summary="something that the server accepts no longer does what it did",
    lasting_fix="Replace what the report names.",
    step=repair,
    stage=Stage.SERVER,
    rank=5,
)
