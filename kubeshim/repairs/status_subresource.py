"""/status of a custom object whose CRD lacks the subresource, served from the object itself.

The server's 404 is the same as for a missing object. Absence is never cached: once the CRD gains the subresource, a
write to the object answers 200 and drops the status.
"""

from msgspec.structs import replace

from kubeshim.api.documents import Json, Object, dig, same
from kubeshim.api.http import APPLY_PATCH, JSON_PATCH, MERGE_PATCH, Request, Response
from kubeshim.api.paths import Target
from kubeshim.api.status import LookUpFailed, explained, failure, names_an_object
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.evaluate import apply_patch
from kubeshim.patch.preconditions import names_a_version, pinned_patch, resource_version
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import kind_of
from kubeshim.view.retry import read_then_write

NAME = "status-subresource"

_FORMS = {JSON_PATCH: "json", MERGE_PATCH: "merge"}


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if not target or target.subresource != "status":
        return await send(call)
    parent = replace(target, subresource="")
    if not call.known.missing_status:
        # The call goes to /status first, where the server also checks the caller's right to it.
        answer = await send(call)
        if answer.code != 404 or target.verb not in ("get", "update", "patch") or kind_of(parent):
            return answer
        if not names_an_object(answer) or not await _lacks_subresource(call, parent):
            return answer
        call.known.missing_status = answer
    try:
        return await _Emulation(call, send, parent, call.known.missing_status).answer()
    except BadPatch as error:
        raise Refusal(NAME, str(error), error.code) from None


async def _lacks_subresource(call: Call, parent: Target) -> bool:
    try:
        resources = await call.upstream.discovery.resources(call.look_up, parent.api_version)
    except LookUpFailed as error:
        # A caller who may never read discovery still gets the 404 for an object that is missing.
        if error.code == 403 and (await call.live_object(parent)).code == 404:
            return False
        raise
    return f"{parent.plural}/status" not in resources


class _Emulation:
    def __init__(self, call: Call, send: Send, parent: Target, not_found: Response) -> None:
        self._call = call
        self._send = send
        self._parent = parent
        self._is_put = parent.verb == "update"
        self._not_found = not_found
        self._request = replace(call.request, path=parent.path)
        self._cause = f"the CRD {parent.resource} has no status subresource"
        self._fix = (
            f"Add these lines to version {parent.version} in spec.versions of the CRD {parent.resource}:\n"
            "  subresources:\n"
            "    status: {}\n"
        )

    async def answer(self) -> Response:
        if self._parent.verb == "get":
            answer = await self._read()
        elif self._is_put or self._request.media_type in _FORMS:
            retries = not self._is_put and not names_a_version(self._request.json())
            answer = await read_then_write(self._call, self._parent, self._write, retries)
        elif self._request.media_type.startswith(APPLY_PATCH.removesuffix("yaml")):
            answer = await self._refuse_apply()
        else:
            return failure(415, f"a custom resource takes {JSON_PATCH} or {MERGE_PATCH}")
        if answer.code == 403:
            verbs = " and ".join(sorted({"get", self._parent.verb}))
            return self._refuse(
                answer, f"the call goes to the object itself, and needs {verbs} on {self._parent.plural}"
            )
        return answer

    async def _read(self) -> Response:
        answer = await self._send(self._call.with_request(self._request))
        if answer.ok:
            self._call.note(Note(NAME, f"{self._cause}: read from the object", fix=self._fix))
        return answer

    async def _refuse_apply(self) -> Response:
        found = await self._call.live_object(self._parent)
        if not found.ok:
            return found
        return self._refuse(self._not_found, "an apply to the object itself could delete its spec")

    async def _write(self, found: Response) -> Response:
        if not found.ok:
            return found
        live, written, media_type = found.json(), self._request.document(), self._request.media_type
        if media_type == JSON_PATCH and not self._is_put:
            is_readable = isinstance(written, list)
        else:
            is_readable = isinstance(written, dict)
        if not is_readable:
            raise Refusal(NAME, f"{self._cause}, and the body is not the JSON or YAML that this write needs", 400)
        if not self._is_put:
            written = apply_patch(_FORMS[media_type], live, written)
        if _observes_generation(written.get("status")):
            cause = "every write raises metadata.generation, so a controller that sets observedGeneration would loop"
            return self._refuse(self._not_found, cause)
        answer = await self._send(self._call.with_request(self._write_to_parent(live, written)).buffered())
        if not answer.ok:
            return answer
        return await self._confirm(answer, live, written.get("status"))

    def _write_to_parent(self, live: Object, written: Object) -> Request:
        """Keep what the server checks as the client wrote it, so that the errors are those of a real subresource."""
        fields, metadata_fields = ["status"], ["name", "namespace", "resourceVersion"]
        if self._is_put:
            fields.append("apiVersion")
            metadata_fields.append("uid")
        wanted = _with_keys_of(live, written, fields)
        wanted["metadata"] = _with_keys_of(live["metadata"], written.get("metadata"), metadata_fields)
        if not written.get("kind"):
            del wanted["kind"]
        if self._is_put:
            return self._request.with_document(wanted)
        patch = pinned_patch(live, wanted)
        if not resource_version(wanted):
            patch.append({"op": "remove", "path": "/metadata/resourceVersion"})
        return self._request.with_json(patch).with_header("Content-Type", JSON_PATCH)

    async def _confirm(self, answer: Response, live: Object, status: Json) -> Response:
        """A write to the parent succeeds even where the server drops the status."""
        stored, before = answer.json(), live.get("status")
        if dig(stored, "kind") == live["kind"] and same(stored.get("status"), before) and not same(status, before):
            # The CRD may have gained the subresource since discovery was read.
            real = await self._send(self._call)
            if real.code != 404:
                return real
            if before is None:
                return self._pruned()
        detail = f"{self._cause}: written to the object"
        self._call.note(Note(NAME, detail, field=("status",), before=before, after=status, fix=self._fix))
        return answer

    def _pruned(self) -> Response:
        cause = f"the server dropped the status, since the schema of the CRD {self._parent.resource} has no such field"
        fix = "Add `status: {type: object, x-kubernetes-preserve-unknown-fields: true}` to the schema's properties."
        self._call.note(Note(NAME, cause, "refused", field=("status",), fix=f"{fix} {self._fix}"))
        return failure(422, f"{cause}. {fix}")

    def _refuse(self, answer: Response, why: str) -> Response:
        detail = f"{self._cause}: {why}"
        self._call.note(Note(NAME, detail, "refused", fix=self._fix))
        return explained(answer, f"{detail}. {self._fix}")


def _observes_generation(status: Json) -> bool:
    parts = [status]
    if isinstance(conditions := dig(status, "conditions"), list):
        parts += conditions
    return any(dig(part, "observedGeneration") is not None for part in parts)


def _with_keys_of(own: Object, other: Json, keys: list[str]) -> Object:
    """Return `own` with these keys as `other` has them, or lacks them."""
    taken = {key: other[key] for key in keys if isinstance(other, dict) and key in other}
    return {key: value for key, value in own.items() if key not in keys} | taken


RECORD = Repair(
    name=NAME,
    summary="/status emulated for a CRD without the subresource",
    lasting_fix="Add `subresources: {status: {}}` to each entry of the CRD's spec.versions.",
    step=repair,
    stage=Stage.SERVER,
    rank=70,
)
