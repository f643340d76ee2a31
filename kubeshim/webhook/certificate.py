"""The webhook's certificate, which is read again when its files change."""

import logging
import ssl
from pathlib import Path

from cryptography import x509

from kubeshim.errors import UserError

logger = logging.getLogger(__name__)


class RotatingCertificate:
    def __init__(self, certificate: Path, key: Path) -> None:
        self._certificate, self._key = certificate, key
        self._contents: tuple[bytes, bytes] | None = None
        self._last_error = ""
        self._load()
        # The listener keeps this context, and each handshake moves on from it to the newest one.
        self.context = self._newest
        self.context.sni_callback = self._use_newest

    def refresh(self) -> None:
        """While the files are missing or do not match, as between two writes, the last good pair stays in use."""
        try:
            self._load()
            self._last_error = ""
        except UserError as error:
            if str(error) != self._last_error:
                logger.warning("%s; the previous certificate stays in use", error)
            self._last_error = str(error)

    def _load(self) -> None:
        try:
            contents = self._certificate.read_bytes(), self._key.read_bytes()
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from error
        if contents == self._contents:
            return
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # Without a password, an encrypted key would make OpenSSL ask for one at the terminal.
            context.load_cert_chain(self._certificate, self._key, password="")
            expiry = x509.load_pem_x509_certificate(contents[0]).not_valid_after_utc
        except (OSError, ValueError) as error:
            pair = f"{self._certificate} and {self._key}"
            raise UserError(f"{pair} are not a certificate and its unencrypted key, in PEM") from error
        self._contents, self._newest, self.expiry = contents, context, expiry
        logger.info("the certificate is valid until %s", expiry.isoformat())

    def _use_newest(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._newest
