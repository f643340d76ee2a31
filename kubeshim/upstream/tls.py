"""TLS towards a server. asyncio's own would keep a buffer of 256 KiB for every open watch."""

import os
import ssl
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# Go accepts 1024-bit RSA keys, which OpenSSL's default level does not.
CIPHERS = "DEFAULT:@SECLEVEL=1"

# OpenSSL's buffers keep the size of the most that they ever held, so they get about one record at a time.
_RECORD_BYTES = 17 << 10
_CERTIFICATE_REQUEST = 22, 13

Read = Callable[[], Awaitable[bytes]]
Write = Callable[[bytes], None]


class TlsStream:
    def __init__(self, read: Read, write: Write, context: ssl.SSLContext, server_name: str) -> None:
        self._read_below, self._write_below = read, write
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=server_name.rstrip("."))
        self.has_ended = False
        # How long the server took to answer the first message of the handshake.
        self.round_trip_seconds = 0.0

    @property
    def certificate_request(self) -> bytes:
        """The handshake message that names the issuers which the server accepts. See `keep_certificate_requests`."""
        return getattr(self._session, "certificate_request", b"")

    async def shake_hands(self) -> None:
        while True:
            try:
                self._session.do_handshake()
                return
            except ssl.SSLWantReadError:
                pass
            finally:
                self._write_below(self._outgoing.read())
            sent_at = time.monotonic()
            if not (data := await self._read_below()):
                raise ConnectionError("it hung up during the TLS handshake")
            self.round_trip_seconds = self.round_trip_seconds or time.monotonic() - sent_at
            self._incoming.write(data)

    def write(self, data: bytes) -> None:
        records = []
        for start in range(0, len(data), _RECORD_BYTES):
            self._session.write(data[start : start + _RECORD_BYTES])
            records.append(self._outgoing.read())
        self._write_below(b"".join(records))

    async def read(self) -> bytes:
        pieces: list[bytes] = []
        # The end of the handshake may have brought the first record with it.
        self._decrypt_into(pieces)
        while not pieces and not self.has_ended and (data := await self._read_below()):
            for start in range(0, len(data), _RECORD_BYTES):
                self._incoming.write(data[start : start + _RECORD_BYTES])
                self._decrypt_into(pieces)
        return b"".join(pieces)

    def _decrypt_into(self, pieces: list[bytes]) -> None:
        while self._incoming.pending and not self.has_ended:
            try:
                pieces.append(self._session.read(_RECORD_BYTES))
            except ssl.SSLWantReadError:
                return
            self.has_ended = not pieces[-1]


def client_context(ca: bytes = b"", insecure: bool = False, key_and_chain: bytes = b"") -> ssl.SSLContext:
    """Accept what kubectl accepts. The default context is stricter, and obeys SSLKEYLOGFILE."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(CIPHERS)
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca:
        context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    if key_and_chain:
        with _briefly_as_file(key_and_chain) as path:
            context.load_cert_chain(path)
    return context


@cache
def company_proxy_context() -> ssl.SSLContext:
    return client_context()


def keep_certificate_requests(context: ssl.SSLContext) -> None:
    """The ssl module tells which issuers a server accepts only through its callback for handshake messages."""

    def keep(session: Any, direction: str, version: int, content: int, message: int, data: bytes) -> None:
        if (content, message) == _CERTIFICATE_REQUEST:
            session.certificate_request = data

    context._msg_callback = keep  # type: ignore[attr-defined]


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
