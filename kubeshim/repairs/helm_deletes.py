"""Helm takes one object under two API versions for two objects.

When a chart moves an Ingress from extensions/v1beta1 to networking.k8s.io/v1, Helm updates it through the new version
and then deletes it through the old one. By then Helm has stored the record of the pending revision. If that record
has the object, the chart has not dropped it, and the delete is answered without being sent.

Without a record, as with the `sql` driver, nothing tells the two apart. Helm reads an object before it updates or
deletes it, so that read is refused in a removed version, and the upgrade fails as it does directly. Go's dynamic client
reads in just the same way, so only a caller who may delete the object is refused.
"""

import asyncio
from urllib.parse import unquote

from kubeshim.api import helm
from kubeshim.api.documents import Json, Object, dig, encode
from kubeshim.api.http import JSON, Headers, Response
from kubeshim.api.paths import Target
from kubeshim.api.status import LookUpFailed
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.conversion import REPAIR as TRANSLATION
from kubeshim.repairs.removed_versions.table import REMOVED, group_of, in_version, removed
from kubeshim.repairs.removed_versions.translate import successor_of

NAME = "helm-deletes"

_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if target is None or target.verb not in ("get", "delete") or target.subresource:
        return await send(call)
    # Helm handles a chart's objects with a client that accepts just JSON. Typed Go clients accept more.
    if call.request.headers.get("Accept") != JSON or not helm.may_be_helm(call.request, call.client.library):
        return await send(call)
    if target.verb == "get":
        return await _read(call, send, target)
    return await _delete(call, send, target)


async def _read(call: Call, send: Send, target: Target) -> Response:
    successor = await _successor(call, target)
    if not successor:
        return await send(call)
    answer = await send(call.buffered())
    live = answer.json()
    # Helm never deletes such an object, and it may well have outlived its release.
    if dig(live, "metadata", "annotations", "helm.sh/resource-policy") == "keep":
        return answer
    release = _release_of(live)
    if release and not await _record_of(call, *release) and await _may_delete(call, in_version(target, successor)):
        raise _without_record(target)
    return answer


async def _delete(call: Call, send: Send, target: Target) -> Response:
    rows = [row for row in REMOVED if row.successor and row.plural == target.plural]
    versions = {version for row in rows for version in (row.api_version, *row.successors)}
    if target.group not in map(group_of, versions):
        return await send(call)

    successor = await _successor(call, target)
    live = await call.look_up(in_version(target, successor or target.api_version).path)
    release = _release_of(live.json())
    if release is None:
        return await send(call)
    if found := await _record_of(call, *release):
        pending = await asyncio.to_thread(_pending_versions, *found, target, rows[0].kind)
        if moved_to := (pending & versions) - {target.api_version}:
            return _kept(call, target, rows[0].kind, min(moved_to))
    elif successor:
        raise _without_record(target)
    return await send(call)


async def _may_delete(call: Call, target: Target) -> bool:
    attributes = {
        "verb": "delete",
        "group": target.group,
        "resource": target.plural,
        "namespace": target.namespace,
        "name": unquote(target.name),
    }
    review = await call.write("POST", _ACCESS_REVIEWS, {"spec": {"resourceAttributes": attributes}})
    if not review.ok:
        raise LookUpFailed(_ACCESS_REVIEWS, review)
    return bool(dig(review.json(), "status", "allowed"))


async def _successor(call: Call, target: Target) -> str:
    row = removed(target)
    if row is None or TRANSLATION not in call.enabled:
        return ""
    return await successor_of(call, row)


def _release_of(live: Json) -> tuple[str, str] | None:
    """Return the namespace and the name of the release that owns an object."""
    annotations = dig(live, "metadata", "annotations")
    namespace, name = (dig(annotations, f"meta.helm.sh/release-{part}") for part in ("namespace", "name"))
    if namespace and name:
        return namespace, name
    return None


async def _record_of(call: Call, namespace: str, name: str) -> tuple[Object, str] | None:
    """Return the release's last record, and the driver that holds it."""
    for driver in helm.DRIVERS:
        if record := await helm.latest_record(call.look_up, driver, namespace, name):
            return record, driver
    return None


def _without_record(target: Target) -> Refusal:
    return Refusal(
        NAME,
        f"Helm could lose this object through {target.api_version}, since no record of its release can be read; use "
        "the current version, or let the caller list the Secrets or ConfigMaps that hold the records. If the caller "
        f"does not embed Helm, pass --disable {NAME}",
        403,
    )


def _pending_versions(record: Object, driver: str, target: Target, kind: str) -> set[str]:
    """Return the versions in which a revision that is under way has an object of the target's kind and name."""
    if not helm.label(record, "status").startswith("pending-"):
        return set()
    try:
        manifest = helm.Release(dig(record, "data", "release"), driver).manifest
    except ValueError:
        raise Refusal(NAME, "the pending record of this object's Helm release cannot be read", 409) from None
    name, versions = unquote(target.name), set()
    pieces = [piece for piece in helm.pieces(manifest) if name in piece]
    helm.check_size(pieces, [kind])
    for piece in pieces:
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
