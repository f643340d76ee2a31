"""Look-ups and resends: requests that kubeshim sends itself, with the caller's credentials and nothing more."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from kubeshim.api.documents import MAX_OBJECT_BYTES, object_too_large
from kubeshim.api.http import Request, Response
from kubeshim.proxy import messages
from kubeshim.proxy.authority import pem_of
from kubeshim.proxy.bodies import whole_body
from kubeshim.proxy.chaining import CONNECT_SECONDS
from kubeshim.proxy.handshakes import CIPHERS
from kubeshim.proxy.identity import Identity
from kubeshim.proxy.refusals import unreachable, unusable_credentials

_MOST_POOLS = 64
_OF_THE_CONNECTION = ("host", "connection", "upgrade", *messages.FRAMING)
_READS = ("GET", "HEAD")


class Pools:
    """One pool of connections for each identity."""

    def __init__(self) -> None:
        self._sessions: dict[Identity, aiohttp.ClientSession] = {}

    async def fetch(self, identity: Identity, request: Request) -> Response:
        apiserver = identity.apiserver
        headers = CIMultiDict(field for field in request.headers.items() if field[0].lower() not in _OF_THE_CONNECTION)
        url = f"{apiserver.scheme}://{apiserver.authority}{messages.location(request, apiserver.prefix)}"
        session = await self._session(identity)
        try:
            async with session.request(
                request.method,
                URL(url, encoded=True),
                headers=headers,
                data=request.body or None,
                allow_redirects=False,
                server_hostname=(apiserver.cluster.tls and apiserver.cluster.tls_server_name) or None,
                middlewares=() if request.method in _READS else (_never_twice,),
                **_through_proxy(identity, headers),
            ) as answer:
                return await _read(answer)
        except (aiohttp.ClientError, OSError, _Interrupted) as error:
            never_sent = (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.ConnectionTimeoutError)
            raise unreachable(apiserver, _cause(error), was_sent=not isinstance(error, never_sent)) from None

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _session(self, identity: Identity) -> aiohttp.ClientSession:
        # The most recently used comes last, and certificates that were rotated away drift to the front.
        session = self._sessions.pop(identity) if identity in self._sessions else _new_session(identity)
        self._sessions[identity] = session
        if len(self._sessions) > _MOST_POOLS:
            await self._sessions.pop(next(iter(self._sessions))).close()
        return session


class _Interrupted(Exception):
    """A failure that aiohttp does not answer by sending the request again, as it would a PUT or a DELETE."""


async def _never_twice(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _Interrupted(_cause(error)) from None


class _Connector(aiohttp.TCPConnector):
    def __init__(self, identity: Identity) -> None:
        super().__init__(ssl=_tls_context(identity), limit=0)
        self._apiserver = identity.apiserver

    def _get_ssl_context(self, req: aiohttp.ClientRequest) -> ssl.SSLContext | None:
        """aiohttp would greet an https company proxy with the cluster's authority and the caller's certificate."""
        proxy = self._apiserver.proxy
        if proxy and req.is_ssl() and req.url.origin() == URL(repr(proxy)).origin():
            return _verifying_context(b"")
        return super()._get_ssl_context(req)

    async def _create_direct_connection(self, req: aiohttp.ClientRequest, *rest: Any, **options: Any) -> Any:
        proxy = self._apiserver.proxy
        if not proxy or not proxy.is_socks:
            return await super()._create_direct_connection(req, *rest, **options)
        tls = self._get_ssl_context(req)
        name = (req.server_hostname or self._apiserver.address[0]) if tls else None
        try:
            sock = await proxy.socks_to(self._apiserver.address)
            return await self._loop.create_connection(self._factory, sock=sock, ssl=tls, server_hostname=name)
        except OSError as error:
            raise aiohttp.ClientConnectorError(req.connection_key, error) from None


def _new_session(identity: Identity) -> aiohttp.ClientSession:
    try:
        connector = _Connector(identity)
    except OSError:
        raise unusable_credentials(identity.apiserver) from None
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        auto_decompress=False,
        trust_env=False,
        max_field_size=1 << 20,
    )


def _through_proxy(identity: Identity, headers: CIMultiDict[str]) -> dict[str, Any]:
    proxy = identity.apiserver.proxy
    if not proxy or proxy.is_socks:
        return {}
    if not identity.apiserver.cluster.tls:
        headers.update(proxy.login)
    return {"proxy": repr(proxy), "proxy_headers": proxy.login}


async def _read(answer: aiohttp.ClientResponse) -> Response:
    if answer.method != "HEAD" and (answer.content_length or 0) > MAX_OBJECT_BYTES:
        raise object_too_large()
    raw = bytearray()
    async for chunk in answer.content.iter_any():
        raw += chunk
        if len(raw) > MAX_OBJECT_BYTES:
            raise object_too_large()
    body = whole_body(bytes(raw), answer.headers.get("Content-Encoding", ""), MAX_OBJECT_BYTES, object_too_large)
    return Response(code=answer.status, headers=messages.headers_of(answer.raw_headers), body=body)


def _cause(error: Exception) -> str:
    """Some of aiohttp's messages quote the URL, whose query may be secret."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if isinstance(error, _Interrupted):
        return str(error)
    return getattr(error, "strerror", None) or type(error).__name__


def _tls_context(identity: Identity) -> ssl.SSLContext:
    cluster = identity.apiserver.cluster
    context = _verifying_context(cluster.ca)
    if cluster.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if identity.pair:
        with _briefly_as_file(pem_of(identity.pair)) as path:
            context.load_cert_chain(path)
    return context


def _verifying_context(ca: bytes) -> ssl.SSLContext:
    """Accept what kubectl accepts. The default context is stricter since Python 3.13, and obeys SSLKEYLOGFILE."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(CIPHERS)
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca:
        context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    return context


@contextmanager
def _briefly_as_file(secret: bytes) -> Iterator[str]:
    """The ssl module reads keys only from files. Where it can, this one stays in memory."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("key"), "wb", buffering=0) as memory:
            memory.write(secret)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(secret)
            yield file.name
