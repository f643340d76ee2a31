"""Removed versions in the OpenAPI documents, from which tools validate, explain and compute patches."""

import asyncio
import re

from msgspec import DecodeError, Raw
from msgspec.json import Decoder
from msgspec.structs import replace

from kubeshim.api.documents import Json, Object, decode, dig, encode
from kubeshim.api.http import JSON, Headers, Response
from kubeshim.call import Call, Note, Send
from kubeshim.errors import LIMIT, Refusal
from kubeshim.repairs.old_discovery import NAME
from kubeshim.repairs.old_discovery.audience import TRANSLATED
from kubeshim.repairs.old_discovery.definitions import V2_PREFIX, V3_PREFIX, Definitions
from kubeshim.repairs.old_discovery.paths import old_paths
from kubeshim.repairs.old_discovery.validators import digest, original
lazy from kubeshim.repairs.old_discovery.gnostic import additions

_V3_REFERENCE = re.compile(f'"{V3_PREFIX}([^"]+)"')
_FOR_A_YEAR = "private, max-age=31536000, immutable"
_read_members = Decoder(dict[str, Raw]).decode


async def version_2(call: Call, send: Send) -> Response:
    try:
        served = await original(call, send)
    except Refusal as refusal:
        if refusal.repair != LIMIT:
            raise
        # Thousands of CRDs make it this large, and tools need it for current versions too.
        call.note(Note(NAME, "the OpenAPI v2 document is too large to have removed versions added", "reported"))
        return await send(call)
    if not served.ok:
        return served
    if served.media_type == JSON:
        return await asyncio.to_thread(_with_old_versions, served)
    if "protobuf" in call.request.headers.get("Accept", ""):
        # Two messages in a row are read as one, with their repeated fields joined.
        return served.with_body(served.body + additions(served.body, TRANSLATED))
    return served


def _with_old_versions(served: Response) -> Response:
    """CRDs can make the document very large, so their parts are never decoded."""
    try:
        document: Object = _read_members(served.body)
        paths, schemas = (_read_members(document[name]) for name in ("paths", "definitions"))
    except DecodeError, KeyError:
        return served
    built_in = {name: decode(schema) for name, schema in schemas.items() if name.startswith("io.k8s.")}
    definitions = Definitions(built_in, V2_PREFIX)
    added = old_paths(paths, TRANSLATED, definitions)
    if not added:
        return served
    return served.with_json(document | {"paths": paths | added, "definitions": schemas | definitions.added})


async def version_3_index(call: Call, send: Send) -> Response:
    """The index gives the URL of each version's document, with a hash that changes when the document does."""
    served = await original(call, send)
    index = served.json()
    if not served.ok or not _has_paths(index):
        return served
    listed = dict(index["paths"])
    for api_version in dict.fromkeys(row.api_version for row in TRANSLATED):
        sources = [listed.get(f"apis/{successor}") for successor in _successors(api_version)]
        if any(sources):
            name = f"apis/{api_version}"
            index["paths"][name] = {"serverRelativeURL": f"/openapi/v3/{name}?hash={digest(listed.get(name), sources)}"}
    return served.with_json(index)


async def version_3(call: Call, send: Send, api_version: str) -> Response:
    rows = [row for row in TRANSLATED if row.api_version == api_version]
    if not rows:
        return await send(call)
    # The hash is kubeshim's, so the server would answer it with a redirection.
    request = call.request.with_params({"hash": None})
    if request.accepting_only_json() is None:
        return await send(call.with_request(request))
    headers = request.headers.copy()
    headers.popall("If-None-Match", None)
    headers["Accept"] = JSON
    served = await original(call.with_request(replace(request, headers=headers)), send)
    if not served.ok and served.code != 404:
        return served

    own = served.json()
    found = await asyncio.gather(*(call.look_up(f"/openapi/v3/apis/{each}") for each in _successors(api_version)))
    sources = list(filter(_has_paths, [*(each.json() for each in found), own]))
    if not sources:
        return served
    paths = {path: item for source in sources for path, item in source["paths"].items()}
    schemas = {name: each for source in sources for name, each in (dig(source, "components", "schemas") or {}).items()}
    definitions = Definitions(schemas, V3_PREFIX)
    added = old_paths(paths, rows, definitions)
    if served.ok and not added:
        return served

    document = sources[-1]
    if document is not own:
        document["paths"] = {}
    document["paths"] |= added
    document.setdefault("components", {})["schemas"] = _reached(document["paths"], schemas | definitions.added)
    answer = Response(code=200, headers=Headers({"Content-Type": JSON}), body=encode(document))
    if call.request.param("hash"):
        return answer.with_header("Cache-Control", _FOR_A_YEAR)
    return answer


def _successors(api_version: str) -> list[str]:
    return sorted({successor for row in TRANSLATED if row.api_version == api_version for successor in row.successors})


def _has_paths(document: Json) -> bool:
    return isinstance(dig(document, "paths"), dict)


def _reached(start: Object, schemas: Object) -> Object:
    """Return the schemas that `start` refers to, directly or not."""
    reached, pending = {}, [start]
    for each in pending:
        for name in _V3_REFERENCE.findall(encode(each).decode()):
            if name in schemas and name not in reached:
                reached[name] = schemas[name]
                pending.append(schemas[name])
    return reached
