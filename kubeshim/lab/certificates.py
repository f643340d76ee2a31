"""A throwaway certificate authority, whose certificates and keys are files."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.keyring import KeyPair

LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Certificate(NamedTuple):
    cert: Path
    key: Path


class Issuer:
    def __init__(self, folder: Path, name: str = "lab-ca") -> None:
        self._folder = folder
        self._authority = CertificateAuthority.new(name)
        self.cert, self.key = self._save(self._authority.pair)

    def issue(self, name: str, groups: Sequence[str] = (), hosts: Sequence[str] = ()) -> Certificate:
        """A client certificate for that user and groups, or with `hosts` a server certificate."""
        return self._save(self._authority.issue(name, groups, hosts))

    def _save(self, pair: KeyPair) -> Certificate:
        stem = self._folder / secrets.token_hex(4)
        files = Certificate(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        files.cert.write_bytes(pair.chain[0].public_bytes(Encoding.PEM))
        files.key.write_bytes(pair.key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
        return files
