"""kubeshim doctor: check a cluster and a client for what will break."""

import argparse
import asyncio
import json
import os
import shutil
import sys

from msgspec import to_builtins

from kubeshim.cli import options
from kubeshim.cli.target import add_target
from kubeshim.clients.programs import client_of
from kubeshim.config.settings import Settings
from kubeshim.doctor.examine import Examination
from kubeshim.doctor.findings import Finding, as_text
from kubeshim.doctor.upgrade import will_break
from kubeshim.errors import UserError
from kubeshim.launch.sources import before_serve


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It only reads. The exit status is 1 if it finds a problem that kubeshim does not repair."
    options.add_kubeconfig(parser)
    options.add(parser, "--context", "NAME", "the context to check (default: the current one)", default="")
    options.add(parser, "--config", "FILE", "kubeshim's own config file")
    parser.add_argument("--python", metavar="PATH", help="check the client installed in this interpreter")
    parser.add_argument("--package", metavar="NAME", help="that client (default: kubernetes, else kubernetes_asyncio)")
    parser.add_argument("--program", metavar="PATH", help="check the client of this Go executable or Node script")
    options.add(parser, "--profile", "NAME", "check the client release of this profile: a name or a file")
    add_target(parser)
    parser.add_argument("--check", action="store_true", help="also exit with status 1 if --target breaks the client")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    # The doctor has no --enable or --disable, but obeys their variables.
    parser.set_defaults(enable=[], disable=[])


def execute(arguments: argparse.Namespace) -> int:
    if arguments.check and not arguments.target:
        raise UserError("--check needs --target, the release to check against")
    if arguments.program:
        if arguments.python:
            raise UserError("--program and --python each name a client; give one of them")
        arguments.profile = _profile_of(arguments.program)
    settings, about_config = _settings(arguments)
    kubeconfig, environ = before_serve(arguments.kubeconfig, os.environ)
    examination = Examination(settings, environ, [about_config], arguments.target)
    findings = asyncio.run(examination.run(kubeconfig, arguments.context, arguments.python, arguments.package))
    is_healthy = all(finding.status != "problem" for finding in findings)
    if arguments.check and any(map(will_break, findings)):
        is_healthy = False
    if arguments.format == "json":
        print(json.dumps({"ok": is_healthy, "findings": to_builtins(findings)}, indent=2))
    else:
        sys.stdout.buffer.write(as_text(findings).encode())
    if is_healthy:
        return 0
    return 1


def _profile_of(path: str) -> str:
    if program := client_of([path]):
        return program.profile.name
    if not os.path.exists(shutil.which(path) or path):
        raise UserError(f"cannot read {path}: No such file or directory")
    raise UserError(
        f"{path} is no Go executable or Node script with a client release that kubeshim has a profile for; "
        "name one from `kubeshim profile list` with --profile"
    )


def _settings(arguments: argparse.Namespace) -> tuple[Settings, Finding]:
    try:
        settings = options.settings(arguments)
    except UserError as error:
        fix = "Correct it: `run` and `serve` will not start until then. The checks below assume the defaults."
        return Settings(), Finding("config", "problem", str(error), fix)
    summary = "no config file is given, and none is needed"
    if arguments.config:
        summary = f"{arguments.config} is valid"
    return settings, Finding("config", "ok", summary)
