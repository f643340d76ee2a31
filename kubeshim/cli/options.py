"""The options that commands share. Each option can also be set by a variable: --env-file by KUBESHIM_ENV_FILE."""

import argparse
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from kubeshim import __version__
from kubeshim.catalog import REPAIRS
from kubeshim.config.settings import Settings
from kubeshim.configure import load_settings
from kubeshim.errors import UserError
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.observe import log
from kubeshim.observe.request_log import RequestLog
from kubeshim.pipeline import Observer, Pipeline
lazy from kubeshim.capture.recorder import Recorder

_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("", "0", "false", "no", "off"), False)

_Type = Callable[[str], Any]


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


def checked(convert: _Type, expected: str, is_valid: Callable[[Any], bool] = bool) -> _Type:
    """Make an option's type that says what it expected."""

    def read(text: str) -> Any:
        with suppress(ValueError):
            value = convert(text)
            if is_valid(value):
                return value
        raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")

    return read


def one_of(*choices: str) -> _Type:
    """argparse's own `choices` would not check a value that comes from a variable."""
    return checked(str, " or ".join(choices), lambda text: text in choices)


def add_address(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    add(parser, flag, "HOST:PORT", help, type=checked(ListenAddress.parse, "HOST:PORT"))


def add_proxy_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each option can be set by a variable too, such as KUBESHIM_DISABLE. The option wins."
    parser.add_argument("--version", action="version", version=f"kubeshim {__version__}")
    add_kubeconfig(parser)
    add(parser, "--context", "NAME", "the context to make current", default="")
    add_repair_options(parser)
    add(parser, "--capture", "FILE", "record the traffic, redacted, for `kubeshim report`", type=Path)
    size = checked(int, "a whole number of MiB", lambda size: size > 0)
    add(parser, "--capture-size", "MIB", "start a new capture file at this size (default: 64)", type=size, default=64)
    add_switch(parser, "--no-hook", "keep the import hook out of Python programs")
    add_switch(parser, "--quiet", "print errors only")
    add_switch(parser, "--verbose", "print every request and repair")
    add_log_format(parser)


def add_kubeconfig(parser: argparse.ArgumentParser) -> None:
    add(parser, "--kubeconfig", "FILE", "the kubeconfig (default: KUBECONFIG, else ~/.kube/config)")


def add_repair_options(parser: argparse.ArgumentParser) -> None:
    add(parser, "--config", "FILE", "kubeshim's own config file")
    add(parser, "--profile", "NAME", "the client's release, where its User-Agent does not tell: a name or a file")
    for flag, state, is_on in ("--disable", "off", True), ("--enable", "on", False):
        names = ", ".join(sorted(name for name, repair in REPAIRS.items() if repair.on_by_default is is_on))
        purpose = f"turn a repair {state}: {names}"
        parser.add_argument(flag, action="append", default=[], metavar="REPAIR", help=purpose)


def add_log_format(parser: argparse.ArgumentParser) -> None:
    form = one_of("text", "json")
    add(parser, "--log-format", "text|json", "the form of log lines (default: text)", type=form, default="text")


def start_log(arguments: argparse.Namespace, usual_level: int, as_service: bool) -> None:
    # Either option wins over the other's variable. Between two options --quiet wins, between two variables verbose.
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
    """The variables add to --enable and --disable, except for a repair that the opposite option names."""
    enabled_by_option, disabled_by_option = _names(*arguments.enable), _names(*arguments.disable)
    enabled = enabled_by_option | (_names(os.environ.get("KUBESHIM_ENABLE", "")) - disabled_by_option)
    disabled = disabled_by_option | (_names(os.environ.get("KUBESHIM_DISABLE", "")) - enabled_by_option)
    return load_settings(arguments.config, enabled, disabled, arguments.profile or "")


@contextmanager
def pipeline(arguments: argparse.Namespace, chosen: Settings, *observers: Observer) -> Iterator[Pipeline]:
    """Yield the pipeline, with its log and, if asked for, its capture."""
    observers = (RequestLog(), *observers)
    if not arguments.capture:
        yield Pipeline(chosen, observers)
        return
    with closing(Recorder(arguments.capture, arguments.capture_size << 20)) as recorder:
        yield Pipeline(chosen, (*observers, recorder))


def _variable(flag: str) -> str:
    return "KUBESHIM_" + flag.removeprefix("--").replace("-", "_").upper()


def _names(*lists: str) -> set[str]:
    return set(" ".join(lists).replace(",", " ").split())
