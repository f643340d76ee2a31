"""The step that lists the translated versions in discovery, for clients that look there before they call.

They go last, so that they are preferred only where a group has nothing else, and a group that the server lacks comes
after all of its own.
"""

import asyncio
from collections.abc import Iterable
from hashlib import sha256

from msgspec.structs import replace
from multidict import CIMultiDict

from kubeshim.api.documents import Json, Object, clone, dig, encode
from kubeshim.api.http import JSON, Response
from kubeshim.call import Call, Note, Send
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.conversion import REPAIR, entries, fill
from kubeshim.repairs.removed_versions.table import REMOVED, Removed

NAME = "old-discovery"


async def repair(call: Call, send: Send) -> Response:
    root, *names = call.request.path.strip("/").split("/")
    if root != "apis" or len(names) > 2 or call.request.method != "GET" or REPAIR not in call.enabled:
        return await send(call)
    rows = [
        row
        for row in REMOVED
        if row.api_version.split("/")[: len(names)] == names
        and row.successor
        and row.known_to(call.client.kubernetes_minor)
    ]
    request = call.request.accepting_only_json()
    if not rows or request is None:
        return await send(call)

    # The server's ETag stands for the document without these versions.
    headers = request.headers.copy()
    cached = headers.popall("If-None-Match", [])
    answer = await send(call.with_request(replace(request, headers=headers)).buffered())
    document: Json = None
    if answer.ok:
        document = answer.json()
    elif answer.code == 404 and names:
        document = _empty(names)
    match dig(document, "kind"):
        case "APIGroupDiscoveryList":
            added = _add_to_aggregate(document, rows)
        case "APIGroupList":
            added = await _add_versions(call, document["groups"], rows)
        case "APIGroup":
            added = await _add_versions(call, [document], rows)
        case "APIResourceList":
            added = await _add_resources(call, document, rows)
        case _:
            return answer
    if not added:
        return answer
    call.note(Note(NAME, f"{', '.join(dict.fromkeys(row.api_version for row in added))} listed in discovery"))
    if answer.code == 404:
        return Response(code=200, headers=CIMultiDict({"Content-Type": JSON}), body=encode(document))
    answer = answer.with_json(document)
    if "ETag" not in answer.headers:
        return answer
    tag = f'"{sha256(answer.body).hexdigest()}"'
    answer = answer.with_header("ETag", tag)
    if tag in cached:
        return replace(answer, code=304, body=b"")
    return answer


def _empty(names: list[str]) -> Object:
    if len(names) == 1:
        return {"kind": "APIGroup", "apiVersion": "v1", "name": names[0], "versions": []}
    return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "/".join(names), "resources": []}


async def _add_versions(call: Call, groups: list[Object], rows: list[Removed]) -> list[Removed]:
    listed = {version["groupVersion"] for group in groups for version in group["versions"]}
    rows = [row for row in rows if row.api_version not in listed]
    served = await _served(call, rows)
    added = [row for row in rows if any(row.plural in served[successor] for successor in row.successors)]
    for api_version in dict.fromkeys(row.api_version for row in added):
        name, version = api_version.split("/")
        group = _found_or_added(groups, ("name",), {"name": name, "versions": []})
        group["versions"].append({"groupVersion": api_version, "version": version})
        fill(group, preferredVersion=group["versions"][0])
    return added


async def _add_resources(call: Call, document: Object, rows: list[Removed]) -> list[Removed]:
    listed = entries(document, "resources")
    rows = [row for row in rows if all(entry.get("name") != row.plural for entry in listed)]
    served = await _served(call, rows)
    added = []
    for row in rows:
        if successor := next((served[each] for each in row.successors if row.plural in served[each]), None):
            own = [clone(entry) for name, entry in successor.items() if name.partition("/")[0] == row.plural]
            _restate(own, own, row)
            listed += own
            added.append(row)
    document["resources"] = listed
    return added


def _add_to_aggregate(document: Object, rows: list[Removed]) -> list[Removed]:
    served = {
        (f"{group['metadata'].get('name')}/{version['version']}", resource["resource"]): resource
        for group in document["items"]
        for version in entries(group, "versions")
        for resource in entries(version, "resources")
    }
    added = []
    for row in rows:
        successors = [served[each, row.plural] for each in row.successors if (each, row.plural) in served]
        if not successors or (row.api_version, row.plural) in served:
            continue
        resource = clone(successors[0])
        kinds = [
            each["responseKind"] for each in (resource, *entries(resource, "subresources")) if "responseKind" in each
        ]
        _restate([resource], kinds, row)
        name, number = row.api_version.split("/")
        group = _found_or_added(document["items"], ("metadata", "name"), {"metadata": {"name": name}, "versions": []})
        version = _found_or_added(group["versions"], ("version",), {"version": number, "freshness": "Current"})
        version.setdefault("resources", []).append(resource)
        added.append(row)
    return added


def _restate(resources: Iterable[Object], kinds: Iterable[Object], row: Removed) -> None:
    """Turn the successor's entries into the old version's."""
    group, version = row.api_version.split("/")
    for kind in kinds:
        if kind.get("version"):
            kind.update(group=group, version=version)
    if group == "extensions":
        # Or `kubectl get all` would show each workload twice.
        for resource in resources:
            resource.pop("categories", None)


async def _served(call: Call, rows: list[Removed]) -> dict[str, dict[str, Object]]:
    """Return the resources of each of the rows' successors."""
    successors = list({successor for row in rows for successor in row.successors})
    found = await asyncio.gather(*(call.upstream.discovery.resources(call.look_up, each, 5) for each in successors))
    return dict(zip(successors, found, strict=True))


def _found_or_added(items: list[Object], key: tuple[str, ...], new: Object) -> Object:
    for item in items:
        if dig(item, *key) == dig(new, *key):
            return item
    items.append(new)
    return new


RECORD = Repair(
    name=NAME,
    summary="removed API versions listed in discovery",
    lasting_fix="Call the successor API version.",
    step=repair,
    stage=Stage.ANSWER,
    rank=70,
    on_by_default=False,
)
