"""--target, which `doctor` and `report` share."""

import argparse
import re

_RELEASE = re.compile(r"v?1\.([1-9][0-9]{0,2})(\.[0-9]+([-+].*)?)?")


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", metavar="1.N", type=_minor, help="say what will break on this Kubernetes release")


def _minor(text: str) -> int:
    release = _RELEASE.fullmatch(text)
    if release is None:
        raise argparse.ArgumentTypeError(f"expected a Kubernetes release such as 1.34, not {text!r}")
    return int(release[1])
