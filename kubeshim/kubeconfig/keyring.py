"""The private keys of client certificates.

A TLS identity cannot be relayed, so kubeshim needs the key of the certificate that a client has just proved to be its
own. A keyring answers that one question, and has no default certificate to lend.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

# PEM text, or a file that holds it and may be rotated.
Pem = bytes | Path

_MOST_REMEMBERED = 256


class KeyPair(NamedTuple):
    # The client's certificate, then any intermediates.
    chain: tuple[x509.Certificate, ...]
    key: PrivateKeyTypes


@dataclass(eq=False, repr=False)
class Keyring:
    # The certificate and the key of each user in the kubeconfig.
    sources: tuple[tuple[Pem, Pem], ...] = ()
    # Where credential plugins leave theirs, as NAME.crt and NAME.key.
    folder: Path | None = None

    def __post_init__(self) -> None:
        self._added: deque[tuple[Pem, Pem]] = deque(maxlen=_MOST_REMEMBERED)
        # A client may go on using a certificate after its file has been replaced. A miss raises, and so is not kept.
        self._remembered = lru_cache(_MOST_REMEMBERED)(lambda certificate: next(self._pairs_of(certificate)))

    def add(self, certificate: bytes, key: bytes) -> None:
        """Keep a pair that a script has handed over, in memory."""
        if (certificate, key) not in self._added:
            self._added.appendleft((certificate, key))

    def find(self, certificate: bytes) -> KeyPair | None:
        """Return the pair of exactly this certificate, given as DER."""
        try:
            return self._remembered(certificate)
        except StopIteration:
            return None

    def _pairs_of(self, certificate: bytes) -> Iterator[KeyPair]:
        sources = [*self._added, *self.sources]
        if self.folder:
            sources += [(file, file.with_suffix(".key")) for file in self.folder.glob("*.crt")]
        for chain_source, key_source in sources:
            # One user's missing or half-rotated files must not shut out another.
            with suppress(OSError, ValueError, TypeError, UnsupportedAlgorithm):
                chain = x509.load_pem_x509_certificates(_read(chain_source))
                if chain[0].public_bytes(Encoding.DER) == certificate:
                    key = load_pem_private_key(_read(key_source), password=None)
                    if key.public_key() == chain[0].public_key():
                        yield KeyPair(tuple(chain), key)


def _read(source: Pem) -> bytes:
    if isinstance(source, Path):
        return source.read_bytes()
    return source
