"""A write that was made against the view, sent in the server's terms. It keeps its verb and its query."""

from functools import partial

from kubeshim.api.documents import Json, Object, same
from kubeshim.api.http import JSON_PATCH, Response
from kubeshim.api.paths import Target
from kubeshim.api.status import explained, failure
from kubeshim.call import Call, Need, NeedsLive, Note, Send, Write
from kubeshim.errors import Refusal
from kubeshim.patch.errors import BadPatch
from kubeshim.patch.preconditions import names_a_version, pinned, pinned_patch, resource_version
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import ANY
from kubeshim.view.applies import may_set_atomic_list
from kubeshim.view.edits import carry_over, complete_apply, convert
from kubeshim.view.retry import read_then_write

# The server refuses to replace these, and custom objects, without a resourceVersion. A pin must not get round that.
_NEVER_UNCONDITIONAL = {
    "apiservices",
    "csidrivers",
    "csinodes",
    "csistoragecapacities",
    "customresourcedefinitions",
    "leases",
    "mutatingwebhookconfigurations",
    "poddisruptionbudgets",
    "runtimeclasses",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "validatingwebhookconfigurations",
    "volumeattachments",
}

# What happens if the live object cannot be had. A Response is the server's answer to the write as it was sent, and it
# also stands if the live object changes nothing. A Refusal gives the cause. With None, the write goes without it.
_Fallback = Response | Refusal | None


class WriteBack:
    def __init__(self, call: Call, target: Target, write: Write, send: Send) -> None:
        self._call = call
        self._target = target
        self._write = write
        self._send = send
        self._client_shape = shape_of(call.asked or target)
        # Without a schema a strategic patch cannot be evaluated. An aggregated API may take it all the same.
        self._is_opaque = write.form == "strategic" and shape_of(target) is ANY
        self._is_carried = write.form != "create" and not self._is_opaque
        # The repair for whose sake the live object is read.
        self._repair = call.lenses[0].repair

    async def run(self) -> Response:
        write, lenses = self._write, self._call.lenses
        if self._is_opaque and any(lens.need(write) is Need.REQUIRED for lens in lenses):
            return failure(415, "this strategic patch could drop what the client cannot see; send a merge patch")
        need = Need.NONE
        if self._is_carried:
            need, self._repair = max((lens.need(write), lens.repair) for lens in lenses)
        if need is Need.REQUIRED and write.form == "apply" and not may_set_atomic_list(write.body, self._client_shape):
            # The server itself keeps what such an apply does not name.
            need = Need.WANTED
        if need is Need.REQUIRED:
            cause = "to lose nothing, this write must be compared with the live object; let the caller get that object"
            return await self._with_live(Refusal(self._repair, cause))
        if need is Need.WANTED:
            return await self._with_live(None)
        try:
            plain = self._converted(None)
        except NeedsLive as refusal:
            if write.form == "create":
                raise
            self._repair = refusal.repair
            return await self._with_live(refusal)
        answer = await self._send(plain)
        if write.form == "json" and answer.code == 422:
            # The patch may depend on something that only the view has, such as a list that was filled in.
            return await self._with_live(answer)
        return answer

    async def _with_live(self, fallback: _Fallback) -> Response:
        retries = self._is_carried and not names_a_version(self._write.body)
        try:
            return await read_then_write(self._call, self._target, partial(self._attempt, fallback), retries)
        except BadPatch as error:
            raise Refusal(self._repair, str(error), error.code) from None

    async def _attempt(self, fallback: _Fallback, found: Response) -> Response:
        if not found.ok:
            return await self._without_live(found, fallback)
        live = found.json()
        if not self._is_carried:
            return await self._send(self._converted(live))
        if self._write.form == "apply":
            return await self._send_pinned(live, complete_apply(self._call, self._target, self._write, live))
        try:
            result, as_sent = carry_over(self._call, self._target, self._write, live)
        except BadPatch:
            if isinstance(fallback, Response):
                return fallback
            raise
        if as_sent and isinstance(fallback, Response):
            return fallback
        if as_sent and self._write.form != "json":
            return await self._send_pinned(live, self._write.body)
        if self._write.form == "replace":
            return await self._send_pinned(live, result)
        request = self._call.request.with_json(pinned_patch(live, result)).with_header("Content-Type", JSON_PATCH)
        return await self._send(self._call.with_request(request))

    async def _without_live(self, found: Response, fallback: _Fallback) -> Response:
        if isinstance(fallback, Response):
            return fallback
        if fallback is None:
            try:
                plain = self._converted(None)
            except NeedsLive as refusal:
                fallback = refusal
            else:
                return await self._send(plain)
        if found.code != 404:
            self._call.note(Note(fallback.repair, str(fallback), "refused"))
            return explained(found, str(fallback))
        # An apply creates the object, and so does a replace for some kinds.
        if self._write.form in ("replace", "apply"):
            return await self._send(self._with_body(convert(self._call, Write("create", self._write.body), None)))
        return found

    async def _send_pinned(self, live: Object, body: Object) -> Response:
        never_unconditional = shape_of(self._target) is ANY or self._target.plural in _NEVER_UNCONDITIONAL
        must_name_a_version = self._write.form == "replace" and never_unconditional
        if not resource_version(body) and not must_name_a_version:
            body = pinned(live, body)
        return await self._send(self._with_body(body))

    def _converted(self, live: Object | None) -> Call:
        if self._write.form == "json":
            return self._call
        return self._with_body(convert(self._call, self._write, live))

    def _with_body(self, body: Json) -> Call:
        if same(body, self._write.body):
            return self._call
        return self._call.with_request(self._call.request.with_document(body))
