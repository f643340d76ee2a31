"""The options that commands share. Each option can also be set by a variable: --env-file by KUBESHIM_ENV_FILE."""

import argparse
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from kubeshim import __version__
from kubeshim.catalog import REPAIRS
from kubeshim.config.settings import Settings
from kubeshim.configure import load_settings
from kubeshim.errors import UserError
from kubeshim.observe import log
from kubeshim.observe.request_log import RequestLog
from kubeshim.pipeline import Observer, Pipeline

_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("", "0", "false", "no", "off"), False)


def add(parser: argparse.ArgumentParser, flag: str, metavar: str, help: str, **details: Any) -> None:
    # argparse converts and checks a default that is text, unless the flag is given.
    details["default"] = os.environ.get(_variable(flag)) or details.get("default")
    parser.add_argument(flag, metavar=metavar, help=help, **details)


def add_switch(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    parser.add_argument(flag, action="store_true", default=None, help=help)


def switch(arguments: argparse.Namespace, name: str) -> bool:
    value = os.environ.get(_variable(name), "")
    if value.lower() not in _BOOLEANS:
        raise UserError(f"{_variable(name)} must be true or false, not {value!r}")
    return getattr(arguments, name) or _BOOLEANS[value.lower()]


def checked(convert: Callable[[str], Any], expected: str, holds: Callable[[Any], bool] = bool) -> Callable[[str], Any]:
    """Make an option's type that says what it expected."""

    def read(text: str) -> Any:
        try:
            if holds(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")

    return read


def add_proxy_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each option can be set by a variable too, such as KUBESHIM_DISABLE. The option wins."
    parser.add_argument("--version", action="version", version=f"kubeshim {__version__}")
    add(parser, "--kubeconfig", "FILE", "the kubeconfig (default: KUBECONFIG, else ~/.kube/config)")
    add(parser, "--context", "NAME", "the context to make current", default="")
    add_repair_options(parser)
    add(parser, "--capture", "FILE", "record the traffic, redacted, for `kubeshim report`", type=Path)
    size = checked(int, "a whole number of MiB", lambda size: size > 0)
    add(parser, "--capture-size", "MIB", "start a new capture file at this size (default: 64)", type=size, default=64)
    add_switch(parser, "--no-hook", "keep the import hook out of Python programs")
    add_switch(parser, "--quiet", "print errors only")
    add_switch(parser, "--verbose", "print every request and repair")
    add_log_format(parser)


def add_repair_options(parser: argparse.ArgumentParser) -> None:
    add(parser, "--config", "FILE", "kubeshim's own config file")
    add(parser, "--profile", "NAME", "the client's release, where its User-Agent does not tell: a name or a file")
    for flag, state, is_on in ("--disable", "off", True), ("--enable", "on", False):
        names = ", ".join(sorted(name for name, repair in REPAIRS.items() if repair.on_by_default is is_on))
        purpose = f"turn a repair {state}: {names}"
        parser.add_argument(flag, action="append", default=[], metavar="REPAIR", help=purpose)


def add_log_format(parser: argparse.ArgumentParser) -> None:
    form = checked(str, "text or json", lambda form: form in ("text", "json"))
    add(parser, "--log-format", "text|json", "the form of log lines (default: text)", type=form, default="text")


def start_log(arguments: argparse.Namespace, usual_level: int, as_service: bool) -> None:
    verbose = switch(arguments, "verbose") and not arguments.quiet
    quiet = switch(arguments, "quiet") and not verbose
    level, summary_level = usual_level, logging.INFO
    if quiet:
        level = summary_level = logging.ERROR
    elif verbose:
        level = logging.DEBUG
    log.start(level, arguments.log_format, as_service)
    logging.getLogger("kubeshim.observe.summary").setLevel(summary_level)


def settings(arguments: argparse.Namespace) -> Settings:
    enable, disable = _names(*arguments.enable), _names(*arguments.disable)
    inherited_enable = _names(os.environ.get("KUBESHIM_ENABLE", "")) - disable
    inherited_disable = _names(os.environ.get("KUBESHIM_DISABLE", "")) - enable
    profile = getattr(arguments, "profile", None) or ""
    return load_settings(
        arguments.config, sorted(enable | inherited_enable), sorted(disable | inherited_disable), profile
    )


@contextmanager
def pipeline(arguments: argparse.Namespace, chosen: Settings, *observers: Observer) -> Iterator[Pipeline]:
    """Yield the pipeline, with its log and, if asked for, its capture."""
    observers = (RequestLog(), *observers)
    if not arguments.capture:
        yield Pipeline(chosen, observers)
        return
    from kubeshim.capture.recorder import Recorder

    with closing(Recorder(arguments.capture, arguments.capture_size << 20)) as recorder:
        yield Pipeline(chosen, (*observers, recorder))


def _variable(flag: str) -> str:
    return "KUBESHIM_" + flag.removeprefix("--").replace("-", "_").upper()


def _names(*lists: str) -> set[str]:
    return set(" ".join(lists).replace(",", " ").split())
