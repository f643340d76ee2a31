"""The apiserver as one caller reaches it: what the repairs know as their Upstream."""

import time
from contextlib import closing
from typing import Self

from msgspec.structs import replace

from kubeshim.api.documents import MAX_OBJECT_BYTES, object_too_large
from kubeshim.api.http import Request, Response
from kubeshim.api.paths import target_of
from kubeshim.errors import UNREACHABLE, Refusal
from kubeshim.upstream.answer import Answer
from kubeshim.upstream.bodies import decompressed, read_whole
from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.connection import Connection, Route, UpstreamError
from kubeshim.upstream.http1 import has_body
from kubeshim.upstream.identity import Identity, tls_context
from kubeshim.upstream.pool import Pool


class ApiserverClient:
    """A context manager: on leaving it, the answers that nobody read to their end are closed."""

    def __init__(self, pool: Pool, identity: Identity, proxy: CompanyProxy | None) -> None:
        self._pool = pool
        self._identity = identity
        self._proxy = proxy
        self.apiserver = identity.apiserver
        self._answers: list[Answer] = []
        self.discovery = identity.apiserver.discovery

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for answer in self._answers:
            answer.close()

    async def send(self, request: Request, stream: bool = False) -> Response:
        try:
            answer = await self._ask(request)
            response = await self._response_of(answer, stream)
        except UpstreamError as error:
            raise self._unreachable(str(error), request, error.was_sent) from None
        if answer.request is request or not answer.compression:
            return response
        # kubeshim asked for the compression, and so the client must never get it.
        if response.streaming:
            return replace(response, stream=aiter(answer))
        return replace(response, compressed=None)

    async def _response_of(self, answer: Answer, stream: bool) -> Response:
        code, headers = answer.code, answer.headers
        expects_body = has_body(answer.request.method, code)
        if code == 101 or (stream and 200 <= code < 300 and expects_body):
            self._answers = [answer, *(earlier for earlier in self._answers if not earlier.is_closed)]
            return Response(code=code, headers=headers, stream=answer)
        with closing(answer):
            if expects_body and int(headers.get("Content-Length", 0)) > MAX_OBJECT_BYTES:
                raise object_too_large()
            body = await read_whole(answer.raw(), MAX_OBJECT_BYTES, object_too_large)
        response = Response(code=code, headers=headers, body=body)
        return await decompressed(
            response, answer.compression, MAX_OBJECT_BYTES, object_too_large, must_inflate=not stream
        )

    async def _ask(self, request: Request) -> Answer:
        apiserver = self.apiserver
        try:
            route = Route(apiserver.address, self._proxy, tls_context(self._identity), apiserver.tls_name)
        except OSError, ValueError:
            cause = "the kubeconfig's certificate-authority or client certificate is unusable"
            raise self._unreachable(cause, request, was_sent=False) from None
        target = target_of(request)
        location = apiserver.prefix + request.location
        is_private = target is not None and target.is_connection
        began = time.monotonic()
        answer = await self._pool.send(route, apiserver.authority, location, request, is_private, self._prepare)
        apiserver.saw_round_trip(time.monotonic() - began)
        return answer

    def _prepare(self, request: Request, connection: Connection) -> Request:
        """Python clients never ask for gzip. It makes a list from afar quicker, and one from nearby slower."""
        self._identity.check(connection)
        if connection.tls:
            self.apiserver.saw_round_trip(connection.tls.round_trip_seconds)
        if not self.apiserver.is_distant or request.headers.get("Accept-Encoding", "identity") != "identity":
            return request
        target = target_of(request)
        if not target or target.verb != "list" or request.method != "GET":
            return request
        return request.with_header("Accept-Encoding", "gzip")

    def _unreachable(self, cause: str, request: Request, was_sent: bool) -> Refusal:
        where = f"the apiserver at {self.apiserver.authority}"
        if self._proxy:
            where += f" (through {self._proxy!r})"
        if was_sent and request.is_read:
            return Refusal(UNREACHABLE, f"{where} broke off: {cause}", 502)
        if was_sent:
            return Refusal(UNREACHABLE, f"{where} broke off, and may have carried the request out: {cause}", 502)
        return Refusal(UNREACHABLE, f"cannot reach {where}: {cause}", 503)
