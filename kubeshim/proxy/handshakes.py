"""TLS towards an apiserver's clients. mitmproxy's own TLS options play no part."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from mitmproxy.connection import Client
from mitmproxy.tls import TlsData
from OpenSSL import SSL, crypto

from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.upstream.identity import Proof
from kubeshim.upstream.routes import Routes
from kubeshim.upstream.tls import CIPHERS


class Handshakes:
    """An addon that goes with the main one."""

    def __init__(self, routes: Routes, leaf_for: Callable[[TlsData], KeyPair]) -> None:
        self._routes = routes
        self._leaf_for = leaf_for
        self._proofs: dict[str, Proof] = {}

    def proved_by(self, client: Client) -> Proof | None:
        return self._proofs.get(client.id)

    def tls_start_client(self, data: TlsData) -> None:
        address = data.context.server.address
        if address and self._routes.apiservers_at(address):
            data.ssl_conn = SSL.Connection(_context_for(self._leaf_for(data)))
            data.ssl_conn.set_accept_state()

    def tls_established_client(self, data: TlsData) -> None:
        # Not from certificate_list: mitmproxy drops a leaf that it cannot parse, and the next one, unproved, moves up.
        if not data.ssl_conn or not (leaf := data.ssl_conn.get_peer_certificate()):
            return
        names: list[bytes] = []
        for link in (leaf, *(data.ssl_conn.get_peer_cert_chain() or ())):
            with suppress(ValueError):
                certificate = link.to_cryptography()
                names += [name.public_bytes() for name in (certificate.issuer, certificate.subject) if name]
        self._proofs[data.conn.id] = Proof(crypto.dump_certificate(crypto.FILETYPE_ASN1, leaf), tuple(names))

    def client_disconnected(self, client: Client) -> None:
        self._proofs.pop(client.id, None)


@lru_cache(maxsize=64)
def _context_for(leaf: KeyPair) -> SSL.Context:
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_min_proto_version(SSL.TLS1_2_VERSION)
    context.set_cipher_list(CIPHERS.encode())
    context.set_mode(SSL.MODE_RELEASE_BUFFERS)
    context.use_certificate(leaf.chain[0])
    for link in leaf.chain[1:]:
        context.add_extra_chain_cert(link)
    context.use_privatekey(leaf.key)  # type: ignore[arg-type]
    # Any certificate will do here: the apiserver is the judge.
    context.set_verify(SSL.VERIFY_PEER, lambda *_: True)
    # Every connection proves its own certificate, once.
    context.set_options(SSL.OP_NO_TICKET | SSL.OP_NO_RENEGOTIATION)
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    context.set_session_id(b"kubeshim")
    return context
