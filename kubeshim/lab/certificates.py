"""A throwaway certificate authority."""

import ipaddress
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Certificate(NamedTuple):
    cert: Path
    key: Path


class Issuer:
    def __init__(self, folder: Path, name: str = "lab-ca") -> None:
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(name, ())
        # Digital signature, certificate signing and CRL signing.
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.cert, self.key = self._sign(self._name, self._key, [x509.BasicConstraints(True, None), usage])

    def issue(self, name: str, groups: Sequence[str] = (), hosts: Sequence[str] = ()) -> Certificate:
        """A client certificate for that user and groups, or with `hosts` a server certificate."""
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        extensions: list[x509.ExtensionType] = [x509.ExtendedKeyUsage([purpose])]
        if hosts:
            extensions.append(x509.SubjectAlternativeName(map(_host_name, hosts)))
        return self._sign(_subject(name, groups), ec.generate_private_key(ec.SECP256R1()), extensions)

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extensions: Sequence[x509.ExtensionType]
    ) -> Certificate:
        now, serial = datetime.now(UTC), x509.random_serial_number()
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), serial, now - timedelta(days=1), now + timedelta(days=30)
        )
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ]
        for extension in [*extensions, *identifiers]:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        stem, pem = self._folder / secrets.token_hex(4), serialization.Encoding.PEM
        files = Certificate(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        files.cert.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        files.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        )
        return files


def _subject(name: str, groups: Sequence[str]) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


Authority = Issuer
