"""kubeshim wait HOST:PORT"""

import argparse
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from kubeshim.errors import UserError
from kubeshim.launch.listen_address import ListenAddress

_SECONDS = 120


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="HOST:PORT", help="what `kubeshim serve` was given as --admin-listen")


def execute(arguments: argparse.Namespace) -> int:
    try:
        address = ListenAddress.parse(arguments.address)
    except ValueError:
        raise UserError(f"expected HOST:PORT, not {arguments.address!r}") from None
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, HTTPException), closing(HTTPConnection(*address, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            if connection.getresponse().status == 200:
                return 0
        time.sleep(0.1)
    raise UserError(f"nothing at {arguments.address} was ready within {_SECONDS} seconds")
