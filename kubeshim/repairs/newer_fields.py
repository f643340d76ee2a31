"""Fields newer than the client, which its models drop between a read and a write of the whole object.

This applies only to a body that went through those models. A raw or newly built body means what it says.
"""

import re
from collections.abc import Callable

from kubeshim.api.documents import FieldPath, Object, clone, dig, spell
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.clients.traits import Trait
from kubeshim.patch.preconditions import names_a_version
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import newest_minor, shape_of
from kubeshim.schema.shapes import ANY, Shape
from kubeshim.view.model_bodies import is_go_struct, is_node_model, went_through_models
from kubeshim.view.patterns import Pattern, pattern_of
from kubeshim.view.shapes import lacks_fields, objects_in, project, walk

NAME = "newer-fields"

_MICROSECONDS = re.compile(r"(?<=\.[0-9]{3})[0-9]{3}Z$")


async def repair(call: Call, send: Send) -> Response:
    asked, target, profile = call.asked, call.target, call.client.profile
    if not asked or not target or asked.verb not in ("update", "patch"):
        return await send(call)
    if profile is None:
        _ask_for_a_profile(call, asked)
        return await send(call)
    model = profile.object_shape(asked)
    if not model or not went_through_models(call.request, profile, model):
        return await send(call)
    if await _may_have_newer_fields(call, model, shape_of(target)):
        call = call.with_lens(NewerFields(model, Trait.DROPS_MICROSECONDS in profile.traits))
    return await send(call)


def _ask_for_a_profile(call: Call, asked: Target) -> None:
    if asked.verb != "update" or call.client.library not in ("", "client-go") or shape_of(asked) is ANY:
        return
    if is_node_model(call.request):
        example = "client-node-0.12.3"
    elif call.target != asked and call.client.library and is_go_struct(call.request):
        # Most Go programs are current. One that writes a removed version is not.
        example = "client-go-1.20"
    else:
        return
    fix = f"Name the client's release, as in --profile {example}."
    detail = f"this client's release is not known, so its replace drops any field that is newer than it. {fix}"
    call.note(Note(NAME, detail, "reported", fix=fix, caution=detail))


async def _may_have_newer_fields(call: Call, model: Shape, served: Shape) -> bool:
    if served is ANY or lacks_fields(model, served):
        return True
    minor = await call.upstream.discovery.server_minor(call.look_up)
    return minor is None or minor > newest_minor()


class NewerFields(Lens):
    repair = NAME
    rules = frozenset()

    def __init__(self, model: Shape, drops_microseconds: bool = False) -> None:
        self._model = model
        self._drops_microseconds = drops_microseconds
        self._unseen: set[str | int] = set()
        self._drops_from_managed_fields = False

    def need(self, write: Write) -> Need:
        return Need.WANTED

    def forget(self, view: Object, write: Write) -> None:
        dropped = project(view, self._model, keep=_set_to_null_by(write))
        self._unseen = {path[-1] for path in dropped if "managedFields" not in path}
        self._drops_from_managed_fields = any("managedFields" in path for path in dropped)
        if self._drops_microseconds:
            for value, shape, path in walk(view, self._model):
                if shape.form in ("time", "microtime") and isinstance(value, str):
                    dig(view, *path[:-1])[path[-1]] = _MICROSECONDS.sub("000Z", value)

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        """Without a resourceVersion, managedFields that differ from the live ones are just old, and not an edit."""
        has_managers = dig(body, "metadata", "managedFields", 0, "manager")
        if live and has_managers and self._drops_from_managed_fields and not names_a_version(write.body):
            body["metadata"]["managedFields"] = live["metadata"]["managedFields"]

    def saved(self, paths: list[FieldPath], result: Object, note: Callable[[Note], None]) -> None:
        for path in paths:
            if path and path[-1] in self._unseen and "managedFields" not in path:
                note(Note(NAME, f"{spell(path)} kept", field=path, after=dig(result, *path)))


def _set_to_null_by(write: Write) -> set[Pattern]:
    """Models never write null. So a patch that has one knows of that field, and means to remove it."""
    if write.form == "replace":
        return set()
    parts = objects_in(write.body)
    return {pattern_of((*at, key)) for at, fields in parts for key in fields if fields[key] is None}


def _drops_field(model: Shape, note: Note) -> bool:
    for key in map(str, note.field):
        if model.form == "object" and key not in model.fields:
            return True
        model = model.child(key)
    return bool(project(clone(note.after), model))


RECORD = Repair(
    name=NAME,
    summary="fields newer than the client kept through its write",
    lasting_fix="Upgrade the client to the cluster's release, or patch only the fields that change.",
    step=repair,
    stage=Stage.LENS,
    rank=60,
    only_for_writes=True,
    symptom="a read, edit and replace drops the fields that are newer than the client",
    affects=lambda profile: profile.library != "fabric8",
    occurs_on=lambda profile, server: server.minor is None or server.minor > profile.kubernetes_minor,
    needs_profile=True,
    model_needs=_drops_field,
)
