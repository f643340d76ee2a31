"""Helm takes one object under two API versions for two objects.

When a chart moves an Ingress from extensions/v1beta1 to networking.k8s.io/v1, Helm updates it through the new version
and then deletes it through the old one. By then Helm has stored the record of the pending revision. If that record
has the object, the chart has not dropped it, and the delete is answered without being sent.
"""

from urllib.parse import unquote

from kubeshim.api import helm
from kubeshim.api.documents import Object, dig, encode
from kubeshim.api.http import JSON, Headers, Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.conversion import REPAIR as TRANSLATION
from kubeshim.repairs.removed_versions.table import REMOVED, in_version, removed
from kubeshim.repairs.removed_versions.translate import DISCOVERY_SECONDS, successor_of

NAME = "helm-deletes"


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if target is None or target.verb != "delete" or target.subresource:
        return await send(call)
    # Typed Go clients accept more than JSON, and Helm does not delete with those.
    if not helm.may_be_helm(call.client.user_agent) or call.request.headers.get("Accept", JSON) != JSON:
        return await send(call)
    rows = [row for row in REMOVED if row.successor and row.plural == target.plural]
    versions = {version for row in rows for version in (row.api_version, *row.successors)}
    if not any(version.startswith(f"{target.group}/") for version in versions):
        return await send(call)
    kind = rows[0].kind

    row, successor = removed(target), ""
    if row and TRANSLATION in call.enabled:
        successor = await successor_of(call, row, DISCOVERY_SECONDS)
    live = await call.look_up(in_version(target, successor or target.api_version).path)
    annotations = dig(live.json(), "metadata", "annotations")
    name, namespace = (dig(annotations, f"meta.helm.sh/release-{part}") for part in ("name", "namespace"))
    if not name or not namespace:
        return await send(call)

    for driver in helm.DRIVERS:
        if record := await helm.latest_record(call.look_up, driver, namespace, name):
            pending = _pending_versions(record, driver, target, kind) & versions
            if moved_to := pending - {target.api_version}:
                return _kept(call, target, kind, min(moved_to))
            return await send(call)
    if successor and "helm" in call.client.user_agent.lower():
        cause = "no record of this object's Helm release can be read, and only that tells whether the chart has moved"
        raise Refusal(NAME, f"{cause} it to {successor}; if it has to go, delete it with kubectl", 403)
    return await send(call)


def _pending_versions(record: Object, driver: str, target: Target, kind: str) -> set[str]:
    """Return the versions in which a revision that is under way has an object of the target's kind and name."""
    if not helm.label(record, "status").startswith("pending-"):
        return set()
    try:
        manifest = helm.Release(dig(record, "data", "release"), driver).manifest
    except ValueError:
        raise Refusal(NAME, "the pending record of this object's Helm release cannot be read", 409) from None
    name, versions = unquote(target.name), set()
    for piece in helm.pieces(manifest):
        if name not in piece:
            continue
        for each in helm.objects_in(helm.read_piece(piece, kind)):
            namespace = each["metadata"].get("namespace") or record["metadata"]["namespace"]
            if (each["kind"], each["metadata"]["name"]) == (kind, name) and target.namespace in ("", namespace):
                versions.add(each["apiVersion"])
    return versions


def _kept(call: Call, target: Target, kind: str, version: str) -> Response:
    detail = f"{kind} {target.name} not deleted: the chart has moved it from {target.api_version} to {version}"
    call.note(Note(NAME, detail))
    details = {"name": unquote(target.name), "group": target.group, "kind": target.plural}
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details}
    answer = Response(code=200, headers=Headers({"Content-Type": JSON}), body=encode(status))
    return answer.with_warning(f"kubeshim: {detail}")


RECORD = Repair(
    name=NAME,
    summary="object kept that Helm would delete after a change of its API version",
    lasting_fix="Keep the chart on current API versions.",
    step=repair,
    stage=Stage.ANSWER,
    rank=80,
)
