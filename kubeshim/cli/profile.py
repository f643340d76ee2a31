"""kubeshim profile: list, show and derive client profiles."""

import argparse
import sys
from pathlib import Path

from kubeshim.clients import describe
from kubeshim.clients.derive import derive
from kubeshim.clients.files import as_text
from kubeshim.clients.java import derive_java
from kubeshim.clients.load import load_profile
from kubeshim.clients.profile import Profile
from kubeshim.errors import UserError
from kubeshim.files import write


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    actions.add_parser("list", help="list the shipped profiles").set_defaults(action=_list)

    show = actions.add_parser("show", help="show what one client accepts")
    show.add_argument("profile", metavar="PROFILE", help="a shipped name, such as kubernetes-23.3.0, or a file")
    show.add_argument("resource", metavar="RESOURCE", nargs="?", help="list the fields of this, such as pods")
    show.add_argument("--format", choices=("text", "json"), default="text", help="json prints the profile file")
    show.set_defaults(action=_show)

    deriving = actions.add_parser("derive", help="read a fork or a patched client from its own interpreter or jars")
    source = deriving.add_mutually_exclusive_group(required=True)
    source.add_argument("--python", metavar="PATH", help="the interpreter that has the client")
    source.add_argument("--classpath", metavar="JARS", help="the jars of a Java client; this needs a JDK on PATH")
    deriving.add_argument(
        "--package", metavar="NAME", help="what to import (default: kubernetes, else kubernetes_asyncio)"
    )
    deriving.add_argument("-o", "--output", metavar="FILE", type=Path, help="write here, not to standard output")
    deriving.set_defaults(action=_derive)


def execute(arguments: argparse.Namespace) -> int:
    sys.stdout.write(arguments.action(arguments))
    return 0


def _list(arguments: argparse.Namespace) -> str:
    return describe.shipped()


def _show(arguments: argparse.Namespace) -> str:
    profile = load_profile(arguments.profile)
    if arguments.format == "json":
        if arguments.resource:
            raise UserError("--format json prints the whole profile; leave out the resource")
        return as_text(profile)
    if arguments.resource:
        return describe.fields(profile, arguments.resource)
    return describe.overview(profile)


def _derive(arguments: argparse.Namespace) -> str:
    if arguments.classpath is not None:
        profile = Profile("derived", derive_java(arguments.classpath))
    else:
        profile = Profile("derived", derive(arguments.python, arguments.package))
    if not arguments.output:
        return as_text(profile)
    write(arguments.output, as_text(profile).encode(), 0o644)
    print(f"kubeshim: wrote the profile of {profile.package} {profile.version} to {arguments.output}", file=sys.stderr)
    return ""
