"""kubeshim run [OPTIONS] -- COMMAND..."""

import argparse
import asyncio
import logging

from kubeshim.cli import options
from kubeshim.clients.programs import client_of
from kubeshim.errors import UserError
from kubeshim.launch import command
from kubeshim.launch.sources import read_kubeconfig
from kubeshim.observe.summary import Summary
lazy from kubeshim.launch.run import run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    options.add_proxy_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the command, with its arguments")


def execute(arguments: argparse.Namespace) -> int:
    words = arguments.command
    if words[:1] == ["--"]:
        words = words[1:]
    if not words:
        raise UserError("no command to run; give one after --, as in: kubeshim run -- python script.py")
    options.start_log(arguments, logging.WARNING, as_service=False)
    settings = options.settings(arguments)
    if program := client_of(words):
        settings.assume(program)
    config = read_kubeconfig(arguments.kubeconfig, arguments.context)
    summary = Summary(settings)
    with options.pipeline(arguments, settings, summary) as pipeline:
        status = asyncio.run(run(pipeline, config, words, with_hook=not options.switch(arguments, "no_hook")))
        for observer in pipeline.observers:
            observer.command_ended(status)
    summary.tell(failed=status > 0)
    return command.exit_like_command(status)
