"""Annotations that Kubernetes once obeyed and now ignores, each written into the field that replaced it.

Old servers copied a seccomp annotation as each pod was created. A controller's pods do not pass through kubeshim, so
the field goes into the pod template. A field is never removed: whoever drops the annotation may mean to keep it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kubeshim.api.documents import Json, Object, dig, encode
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, Need, NeedsLive, Note, Send, Write
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.conversion import entries, fill, part
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.pod_templates import CONTAINER_LISTS, pod_path
from kubeshim.schema.shapes import ANY

NAME = "annotation-fields"

_SECCOMP = "seccomp.security.alpha.kubernetes.io"
_SECCOMP_IGNORED_SINCE = 27
_SECCOMP_TYPES = {"runtime/default": "RuntimeDefault", "docker/default": "RuntimeDefault", "unconfined": "Unconfined"}
_UNREADY = "service.alpha.kubernetes.io/tolerate-unready-endpoints"
_UNREADY_IGNORED_SINCE = 24
_GO_TRUE = ("1", "t", "T", "TRUE", "true", "True")

_IMMUTABLE_PODS = ("pods", "jobs.batch")


class Field(NamedTuple):
    """A field at `path` below `holder`, and the value that its annotation asks for: None if it asks for nothing."""

    holder: Object
    path: tuple[str, ...]
    wanted: Json
    # The pod's images, as JSON. A write that changes one starts a rollout anyway.
    images: bytes = b""

    @property
    def value(self) -> Json:
        return dig(self.holder, *self.path)


# Gives an object's fields, each by the name of its annotation.
FindFields = Callable[[Object], dict[str, Field]]


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if not target or target.verb not in ("create", "update", "patch") or target.subresource:
        return await send(call)
    # A JSON patch spells the slash of a name as ~1.
    if target.resource == "services" and _UNREADY.partition("/")[2].encode() in call.request.body:
        if await call.upstream.discovery.is_at_least(call.look_up, _UNREADY_IGNORED_SINCE):
            call = call.with_lens(AnnotationFields(_service_fields, is_immutable=False))
    elif _SECCOMP.encode() in call.request.body:
        call = await _with_seccomp(call, target)
    return await send(call)


async def _with_seccomp(call: Call, target: Target) -> Call:
    shape = shape_of(target)
    path = pod_path(shape)
    if path is None and shape is not ANY:
        return call
    if not await call.upstream.discovery.is_at_least(call.look_up, _SECCOMP_IGNORED_SINCE):
        return call
    if path is not None:
        return call.with_lens(AnnotationFields(partial(_seccomp_fields, path), target.resource in _IMMUTABLE_PODS))
    if b"seccompProfile" not in call.request.body:
        detail = f"a custom object has a seccomp annotation, which does nothing since 1.{_SECCOMP_IGNORED_SINCE}"
        call.note(Note(NAME, detail, "reported", caution=f"{detail}: its pods may run unconfined"))
    return call


def _service_fields(service: Object) -> dict[str, Field]:
    wanted = None
    if annotation := dig(service, "metadata", "annotations", _UNREADY):
        wanted = annotation in _GO_TRUE
    return {_UNREADY: Field(part(service, "spec"), ("publishNotReadyAddresses",), wanted)}


def _seccomp_fields(path: tuple[str, ...], document: Object) -> dict[str, Field]:
    annotations, spec = part(document, *path, "metadata", "annotations"), part(document, *path, "spec")
    holders = {f"{_SECCOMP}/pod": spec}
    for name in CONTAINER_LISTS:
        holders |= {f"container.{_SECCOMP}/{container.get('name')}": container for container in entries(spec, name)}
    images = encode([container.get("image") for container in entries(spec, "containers")])
    return {
        name: Field(holder, ("securityContext", "seccompProfile"), _profile(str(annotations.get(name))), images)
        for name, holder in holders.items()
    }


def _profile(annotation: str) -> Object | None:
    if annotation in _SECCOMP_TYPES:
        return {"type": _SECCOMP_TYPES[annotation]}
    scheme, _, file = annotation.partition("/")
    if scheme == "localhost" and file:
        return {"type": "Localhost", "localhostProfile": file}
    return None


class AnnotationFields(Lens):
    repair = NAME
    rules = frozenset()
    restore_detail = "an annotation that the server ignores was written into the field that replaced it"

    def __init__(self, find_fields: FindFields, is_immutable: bool) -> None:
        self._find_fields = find_fields
        self._is_immutable = is_immutable

    def need(self, write: Write) -> Need:
        if write.form == "apply":
            return Need.NONE
        return Need.WANTED

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        if live is None and write.form in ("merge", "strategic"):
            # The object may have a field of its own, which a patch does not show.
            return
        if live is None and write.form == "apply" and self._is_immutable:
            raise NeedsLive(
                NAME, "an apply may repeat a seccomp profile but not add one; let the caller get the object"
            )
        stored = self._find_fields(live or {})
        for name, field in self._find_fields(body).items():
            before = stored.get(name, Field({}, field.path, None))
            if self._is_immutable and live and before.value != field.wanted:
                continue
            if _needs_setting(field, before):
                _set(field)


def _needs_setting(field: Field, before: Field) -> bool:
    """`field` is as the write has it, and `before` as it is stored."""
    if field.wanted is None:
        return False
    if not before.value and field.wanted == before.wanted and field.images == before.images:
        # The object was stored without the field, and this write is no reason to restart its pods.
        return False
    if not field.value:
        return bool(field.wanted)
    # A value that agreed with the stored annotation, and that the write leaves alone, follows the new annotation.
    return bool(field.value == before.value == before.wanted)


def _set(field: Field) -> None:
    holder = field.holder
    for name in field.path[:-1]:
        fill(holder, **{name: {}})
        holder = part(holder, name)
    holder[field.path[-1]] = field.wanted


RECORD = Repair(
    name=NAME,
    summary="ignored annotation written into the field that replaced it",
    lasting_fix="Replace the annotation with securityContext.seccompProfile, or a Service's publishNotReadyAddresses.",
    step=repair,
    stage=Stage.LENS,
    rank=15,
    only_for_writes=True,
)
