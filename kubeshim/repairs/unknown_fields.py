"""Fields that a client rejects because its models lack them, and null for a list where they reject that.

They are hidden in objects, in discovery and in /version. A write keeps them, as it does all that a view hid.
"""

import re
from collections.abc import Callable
from functools import cache

from kubeshim.api.documents import FieldPath, Json, Object, dig, spell
from kubeshim.api.http import Response
from kubeshim.call import Call, Lens, Need, Note, Send, Write
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.config.rules import spell_path
from kubeshim.record import Repair, Stage
from kubeshim.schema.shapes import ANY, Shape
from kubeshim.view.patterns import Pattern, find, pattern_of, written
from kubeshim.view.projection import can_reject, drop_rejected, rejects_null
from kubeshim.view.shapes import objects_in, walk

NAME = "unknown-fields"

# A client parses the discovery of any group into the models that it has for its own.
_GROUP = re.compile(r"/apis/[^/]+/?")
_GROUP_VERSION = re.compile(r"/apis/[^/]+/[^/]+/?")


def affects(profile: Profile) -> bool:
    return Trait.REJECTS_UNKNOWN_FIELDS in profile.traits


async def repair(call: Call, send: Send) -> Response:
    profile, asked = call.client.profile, call.asked
    if profile is None or not affects(profile):
        return await send(call)
    profile = profile.widest
    envelope = None
    if asked is None:
        model = _document_shape(profile, call)
    elif asked.verb in ("delete", "deletecollection"):
        # The client may expect a Status, and then `delete-answers` sees to it.
        model = profile.object_shape(asked)
        if profile.response_shape(asked) is not model:
            model = None
    else:
        model = profile.object_shape(asked)
        if asked.verb == "list":
            envelope = profile.response_shape(asked)
    if model and can_reject(model):
        call = call.with_lens(UnknownFields(model, envelope or ANY, await _is_a_write_to_a_newer_server(call, profile)))
    return await send(call)


async def _is_a_write_to_a_newer_server(call: Call, profile: Profile) -> bool:
    if call.asked is None or call.asked.verb not in ("update", "patch"):
        return False
    minor = await call.upstream.discovery.server_minor(call.look_up)
    return minor is None or minor > profile.kubernetes_minor


def _document_shape(profile: Profile, call: Call) -> Shape | None:
    path = call.request.path
    if call.request.method != "GET" or "as=" in call.request.headers.get("Accept", ""):
        return None
    if _GROUP.fullmatch(path):
        path = "/apis/apps"
    elif _GROUP_VERSION.fullmatch(path):
        path = "/api/v1"
    return profile.document_shape(path)


class UnknownFields(Lens):
    repair = NAME
    rules = frozenset()

    def __init__(self, model: Shape, envelope: Shape = ANY, server_is_newer: bool = True) -> None:
        self.strict_model = self._model = model
        self._envelope = envelope
        self._server_is_newer = server_is_newer

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        for path, value in drop_rejected(live, self._model):
            note(Note(NAME, f"{spell_path(pattern_of(path))} hidden", field=path, before=value))

    def show_envelope(self, part: Object) -> None:
        if self._envelope is ANY:
            return
        if part.get("items", ()) is None:
            part["items"] = []
        drop_rejected(part, self._envelope)

    def must_read(self, body: bytes, form: str) -> bool:
        """Only JSON is shown as a view, so a body in any other form was not made from one."""
        return self._server_is_newer and form == "replace" and body.lstrip().startswith(b"{")

    def need(self, write: Write) -> Need:
        if write.form != "replace" and not _replaces_a_part(write):
            return Need.NONE
        # Only the server gives an object this field, so such a body was made from a view.
        if self._server_is_newer and any(written(write, ("metadata", "creationTimestamp"))):
            return Need.REQUIRED
        return Need.WANTED

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        """These models start each list and map empty. The server would count that as an edit, or forbid it."""
        if live is None or write.form == "apply":
            return

        @cache
        def was_read_empty(pattern: Pattern) -> bool:
            return any(not value for _, value in find(live, pattern))

        for fields, shape, path in walk(body, self._model):
            if shape.form != "object" or not isinstance(fields, dict):
                continue
            for key in [key for key in fields if fields[key] in ([], {}) and shape.child(key).items]:
                if not was_read_empty((*pattern_of(path), key)):
                    del fields[key]

    def saved(self, paths: list[FieldPath], result: Object, note: Callable[[Note], None]) -> None:
        for path in paths:
            if _treatment(self._model, path) == "rejected":
                note(Note(NAME, f"{spell(path)} kept", field=path, after=dig(result, *path)))


def _replaces_a_part(patch: Write) -> bool:
    """A patch that sets only single values, and removes what it names, cannot drop a hidden field by mistake."""
    if patch.form == "json":
        return any(_is_a_part(dig(operation, "value")) or dig(operation, "from") for operation in patch.body)
    parts = (fields for _, fields in objects_in(patch.body))
    return any(key.startswith("$") or _holds_objects(value) for fields in parts for key, value in fields.items())


def _is_a_part(value: Json) -> bool:
    return isinstance(value, dict) or _holds_objects(value)


def _holds_objects(value: Json) -> bool:
    return isinstance(value, list) and any(isinstance(entry, dict) for entry in value)


def _treatment(model: Shape, path: FieldPath) -> str:
    """Return what the client does with the field if its models lack it, and otherwise nothing."""
    for key in map(str, path):
        if model.form == "object" and key not in model.fields:
            return model.unknown_fields
        model = model.child(key)
    return ""


def _needs_change(model: Shape, note: Note) -> bool:
    """A lenient build that drops the field is no way out, since its writes would lose it."""
    if _treatment(model, note.field) in ("rejected", "dropped"):
        return True
    was_null = bool(note.field) and note.before is None and note.after is None
    return was_null and rejects_null(model.at(note.field[:-1]), str(note.field[-1]))


RECORD = Repair(
    name=NAME,
    summary="fields that the client rejects kept out of its sight",
    lasting_fix="Upgrade the client to the cluster's release.",
    step=repair,
    stage=Stage.LENS,
    rank=50,
    symptom="the client raises on fields that are newer than its models",
    affects=affects,
    occurs_on=lambda profile, server: server.minor is None or server.minor > profile.kubernetes_minor,
    needs_profile=True,
    model_needs=_needs_change,
)
