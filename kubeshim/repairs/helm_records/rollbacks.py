"""Helm 3 cannot roll an object back into another API group: it fails with `no Ingress with the name "x" found`.

A rollback finds the last revision in a list, and reads the one to return to by its name. That one is shown with each
object in the group that it has in the last revision.
"""

import asyncio

from kubeshim.api import helm
from kubeshim.api.documents import Object
from kubeshim.api.http import Response
from kubeshim.api.limits import OverLimit
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note
from kubeshim.repairs.helm_records import manifests
from kubeshim.repairs.removed_versions.table import REMOVED, group_of

_REGROUPED = [row for row in REMOVED if row.changes_group]
_KINDS = {row.kind for row in _REGROUPED}
_GROUPS = {group_of(version) for row in _REGROUPED for version in (row.api_version, row.successor)}


async def in_last_groups(call: Call, target: Target, answer: Response) -> Response:
    # Another program might write back what it is shown. Helm 3.9 calls itself helm/v0.0.0, and Helm 4 needs no help.
    if not call.client.user_agent.startswith(("Helm/3.", "helm/v0.")):
        return answer
    record = answer.json()
    release = helm.release_in(record, target.plural)
    if release is None:
        return answer
    last_record = await helm.latest_record(call.look_up, target.plural, target.namespace, helm.label(record, "name"))
    last = helm.release_in(last_record, target.plural)
    if last is None or set(manifests.rows_named_in(last.manifest + release.manifest)).isdisjoint(_REGROUPED):
        return answer
    try:
        manifest = await asyncio.to_thread(_regrouped, release.manifest, last.manifest, target.namespace)
    except OverLimit:
        return answer
    if manifest == release.manifest:
        return answer
    release["manifest"] = manifest
    record["data"]["release"] = release.value()
    call.note(Note(manifests.NAME, f"{target.name} shown in the API groups of the release's last revision"))
    return answer.with_json(record)


def _regrouped(manifest: str, last: str, default_namespace: str) -> str:
    for each in (manifest, last):
        helm.check_size([each], _KINDS)

    def identity(document: Object) -> str:
        namespace = document["metadata"].get("namespace") or default_namespace
        return f"{document['kind']}/{namespace}/{document['metadata']['name']}"

    def is_regrouped(document: Object) -> bool:
        return document["kind"] in _KINDS and group_of(document["apiVersion"]) in _GROUPS

    present = filter(is_regrouped, manifests.objects(last, _KINDS))
    last_versions: dict[str, str] = {identity(each): each["apiVersion"] for each in present}

    def version_for(document: Object) -> str | None:
        version = last_versions.get(identity(document))
        if version and is_regrouped(document) and group_of(version) != group_of(document["apiVersion"]):
            return version
        return None

    return manifests.moved(manifest, _KINDS, version_for)
