"""TLS on both sides of an apiserver's traffic. mitmproxy's own TLS options, `client_certs` above all, play no part."""

import ipaddress
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from cryptography import x509
from mitmproxy.connection import Client, Server
from mitmproxy.proxy.context import Context
from mitmproxy.tls import TlsData
from OpenSSL import SSL, crypto

from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.proxy.identity import Identity
from kubeshim.proxy.refusals import unknown_certificate, unusable_credentials
from kubeshim.proxy.relay import Relays
from kubeshim.proxy.routes import Routes

# Go accepts 1024-bit RSA keys, which OpenSSL's default level does not.
CIPHERS = "DEFAULT:@SECLEVEL=1"

_MOST_CONTEXTS = 64
_NEVER_CHECK_SUBJECT = 0x20


class Handshakes:
    """An addon that goes with the main one."""

    def __init__(self, routes: Routes, relays: Relays, leaf_for: Callable[[Context], KeyPair]) -> None:
        self._routes = routes
        self._relays = relays
        self._leaf_for = leaf_for
        self._contexts: dict[x509.Certificate, SSL.Context] = {}
        self._proved: dict[str, bytes] = {}

    def proved_by(self, client: Client) -> bytes:
        """Return the DER of the certificate whose key this connection has shown that it holds, if any."""
        return self._proved.get(client.id, b"")

    def tls_start_client(self, data: TlsData) -> None:
        address = data.context.server.address
        if not address or not self._routes.apiservers_at(address):
            return
        leaf = self._leaf_for(data.context)
        if leaf.chain[0] not in self._contexts:
            if len(self._contexts) >= _MOST_CONTEXTS:
                self._contexts.clear()
            self._contexts[leaf.chain[0]] = _towards_clients(leaf)
        data.ssl_conn = SSL.Connection(self._contexts[leaf.chain[0]])
        data.ssl_conn.set_accept_state()

    def tls_established_client(self, data: TlsData) -> None:
        # Not from certificate_list: mitmproxy drops a leaf that it cannot parse, and the next one, unproved, moves up.
        if data.ssl_conn and (certificate := data.ssl_conn.get_peer_certificate()):
            self._proved[data.conn.id] = crypto.dump_certificate(crypto.FILETYPE_ASN1, certificate)

    def tls_start_server(self, data: TlsData) -> None:
        relay = self._relays.of_client(data.context.client)
        if not relay or not isinstance(data.conn, Server) or not data.conn.address:
            return
        cluster = relay.identity.apiserver.cluster
        if data.conn.address != cluster.address:
            data.ssl_conn = dial_company_proxy(data.conn.address[0])
            return
        data.conn.sni = relay.identity.apiserver.tls_name
        try:
            data.ssl_conn = _dial(_towards_apiserver(relay.identity), data.conn.sni)
        except (ValueError, TypeError, SSL.Error):
            relay.failure = unusable_credentials(relay.identity.apiserver)

    def tls_established_server(self, data: TlsData) -> None:
        relay = self._relays.of_client(data.context.client)
        if relay and relay.identity.is_stranger and data.ssl_conn:
            accepted = {name.der() for name in data.ssl_conn.get_client_ca_list()}
            chain = [x509.load_pem_x509_certificate(link.to_pem()) for link in data.context.client.certificate_list]
            if any(name.public_bytes() in accepted for link in chain for name in (link.issuer, link.subject)):
                relay.failure = unknown_certificate()

    def client_disconnected(self, client: Client) -> None:
        self._proved.pop(client.id, None)


def dial_company_proxy(host: str) -> SSL.Connection:
    return _dial(_towards_company_proxies(), host)


def _dial(context: SSL.Context, name: str) -> SSL.Connection:
    """Start a handshake that checks the server's name. pyOpenSSL has no public call for that."""
    connection = SSL.Connection(context)
    openssl: Any = vars(SSL)["_lib"]
    checks = openssl.SSL_get0_param(vars(connection)["_ssl"])
    openssl.X509_VERIFY_PARAM_set_hostflags(checks, _NEVER_CHECK_SUBJECT)
    try:
        packed = ipaddress.ip_address(name).packed
        is_checked = openssl.X509_VERIFY_PARAM_set1_ip(checks, packed, len(packed))
    except ValueError:
        encoded = name.removesuffix(".").encode("idna")
        connection.set_tlsext_host_name(encoded)
        is_checked = openssl.X509_VERIFY_PARAM_set1_host(checks, encoded, len(encoded))
    if not is_checked:
        raise ValueError(f"{name!r} cannot be checked against a certificate")
    connection.set_connect_state()
    return connection


def _towards_clients(leaf: KeyPair) -> SSL.Context:
    context = _context(leaf)
    # Any certificate will do here: the apiserver is the judge.
    context.set_verify(SSL.VERIFY_PEER, lambda *_: True)
    # Every connection proves its own certificate, once.
    context.set_options(SSL.OP_NO_TICKET | SSL.OP_NO_RENEGOTIATION)
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    context.set_session_id(b"kubeshim")
    return context


@lru_cache(maxsize=_MOST_CONTEXTS)
def _towards_apiserver(identity: Identity) -> SSL.Context:
    cluster = identity.apiserver.cluster
    context = _context(identity.pair)
    if cluster.insecure:
        return context
    context.set_verify(SSL.VERIFY_PEER)
    if not cluster.ca:
        context.set_default_verify_paths()
        return context
    store = context.get_cert_store()
    assert store
    # As in kubectl, the kubeconfig's authority need not be a root.
    store.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)
    for certificate in x509.load_pem_x509_certificates(cluster.ca):
        store.add_cert(crypto.X509.from_cryptography(certificate))
    return context


@lru_cache(maxsize=1)
def _towards_company_proxies() -> SSL.Context:
    context = _context(None)
    context.set_verify(SSL.VERIFY_PEER)
    context.set_default_verify_paths()
    return context


def _context(pair: KeyPair | None) -> SSL.Context:
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_min_proto_version(SSL.TLS1_2_VERSION)
    context.set_cipher_list(CIPHERS.encode())
    context.set_mode(SSL.MODE_RELEASE_BUFFERS)
    if pair:
        context.use_certificate(pair.chain[0])
        for link in pair.chain[1:]:
            context.add_extra_chain_cert(link)
        context.use_privatekey(pair.key)  # type: ignore[arg-type]
    return context
