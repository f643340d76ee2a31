"""Fields newer than the client, which its models drop between a read and a write of the whole object.

This applies only to a body that went through those models. Most respell creationTimestamp, as +00:00 or with a
fraction, where raw JSON keeps the server's spelling. A raw or newly built body means what it says.
"""

import re
from collections.abc import Callable

from kubeshim.api.documents import FieldPath, Object, clone, dig, encode, spell
from kubeshim.api.http import MERGE_PATCH, PROTOBUF, Request, Response
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.patch.preconditions import names_a_version
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import newest_minor, shape_of
from kubeshim.schema.shapes import ANY, Shape
from kubeshim.view.patterns import pattern_of, written
from kubeshim.view.shapes import lacks_fields, objects_in, project, walk

NAME = "newer-fields"

# The end of a time that has an offset or a fraction. The server writes creationTimestamp with neither.
_RESPELT_TIME = re.compile(rb":[0-9]{2}(\.[0-9]+Z|(\.[0-9]+)?[+-][0-9]{2}:[0-9]{2})\"")
_MICROSECONDS = re.compile(r"(?<=\.[0-9]{3})[0-9]{3}Z$")
_VERSION_MAX_AGE = 600


async def repair(call: Call, send: Send) -> Response:
    asked, target, profile = call.asked, call.target, call.client.profile
    if asked and target and profile and asked.verb in ("update", "patch"):
        model = profile.object_shape(asked)
        if not model or not _went_through_models(call, profile, model):
            return await send(call)
        if await _may_have_newer_fields(call, model, shape_of(target)):
            call = call.with_lens(NewerFields(model, Trait.DROPS_MICROSECONDS in profile.traits))
    return await send(call)


def _went_through_models(call: Call, profile: Profile, model: Shape) -> bool:
    if Trait.WRITES_GO_STRUCTS in profile.traits:
        return _came_from_go_structs(call.request, model)
    if Trait.RESPELLS_TIMES not in profile.traits or not _RESPELT_TIME.search(call.request.body):
        return False
    body = call.request.json()
    if isinstance(body, list):
        write = Write("json", [operation for operation in body if dig(operation, "op") != "test"])
    else:
        write = Write("replace", body)
    return any(_RESPELT_TIME.search(encode(created)) for created in written(write, ("metadata", "creationTimestamp")))


def _came_from_go_structs(request: Request, model: Shape) -> bool:
    """A dynamic client writes its keys in sorted order, apiVersion first. A struct starts with its kind."""
    is_patch = request.media_type == MERGE_PATCH
    if not (is_patch or request.media_type == PROTOBUF or request.body.startswith(b'{"kind":')):
        return False
    body = request.document()
    if not isinstance(body, dict) or project(clone(body), model):
        return False
    if is_patch:
        # The difference between two structs, as controller-runtime's MergeFrom sends it, has each changed list whole.
        return any(int in map(type, path) for path, _ in objects_in(body))
    return bool(dig(body, "metadata", "creationTimestamp"))


async def _may_have_newer_fields(call: Call, model: Shape, served: Shape) -> bool:
    if served is ANY or lacks_fields(model, served):
        return True
    minor = await call.upstream.discovery.server_minor(call.look_up, _VERSION_MAX_AGE)
    return minor is None or minor > newest_minor()


class NewerFields(Lens):
    repair = NAME
    rules = frozenset()

    def __init__(self, model: Shape, drops_microseconds: bool = False) -> None:
        self._model = model
        self._drops_microseconds = drops_microseconds
        self._unseen: set[str | int] = set()
        self._mangles_managers = False

    def need(self, write: Write) -> Need:
        return Need.WANTED

    def forget(self, view: Object, write: Write) -> None:
        # Models never write null, so a patch that has one names that field itself, and must find it to remove it.
        parts = objects_in(write.body) if write.form != "replace" else []
        nulls = {pattern_of((*at, key)) for at, fields in parts for key in fields if fields[key] is None}
        dropped = project(view, self._model, keep=nulls)
        self._unseen = {path[-1] for path in dropped if "managedFields" not in path}
        self._mangles_managers = any("managedFields" in path for path in dropped)
        if self._drops_microseconds:
            for value, shape, path in walk(view, self._model):
                if shape.form in ("time", "microtime") and isinstance(value, str):
                    dig(view, *path[:-1])[path[-1]] = _MICROSECONDS.sub("000Z", value)

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        """Without a resourceVersion, managedFields that differ from the live ones are just old, and not an edit."""
        has_managers = dig(body, "metadata", "managedFields", 0, "manager")
        if live and has_managers and self._mangles_managers and not names_a_version(write.body):
            body["metadata"]["managedFields"] = live["metadata"]["managedFields"]

    def saved(self, paths: list[FieldPath], result: Object, note: Callable[[Note], None]) -> None:
        for path in paths:
            if path and path[-1] in self._unseen and "managedFields" not in path:
                note(Note(NAME, f"{spell(path)} kept", field=path, after=dig(result, *path)))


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
    symptom="a read, edit and replace drops the fields that are newer than the client",
    affects=lambda profile: profile.library != "fabric8",
    occurs_on=lambda profile, server: server.minor is None or server.minor > profile.kubernetes_minor,
    needs_profile=True,
    model_needs=_drops_field,
)
