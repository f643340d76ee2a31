"""kubeshim webhook --listen HOST:PORT --tls-cert-file FILE --tls-private-key-file FILE [OPTIONS]"""

import argparse
import asyncio
import logging
from pathlib import Path

from kubeshim.cli import options, sidecar_options
from kubeshim.errors import UserError
from kubeshim.observe import log
lazy from kubeshim.webhook.certificate import RotatingCertificate
lazy from kubeshim.webhook.server import Webhook


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It injects each pod that the apiserver sends to /inject. config/webhook selects those by label."
    options.add_address(parser, "--listen", "serve /inject, /healthz, /readyz and /metrics in TLS")
    options.add(parser, "--tls-cert-file", "FILE", "the certificate, in PEM; read again when it changes", type=Path)
    options.add(parser, "--tls-private-key-file", "FILE", "its key", type=Path)
    options.add_address(parser, "--admin-listen", "serve health and metrics without TLS too")
    sidecar_options.add(parser, default_form="by the cluster's release")


def execute(arguments: argparse.Namespace) -> int:
    # Each may come from a variable, so argparse cannot require them.
    if not (arguments.listen and arguments.tls_cert_file and arguments.tls_private_key_file):
        raise UserError("the webhook needs --listen, --tls-cert-file and --tls-private-key-file")
    log.start(logging.INFO, arguments.log_format, as_service=True)
    chosen = sidecar_options.read(arguments)
    certificate = RotatingCertificate(arguments.tls_cert_file, arguments.tls_private_key_file)
    asyncio.run(Webhook(chosen, certificate).run(arguments.listen, arguments.admin_listen))
    return 0
