"""kubeshim report: explain a capture."""

import argparse
import json
import os
import sys
from pathlib import Path

from msgspec import to_builtins

from kubeshim.capture.files import Reader
from kubeshim.capture.report import har, page, text
from kubeshim.capture.report.findings import Findings, findings_of
from kubeshim.capture.report.visits import visits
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
    findings, report = _render(reader, arguments.format)
    if arguments.output:
        _save(report, arguments.output)
    else:
        sys.stdout.buffer.write(report.encode())
    if arguments.output or arguments.format != "text":
        for gap in findings.gaps:
            print(f"kubeshim: {printable(gap)}", file=sys.stderr)
    return int(arguments.check and findings.needs_kubeshim)


def _render(reader: Reader, form: str) -> tuple[Findings, str]:
    stream = visits(reader, most_events={"html": page.MOST_EVENTS, "har": None}.get(form, 0))
    # The other formats show no single requests, and so need no memory for them.
    kept = sorted(stream, key=lambda visit: visit.record.started) if form in ("html", "har") else []
    findings = findings_of(kept or stream, reader)
    match form:
        case "html":
            return findings, page.render(findings, kept)
        case "har":
            return findings, har.render(kept)
        case "json":
            return findings, json.dumps(to_builtins(findings), indent=2) + "\n"
    return findings, text.render(findings)


def _save(report: str, path: Path) -> None:
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(report.encode())
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
