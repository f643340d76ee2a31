"""kubeshim's private certificate authority. Only the kubeconfigs that kubeshim generates trust it."""

import ipaddress
import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubeshim.errors import UserError
from kubeshim.kubeconfig.keyring import KeyPair

_AUTHORITY_LIFE = timedelta(days=3650)
_LEAF_LIFE = timedelta(days=90)
_RENEWAL_MARGIN = timedelta(days=30)
_CLOCK_SKEW = timedelta(days=2)
_MOST_LEAVES = 64


class Authority:
    def __init__(self, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
        self.pair = KeyPair([certificate], key)
        self.pem = certificate.public_bytes(serialization.Encoding.PEM)
        self._key = key
        self._leaves: dict[frozenset[str], KeyPair] = {}

    @classmethod
    def new(cls) -> Self:
        key = _new_key()
        name = _name("kubeshim authority")
        signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        certificate = (
            _draft(name, name, key, _AUTHORITY_LIFE)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        return cls(certificate.sign(key, hashes.SHA256()), key)

    @classmethod
    def kept_in(cls, folder: Path) -> Self:
        """Load the folder's authority, creating it the first time and when it is about to expire."""
        file = folder / "authority.pem"
        try:
            if file.exists() and not _is_due((kept := cls._read(file)).pair):
                return kept
            authority = cls.new()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(pem_of(authority.pair))
            os.replace(draft.name, file)
        except OSError as error:
            raise UserError(f"cannot keep the certificate authority in {folder}: {error.strerror}") from error
        return authority

    @classmethod
    def _read(cls, file: Path) -> Self:
        text = file.read_bytes()
        try:
            key = serialization.load_pem_private_key(text, password=None)
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise ValueError("not an elliptic-curve key")
            return cls(x509.load_pem_x509_certificate(text), key)
        except (ValueError, TypeError) as error:
            raise UserError(f"{file} is damaged; delete it, and kubeshim creates a new authority") from error

    def leaf(self, hosts: frozenset[str]) -> KeyPair:
        """Return a server certificate for these names and addresses, renewed well before it expires."""
        if hosts not in self._leaves or _is_due(self._leaves[hosts]):
            if len(self._leaves) >= _MOST_LEAVES:
                self._leaves.clear()
            self._leaves[hosts] = self._issue(hosts)
        return self._leaves[hosts]

    def _issue(self, hosts: frozenset[str]) -> KeyPair:
        key = _new_key()
        certificate = (
            _draft(_name("kubeshim"), self.pair.chain[0].subject, key, _LEAF_LIFE)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, sorted(hosts))), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            # Python 3.13 rejects a certificate without this.
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )
        return KeyPair([certificate.sign(self._key, hashes.SHA256())], key)


def pem_of(pair: KeyPair) -> bytes:
    pem = serialization.Encoding.PEM
    key = pair.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key + b"".join(certificate.public_bytes(pem) for certificate in pair.chain)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.partition("%")[0]))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _is_due(pair: KeyPair) -> bool:
    return pair.chain[0].not_valid_after_utc - datetime.now(UTC) < _RENEWAL_MARGIN
