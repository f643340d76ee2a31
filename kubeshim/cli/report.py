"""kubeshim report: explain a capture or an audit log."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import to_builtins

from kubeshim.capture.files import parts_of, real_path
from kubeshim.capture.report import audit_events, from_capture, page, text
from kubeshim.capture.report.exchanges import exchanges_in
from kubeshim.capture.report.findings import Findings
from kubeshim.capture.report.inputs import InputFile
from kubeshim.capture.report.reader import Reader
from kubeshim.capture.report.spool import Spool
from kubeshim.cli.target import add_target
from kubeshim.errors import UserError
from kubeshim.observe.log import printable
lazy from kubeshim.capture.report import from_audit, har


def configure(parser: argparse.ArgumentParser) -> None:
    about = "a file written by --capture, or the apiserver's audit log; plain or gzipped, or - for standard input"
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help=about)
    add_target(parser)
    parser.add_argument("--format", choices=("text", "json", "html", "har"), default="text", help="default: text")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write here, not to standard output")
    parser.add_argument(
        "--check", action="store_true", help="exit with status 1 if a repair is needed, or a call will break"
    )


def execute(arguments: argparse.Namespace) -> int:
    # A file that is named twice is read once.
    paths = {real_path(path): path for path in arguments.files}
    if arguments.output and any(real_path(arguments.output) in parts_of(path) for path in paths):
        raise UserError(f"--output {arguments.output} would overwrite the report's input")
    files = [InputFile(path) for path in paths.values()]
    try:
        with TemporaryFile() as scratch:
            spool = Spool(scratch)
            findings = _read(files, arguments.format, arguments.target, spool)
            _write(_render(findings, arguments.format, spool), arguments.output)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write {error.filename or 'the report'}: {error.strerror}") from error
    if arguments.output or arguments.format != "text":
        for gap in findings.gaps:
            print(f"kubeshim: {printable(gap)}", file=sys.stderr)
    if arguments.check and not findings.ok:
        return 1
    return 0


def _read(files: Sequence[InputFile], form: str, target: int | None, spool: Spool) -> Findings:
    """For html and har, which show single requests, also keep those in the spool."""
    # The first file that is not empty tells the kind of input. An audit log is empty just after its rotation.
    first = next(filter(_has_content, files), files[0])
    if audit_events.is_audit_log(first):
        if form == "har":
            raise UserError("an audit log holds no traffic for --format har; choose text, json or html")
        return from_audit.findings_of(files, target)
    if _has_content(first) and b"kubeshim-capture" not in first.first_line:
        raise UserError(
            f"{first.name} is not a kubeshim capture, nor an audit log of audit.k8s.io events in JSON Lines"
        )
    reader = Reader(files)
    if form == "html":
        return from_capture.findings_of(spool.keep(exchanges_in(reader, page.MOST_EVENTS)), reader, target)
    if form == "har":
        return from_capture.findings_of(spool.keep(exchanges_in(reader, most_events=None)), reader, target)
    return from_capture.findings_of(exchanges_in(reader, most_events=0), reader, target)


def _has_content(file: InputFile) -> bool:
    return bool(file.first_line) or file.is_truncated


def _render(findings: Findings, form: str, spool: Spool) -> Iterable[str]:
    if form == "html":
        return page.render(findings, spool)
    if form == "har":
        return har.render(spool)
    if form == "json":
        return chain(json.JSONEncoder(indent=2).iterencode(to_builtins(findings)), "\n")
    return text.render(findings)


def _write(pieces: Iterable[str], path: Path | None) -> None:
    """Without a path, write to standard output. A new file is private, as the capture is."""
    with open(path or 1, "wb", closefd=bool(path), opener=partial(os.open, mode=0o600)) as file:
        file.writelines(map(str.encode, pieces))
