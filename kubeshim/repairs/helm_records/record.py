"""Helm cannot upgrade, roll back or uninstall a release whose record names a version that the server lacks.

So a record is stored in current versions, with what Helm wrote beside it. Through kubeshim Helm reads back what it
wrote, and without kubeshim it reads the translation.
"""

import asyncio
from collections.abc import Callable

from kubeshim.api import helm
from kubeshim.api.documents import Object, dig
from kubeshim.api.http import Response
from kubeshim.api.limits import OverLimit
from kubeshim.call import Call, Lens, Note, Send
from kubeshim.record import Repair, Stage
from kubeshim.repairs.helm_records import manifests, rollbacks
from kubeshim.repairs.helm_records.manifests import NAME
from kubeshim.repairs.removed_versions.conversion import REPAIR as TRANSLATION
from kubeshim.repairs.removed_versions.conversion import entries
from kubeshim.repairs.removed_versions.translate import successor_of

# The server's limit on the data of a Secret or ConfigMap.
_MAX_DATA_BYTES = 1 << 20


class AsRendered(Lens):
    repair = NAME

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        helm.restore_rendered(live)


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if target is None or target.group or target.plural not in helm.DRIVERS or TRANSLATION not in call.enabled:
        return await send(call)
    if not helm.may_be_helm(call.request, call.client.library):
        return await send(call)
    if target.verb in ("create", "update") and helm.RECORD_PREFIX.encode() in call.request.body:
        return await send(await _in_current_versions(call, target.plural))
    if target.verb == "list" and "owner=helm" in (call.request.param("labelSelector") or ""):
        return await send(call.with_lens(AsRendered()))
    if target.verb == "get" and target.name.startswith(helm.RECORD_PREFIX):
        return await rollbacks.in_last_groups(call, target, await send(call.with_lens(AsRendered())))
    return await send(call)


async def _in_current_versions(call: Call, driver: str) -> Call:
    try:
        record = call.request.document()
    except OverLimit:
        return call
    release = helm.release_in(record, driver)
    if release is None:
        return call
    hooks = release["hooks"]
    hooks_with_text = [hook for hook in entries(hooks) if isinstance(hook.get("manifest"), str)]
    texts = [release.manifest, *(hook["manifest"] for hook in hooks_with_text)]
    rows = manifests.rows_named_in("\n".join(texts))
    successors = {(row.api_version, row.kind): await successor_of(call, row) for row in rows}
    kinds = {kind for (_, kind), successor in successors.items() if successor}
    if not kinds:
        return call

    def successor_for(document: Object) -> str | None:
        return successors.get((document["apiVersion"], document["kind"]))

    try:
        helm.check_size(texts, kinds)
    except OverLimit:
        return _too_large(call, record)
    translated = await asyncio.to_thread(lambda: [manifests.moved(text, kinds, successor_for) for text in texts])
    if translated == texts:
        return call
    release["manifest"] = translated[0]
    for hook, text in zip(hooks_with_text, translated[1:], strict=True):
        hook["manifest"] = text
    if hooks_with_text:
        release["hooks"] = hooks

    value, name = release.value(), dig(record, "metadata", "name")
    record["data"] |= {"release": value, helm.rendered_key(value): record["data"]["release"]}
    if _stored_size(record, driver) > _MAX_DATA_BYTES:
        return _too_large(call, record)
    call.note(Note(NAME, f"{name} stored in current API versions"))
    return call.with_request(call.request.with_document(record))


def _too_large(call: Call, record: Object) -> Call:
    name = dig(record, "metadata", "name")
    caution = f"{name} is too large to be stored in current versions as well, so its next upgrade needs kubeshim"
    call.note(Note(NAME, caution, "reported", caution=caution))
    return call


def _stored_size(record: Object, driver: str) -> int:
    size = sum(len(str(value)) for value in record["data"].values())
    if driver == "secrets":
        return size * 3 // 4
    return size


RECORD = Repair(
    name=NAME,
    summary="Helm's release record kept usable across API versions",
    lasting_fix="Move the chart to current API versions.",
    step=repair,
    stage=Stage.LENS,
    rank=90,
)
