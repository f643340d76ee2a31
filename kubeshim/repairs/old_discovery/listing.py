"""Removed versions in legacy and aggregated discovery.

They go last, so that they are preferred only where a group has nothing else, and a group that the server lacks comes
after all of its own. A bare kind or a short name therefore still leads to the current version.
"""

import asyncio
from collections.abc import Iterable, Sequence

from kubeshim.api.documents import Json, Object, clone, dig, encode
from kubeshim.api.http import JSON, Headers, Response
from kubeshim.api.status import LookUpFailed
from kubeshim.call import Call, Send
from kubeshim.repairs.old_discovery.audience import shown_to
from kubeshim.repairs.old_discovery.validators import original
from kubeshim.repairs.removed_versions.conversion import entries, fill
from kubeshim.repairs.removed_versions.table import Removed
from kubeshim.repairs.removed_versions.translate import DISCOVERY_SECONDS


async def answer(call: Call, send: Send, names: list[str]) -> Response:
    """`names` is the rest of the path after /apis: nothing, a group, or a group and a version."""
    shown = shown_to(call.client, call.request, call.settings)
    rows = [row for row in shown if row.api_version.split("/")[: len(names)] == names]
    request = call.request.accepting_only_json()
    if not rows or request is None:
        return await send(call)

    served = await original(call.with_request(request), send, len(rows))
    document: Json = None
    if served.ok:
        document = served.json()
    elif served.code == 404 and names:
        document = _empty(names)
    try:
        is_extended = await _extend(call, document, rows)
    except LookUpFailed as failure:
        if failure.answer.code != 403:
            raise
        return served
    if not is_extended:
        return served
    if served.code == 404:
        return Response(code=200, headers=Headers({"Content-Type": JSON}), body=encode(document) + b"\n")
    return served.with_json(document)


def _empty(names: list[str]) -> Object:
    if len(names) == 1:
        return {"kind": "APIGroup", "apiVersion": "v1", "name": names[0], "versions": []}
    return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "/".join(names), "resources": []}


async def _extend(call: Call, document: Json, rows: list[Removed]) -> bool:
    match dig(document, "kind"):
        case "APIGroupDiscoveryList":
            return _add_to_aggregate(document, rows)
        case "APIGroupList":
            return await _add_versions(call, document["groups"], rows)
        case "APIGroup":
            return await _add_versions(call, [document], rows)
        case "APIResourceList":
            return await _add_resources(call, document, rows)
    return False


async def _add_versions(call: Call, groups: list[Object], rows: list[Removed]) -> bool:
    listed = {version["groupVersion"] for group in groups for version in group["versions"]}
    added = await _successors_entries(call, [row for row in rows if row.api_version not in listed])
    for api_version in dict.fromkeys(row.api_version for row, _ in added):
        name, version = api_version.split("/")
        group = _found_or_added(groups, ("name",), {"name": name, "versions": []})
        group["versions"].append({"groupVersion": api_version, "version": version})
        if call.client.user_agent.startswith("kopf/"):
            # kopf serves no handler for `deployments` if the preferred versions of two groups have them.
            fill(group, preferredVersion={"groupVersion": "", "version": ""})
        else:
            fill(group, preferredVersion=group["versions"][0])
    return bool(added)


async def _add_resources(call: Call, document: Object, rows: list[Removed]) -> bool:
    listed = document["resources"] = entries(document, "resources")
    names = {entry.get("name") for entry in listed}
    added = await _successors_entries(call, [row for row in rows if row.plural not in names])
    for row, successors_entries in added:
        own = clone(successors_entries)
        _restate(row, own, kinds=own)
        listed += own
    return bool(added)


def _add_to_aggregate(document: Object, rows: list[Removed]) -> bool:
    served = {
        (f"{group['metadata'].get('name')}/{version['version']}", resource["resource"]): resource
        for group in entries(document, "items")
        for version in entries(group, "versions")
        for resource in entries(version, "resources")
    }
    is_extended = False
    for row in rows:
        successors = [served[each, row.plural] for each in row.successors if (each, row.plural) in served]
        if not successors or (row.api_version, row.plural) in served:
            continue
        resource = clone(successors[0])
        kinds = [each.get("responseKind") or {} for each in (resource, *entries(resource, "subresources"))]
        _restate(row, [resource], kinds)
        name, number = row.api_version.split("/")
        group = _found_or_added(document["items"], ("metadata", "name"), {"metadata": {"name": name}, "versions": []})
        version = _found_or_added(group["versions"], ("version",), {"version": number, "freshness": "Current"})
        version.setdefault("resources", []).append(resource)
        is_extended = True
    return is_extended


def _restate(row: Removed, resources: Iterable[Object], kinds: Iterable[Object]) -> None:
    """Turn the successor's entries into the old version's."""
    group, version = row.api_version.split("/")
    for kind in kinds:
        if kind.get("version"):
            kind.update(group=group, version=version)
    if row.successor.startswith(f"{group}/"):
        return
    for resource in resources:
        # Or `kubectl get all` would show each workload twice, and `kubectl get deploy` would warn of two matches.
        resource.pop("categories", None)
        resource.pop("shortNames", None)


async def _successors_entries(call: Call, rows: Sequence[Removed]) -> list[tuple[Removed, list[Object]]]:
    """Return each row whose successor is served, with the entries of that resource and its subresources."""
    versions = list({successor for row in rows for successor in row.successors})
    look_ups = (call.upstream.discovery.resources(call.look_up, each, DISCOVERY_SECONDS) for each in versions)
    served = dict(zip(versions, await asyncio.gather(*look_ups), strict=True))
    found = []
    for row in rows:
        if resources := next((served[each] for each in row.successors if row.plural in served[each]), None):
            found.append((row, [entry for name, entry in resources.items() if name.partition("/")[0] == row.plural]))
    return found


def _found_or_added(items: list[Object], key: tuple[str, ...], new: Object) -> Object:
    for item in items:
        if dig(item, *key) == dig(new, *key):
            return item
    items.append(new)
    return new
