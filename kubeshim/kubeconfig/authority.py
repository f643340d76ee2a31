"""kubeshim's private certificate authority. Only the kubeconfigs that kubeshim generates trust it."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubeshim import files
from kubeshim.errors import UserError
from kubeshim.kubeconfig.keyring import KeyPair

_AUTHORITY_LIFE = timedelta(days=3650)
_LEAF_LIFE = timedelta(days=90)
_RENEWAL_MARGIN = timedelta(days=30)
_CLOCK_SKEW = timedelta(days=2)
_MOST_LEAVES = 64
_AUTHORITY_USAGE = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class CertificateAuthority:
    def __init__(self, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
        self.pair = KeyPair((certificate,), key)
        self.pem = certificate.public_bytes(serialization.Encoding.PEM)
        self._key = key
        self._leaves = lru_cache(_MOST_LEAVES)(lambda hosts: self.issue("kubeshim", hosts=sorted(hosts)))

    @classmethod
    def new(cls, name: str = "kubeshim authority") -> Self:
        key = _new_key()
        certificate = (
            _draft(_subject(name), _subject(name), key, _AUTHORITY_LIFE)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_AUTHORITY_USAGE, critical=True)
        )
        return cls(certificate.sign(key, hashes.SHA256()), key)

    @classmethod
    def kept_in(cls, folder: Path) -> Self:
        """Load the folder's authority, creating it the first time and when it is about to expire."""
        file = folder / "authority.pem"
        try:
            if file.exists():
                kept = cls._read(file)
                if not _expires_soon(kept.pair):
                    return kept
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot keep the certificate authority in {folder}: {error.strerror}") from error
        authority = cls.new()
        files.write(file, pem_of(authority.pair))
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
        if _expires_soon(self._leaves(hosts)):
            self._leaves.cache_clear()
        return self._leaves(hosts)

    def issue(self, name: str, groups: Sequence[str] = (), hosts: Sequence[str] = ()) -> KeyPair:
        """Return a server certificate for `hosts`, or without them a client certificate for that user and groups."""
        key, purpose = _new_key(), ExtendedKeyUsageOID.CLIENT_AUTH
        draft = _draft(_subject(name, groups), self.pair.chain[0].subject, key, _LEAF_LIFE)
        if hosts:
            purpose = ExtendedKeyUsageOID.SERVER_AUTH
            draft = draft.add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        draft = draft.add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
        # Python 3.13 rejects a certificate without this.
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return KeyPair((draft.add_extension(issuer, critical=False).sign(self._key, hashes.SHA256()),), key)


def pem_of(pair: KeyPair) -> bytes:
    pem = serialization.Encoding.PEM
    key = pair.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key + b"".join(certificate.public_bytes(pem) for certificate in pair.chain)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _subject(name: str, groups: Sequence[str] = ()) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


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


def _expires_soon(pair: KeyPair) -> bool:
    return pair.chain[0].not_valid_after_utc - datetime.now(UTC) < _RENEWAL_MARGIN
