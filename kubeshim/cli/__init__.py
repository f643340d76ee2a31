"""The command line. Each command is a module with `configure(parser)` and `execute(arguments)`."""

import argparse
import gc
import importlib
import os
import sys
from contextlib import suppress
from types import ModuleType
from typing import TextIO

from kubeshim import __version__
from kubeshim.errors import UserError

COMMANDS = {
    "run": "run a command with its Kubernetes traffic repaired",
    "serve": "run the proxy until stopped, for HTTP_PROXY or as a sidecar",
    "inject": "add the sidecar to the workloads in a manifest, or remove it",
    "webhook": "add the sidecar to labelled pods, as an admission webhook",
    "wait": "wait until a `kubeshim serve` is ready",
    "doctor": "check a cluster and a client for what will break",
    "report": "explain a capture or an audit log, and what to change in each script",
    "repairs": "list the repairs, in the order in which they run",
    "profile": "list, show and derive client profiles",
    "demo": "show four failures and their repairs on a real local apiserver",
}


def main() -> int:
    try:
        return _execute()
    finally:
        # The interpreter flushes as it exits, and a failure then would turn the exit status into 120.
        try:
            if sys.stderr:
                sys.stderr.flush()
        except OSError:
            _discard(sys.stderr)


def _execute() -> int:
    parser = argparse.ArgumentParser(prog="kubeshim", description="Run old Kubernetes scripts, unedited.")
    parser.add_argument("--version", action="version", version=f"kubeshim {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Importing only the chosen command keeps start-up short.
        if sys.argv[1:2] == [name]:
            module = _load(name)
            module.configure(command)
            command.set_defaults(execute=module.execute)
    if not sys.argv[1:]:
        parser.print_help(sys.stderr)
        return 2
    try:
        arguments = parser.parse_args()
        exit_status: int = arguments.execute(arguments)
        if sys.stdout:
            sys.stdout.flush()
    except UserError as error:
        if sys.stderr:
            with suppress(OSError):
                print(f"kubeshim: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _discard(sys.stdout)
        return 141
    return exit_status


def _load(command: str) -> ModuleType:
    """What an import makes lasts as long as the process, so searching it for garbage only slows the start and end."""
    gc.disable()
    module = importlib.import_module(f"kubeshim.cli.{command}")
    gc.freeze()
    gc.enable()
    return module


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
