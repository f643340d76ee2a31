"""kubeshim run [OPTIONS] -- COMMAND..."""

import argparse
import asyncio
import logging
import os

from kubeshim.cli import options
from kubeshim.errors import UserError
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import command, folder
from kubeshim.observe.summary import Summary


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    options.add_proxy_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the command, with its arguments")


def execute(arguments: argparse.Namespace) -> int:
    words = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not words:
        raise UserError("no command to run; give one after --, as in: kubeshim run -- python script.py")
    options.start_log(arguments, logging.WARNING, as_service=False)
    settings = options.settings(arguments)
    config = Kubeconfig.load(*folder.before_serve(arguments.kubeconfig, os.environ), arguments.context)
    summary = Summary(settings)
    # Imported late, so that --help and mistakes do not wait for mitmproxy.
    from kubeshim.launch.run import run

    with options.pipeline(arguments, settings, summary) as pipeline:
        status = asyncio.run(run(pipeline, config, words))
    summary.tell(failed=status > 0)
    return command.end_like(status)
