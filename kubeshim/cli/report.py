"""kubeshim report: explain a capture."""

import argparse
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import to_builtins

from kubeshim.capture.files import Reader
from kubeshim.capture.report import har, page, text
from kubeshim.capture.report.exchanges import exchanges_in
from kubeshim.capture.report.findings import Findings, findings_of
from kubeshim.capture.report.spool import Spool
from kubeshim.errors import UserError
from kubeshim.observe.log import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capture", metavar="CAPTURE", type=Path, help="a file written by --capture")
    parser.add_argument("--format", choices=("text", "json", "html", "har"), default="text", help="default: text")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write here, not to standard output")
    parser.add_argument("--check", action="store_true", help="exit with status 1 if any repair was needed")


def execute(arguments: argparse.Namespace) -> int:
    reader = Reader(arguments.capture)
    if arguments.output and reader.reads(arguments.output):
        raise UserError(f"--output {arguments.output} would overwrite the capture")
    try:
        with TemporaryFile() as scratch:
            findings, pieces = _render(reader, arguments.format, Spool(scratch))
            _write(pieces, arguments.output)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write {error.filename or 'the report'}: {error.strerror}") from error
    if arguments.output or arguments.format != "text":
        for gap in findings.gaps:
            print(f"kubeshim: {printable(gap)}", file=sys.stderr)
    return int(arguments.check and findings.needs_kubeshim)


def _render(reader: Reader, form: str, spool: Spool) -> tuple[Findings, Iterable[str]]:
    if form == "html":
        findings = findings_of(spool.keep(exchanges_in(reader, page.MOST_EVENTS)), reader)
        return findings, page.render(findings, spool)
    if form == "har":
        return findings_of(spool.keep(exchanges_in(reader, most_events=None)), reader), har.render(spool)
    findings = findings_of(exchanges_in(reader, most_events=0), reader)
    return findings, [json.dumps(to_builtins(findings), indent=2) + "\n" if form == "json" else text.render(findings)]


def _write(pieces: Iterable[str], path: Path | None) -> None:
    with open(path or 1, "wb", closefd=bool(path), opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines(map(str.encode, pieces))
