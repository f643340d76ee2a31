"""The stored objects, checked against the client's models.

Whether kubeshim repairs an object is not predicted: its page goes through the real repairs, and is checked again.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from kubeshim.api.discovery import Discovery
from kubeshim.api.documents import FieldPath, Json, dig
from kubeshim.api.http import JSON, Headers, Request, Response
from kubeshim.api.paths import Target, target_of
from kubeshim.call import Note
from kubeshim.catalog import enabled_repairs
from kubeshim.clients.profile import Profile
from kubeshim.config.rules import spell_path
from kubeshim.config.settings import Settings
from kubeshim.doctor.reader import ApiReader, why
from kubeshim.doctor.served import ServedApis
from kubeshim.pipeline import Exchange, Observer, Pipeline
from kubeshim.repairs import newer_fields, required_fields, unknown_enums, unknown_fields
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import pattern_of
from kubeshim.view.projection import rejects_null
from kubeshim.view.shapes import walk

PAGE_SIZE = 250

_PAGE_SECONDS = 60
# No check is worth reading every secret of a cluster.
_NEVER_READ = ("secrets",)


class Mismatch(NamedTuple):
    """A way in which objects do not fit a model. It is named by the repair that is meant for it."""

    repair: str
    is_repaired: bool
    resource: str
    # Such as V1PodCondition.type.
    field: str


@dataclass
class Occurrences:
    where: str
    example: str
    objects: int = 0


class ObjectScan(Observer):
    def __init__(self, reader: ApiReader, settings: Settings, profile: Profile) -> None:
        self._reader = reader
        self._profile = profile
        self._pipeline = Pipeline(settings, [self])
        self.objects = 0
        self.mismatches: dict[Mismatch, Occurrences] = {}
        # What the repairs advise for the values that they had to leave.
        self.advice: dict[str, None] = {}
        # The resources that could not be read, by cause.
        self.unread: dict[str, list[Target]] = {}

    async def run(self, served: ServedApis, namespace: str) -> None:
        listable = (each for each in self._profile.resources() if "list" in (dig(served.entry(each), "verbs") or ()))
        targets = (target for target in listable if target.resource not in _NEVER_READ)
        await asyncio.gather(*(self._read_resource(target, served, namespace) for target in targets))

    def noted(self, exchange: Exchange, note: Note) -> None:
        if note.outcome == "reported" and note.fix:
            self.advice[note.fix] = None

    async def _read_resource(self, target: Target, served: ServedApis, namespace: str) -> None:
        """A user who may not list a resource everywhere may still list it in the context's namespace."""
        failed = await self._read_all(target)
        if failed is None:
            return
        cause = why(failed)
        if failed.code == 403:
            cause = "the user may not list them"
            in_namespace = replace(target, namespace=quote(namespace, ""))
            if dig(served.entry(target), "namespaced") and await self._read_all(in_namespace) is None:
                cause += f" outside the namespace {namespace}"
        self.unread.setdefault(cause, []).append(target)

    async def _read_all(self, target: Target) -> Response | None:
        """Check every page of a resource. Return None, or the answer for the first page that could not be read."""
        query = first = f"limit={PAGE_SIZE}"
        while True:
            page = await self._reader.get(target.path, query, _PAGE_SECONDS)
            document = page.json()
            if not page.ok or not isinstance(document, dict):
                return page
            await self._check(target, page, document.get("items") or [])
            token = dig(document, "metadata", "continue")
            if not token:
                return None
            query = f"{first}&continue={quote(token, '')}"

    async def _check(self, target: Target, page: Response, items: list[Json]) -> None:
        model = self._profile.object_shape(target)
        if model is None:
            return
        self.objects += len(items)
        settings = self._pipeline.settings
        client = settings.client(self._profile.user_agent)
        enabled = enabled_repairs(settings, client, target)
        keeps_newer_fields = client.profile is not None and newer_fields.NAME in enabled
        views = None
        for index, item in enumerate(items):
            for (repair, field), path in dict(_mismatches(item, model)).items():
                if repair == newer_fields.NAME:
                    is_repaired = keeps_newer_fields
                else:
                    views = views or await self._views(target, page) or items
                    is_repaired = (repair, field) not in dict(_mismatches(views[index], model))
                mismatch = Mismatch(repair, is_repaired, target.resource, field)
                if mismatch not in self.mismatches:
                    example = _name_of(item)
                    if repair == unknown_enums.NAME:
                        example += f" ({dig(item, *path)})"
                    self.mismatches[mismatch] = Occurrences(spell_path(pattern_of(path)), example)
                self.mismatches[mismatch].objects += 1

    async def _views(self, target: Target, page: Response) -> Json:
        """Return the page's items as kubeshim would show them to the client."""
        headers = Headers({"Accept": JSON, "User-Agent": self._profile.user_agent})
        request = Request(method="GET", path=target.path, headers=headers)
        answer = await Exchange(self._pipeline, request, _Replay(self._reader, page)).answer()
        return dig(answer.json(), "items")


class _Replay:
    """An upstream that answers the client's request with a page that has already been read."""

    def __init__(self, reader: ApiReader, page: Response) -> None:
        self._reader, self._page = reader, page
        self.discovery = Discovery()

    async def send(self, request: Request, stream: bool = False) -> Response:
        if target_of(request):
            return self._page
        return await self._reader.get(request.path, request.query)


def _mismatches(document: Json, model: Shape) -> Iterator[tuple[tuple[str, str], FieldPath]]:
    """Yield the repair and the model's field for each place where the object does not fit, with that place."""
    for value, shape, path in walk(document, model):
        if shape.form != "object" or not isinstance(value, dict):
            continue
        for name in shape.required:
            if value.get(name) is None:
                yield (required_fields.NAME, f"{shape.name}.{name}"), (*path, name)
        for name, inner in value.items():
            field = shape.fields.get(name)
            is_rejected_null = inner is None and rejects_null(shape, name)
            if is_rejected_null or (field is None and shape.unknown_fields == "rejected"):
                yield (unknown_fields.NAME, f"{shape.name}.{name}"), (*path, name)
            elif field is None:
                if shape.unknown_fields == "dropped" and inner is not None and _is_replaced((*path, name)):
                    yield (newer_fields.NAME, f"{shape.name}.{name}"), (*path, name)
            elif field.allowed is not None and isinstance(inner, str) and inner not in field.allowed:
                yield (unknown_enums.NAME, f"{shape.name}.{name}"), (*path, name)


def _is_replaced(path: FieldPath) -> bool:
    """Whether a replace overwrites the field. The server keeps status and managedFields, whatever is left out."""
    return path[0] != "status" and path[:2] != ("metadata", "managedFields")


def _name_of(item: Json) -> str:
    return "/".join(filter(None, (dig(item, "metadata", "namespace"), dig(item, "metadata", "name"))))
