"""The identity rule: the apiserver sees the caller, and never anyone else.

Tokens travel in headers and need no help. A certificate cannot be relayed, so there are three cases:

- The client showed none. kubeshim shows none.
- It proved a certificate whose key is in the keyring. kubeshim shows that one.
- It is a stranger: it proved some other certificate. kubeshim shows one that nobody trusts, so the apiserver answers
  as it would to any certificate that it rejects. If it might have accepted the stranger's, the request is refused.
"""

import ssl
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple, Self

from kubeshim.errors import IDENTITY, Refusal
from kubeshim.kubeconfig.authority import CertificateAuthority, pem_of
from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.upstream.connection import Connection
from kubeshim.upstream.routes import Apiserver
from kubeshim.upstream.tls import client_context, keep_certificate_requests


class Proof(NamedTuple):
    """What a client showed in its handshake, as DER."""

    # The certificate whose key it holds.
    certificate: bytes
    # The subjects and issuers of that certificate and of those that came with it. Nothing proves them.
    names: tuple[bytes, ...]


@dataclass(frozen=True)
class Identity:
    """What kubeshim shows to one apiserver for one caller. Connections are shared only between equal identities."""

    apiserver: Apiserver
    # The DER of the certificate that is both proved and known.
    certificate: bytes = field(default=b"", repr=False)
    is_stranger: bool = False
    pair: KeyPair | None = field(default=None, compare=False, repr=False)
    strangers_names: tuple[bytes, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, apiserver: Apiserver, proof: Proof | None) -> Self:
        if not proof or not apiserver.cluster.tls:
            return cls(apiserver)
        if pair := apiserver.cluster.keyring.find(proof.certificate):
            return cls(apiserver, proof.certificate, pair=pair)
        return cls(apiserver, is_stranger=True, pair=_trusted_by_nobody(), strangers_names=proof.names)

    def check(self, connection: Connection) -> None:
        """Refuse a stranger whose issuer the apiserver has named as one that it accepts."""
        if not self.is_stranger or not connection.tls:
            return
        if any(name in connection.tls.certificate_request for name in self.strangers_names):
            raise Refusal(
                IDENTITY,
                "this client certificate cannot be passed on, because its key is not in kubeshim's kubeconfig; "
                "add its user to that kubeconfig, or use a token",
                401,
            )


@lru_cache(maxsize=256)
def tls_context(identity: Identity) -> ssl.SSLContext | None:
    cluster = identity.apiserver.cluster
    if not cluster.tls:
        return None
    context = client_context(cluster.ca, cluster.insecure, pem_of(identity.pair) if identity.pair else b"")
    context.hostname_checks_common_name = cluster.name_check == "common-name"
    if cluster.name_check == "none":
        context.check_hostname = False
    if identity.is_stranger:
        keep_certificate_requests(context)
    return context


@cache
def _trusted_by_nobody() -> KeyPair:
    return CertificateAuthority.new().pair
