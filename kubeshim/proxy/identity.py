"""The identity rule: the apiserver sees the caller, and never anyone else.

Tokens travel in headers and need no help. A certificate cannot be relayed, so there are three cases:

- The client showed none. kubeshim shows none.
- It proved a certificate whose key is in the keyring. kubeshim shows that one.
- It is a stranger: it proved some other certificate. kubeshim shows one that nobody trusts, so the apiserver answers
  as it would to any certificate that it rejects. If it might have accepted the stranger's, the request is refused.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Self

from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.proxy.authority import Authority
from kubeshim.proxy.routes import Apiserver


@dataclass(frozen=True)
class Identity:
    """What kubeshim shows to one apiserver for one caller. Connections are shared only between equal identities."""

    apiserver: Apiserver
    # The DER of the certificate that is both proved and known.
    certificate: bytes = field(default=b"", repr=False)
    is_stranger: bool = False
    pair: KeyPair | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, apiserver: Apiserver, proved: bytes) -> Self:
        if not proved or not apiserver.cluster.tls:
            return cls(apiserver)
        if pair := apiserver.cluster.keyring.find(proved):
            return cls(apiserver, proved, pair=pair)
        return cls(apiserver, is_stranger=True, pair=_trusted_by_nobody())


@cache
def _trusted_by_nobody() -> KeyPair:
    return Authority.new().pair
