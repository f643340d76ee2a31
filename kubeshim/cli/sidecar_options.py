"""The options that `inject` and `webhook` share."""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import get_args

from kubeshim.api import yaml_files
from kubeshim.cli import options
from kubeshim.errors import UserError
from kubeshim.sidecar import resources
from kubeshim.sidecar.definition import DEFAULT_IMAGE
from kubeshim.sidecar.options import Form, SidecarOptions

# A pod's annotations may have 256 KiB in all.
_MAX_CONFIG_BYTES = 64 << 10


def add(parser: argparse.ArgumentParser, default_form: str) -> None:
    options.add(parser, "--image", "IMAGE", f"the sidecar's image (default: {DEFAULT_IMAGE})")
    form = options.one_of(*get_args(Form))
    options.add(parser, "--sidecar", "native|plain", f"plain works before 1.29 (default: {default_form})", type=form)
    options.add_repair_options(parser)
    options.add_log_format(parser)
    for name, default in resources.DEFAULTS.items():
        quantity = options.checked(str, f"a quantity such as {default}", partial(resources.is_quantity_of, name))
        options.add(parser, f"--{name}-request", "QUANTITY", "for the sidecar (default: the limit)", type=quantity)
        options.add(parser, f"--{name}-limit", "QUANTITY", f"for the sidecar (default: {default})", type=quantity)
    options.add_switch(parser, "--any-user", "leave the sidecar's user ID to the platform, as OpenShift requires")


def read(arguments: argparse.Namespace) -> SidecarOptions:
    """A mistake is reported here, since in a sidecar it would keep every pod from starting."""
    flags = _serve_flags(arguments)
    requests = {"cpu": arguments.cpu_request, "memory": arguments.memory_request}
    limits = {"cpu": arguments.cpu_limit, "memory": arguments.memory_limit}
    chosen = {}
    if any(requests.values()) or any(limits.values()):
        chosen = resources.with_defaults(requests, limits)
    config = ""
    if arguments.config:
        config = _config_text(Path(arguments.config))
    any_user = options.switch(arguments, "any_user")
    return SidecarOptions(arguments.image or "", arguments.sidecar, flags, config, chosen, any_user)


def _serve_flags(arguments: argparse.Namespace) -> dict[str, str]:
    switches = options.settings(arguments).switches
    flags = {}
    if switches:
        flags["--enable"] = ",".join(sorted(name for name, is_on in switches.items() if is_on))
        flags["--disable"] = ",".join(sorted(name for name, is_on in switches.items() if not is_on))
    if arguments.profile:
        _check_shipped(arguments.profile, Path())
        flags["--profile"] = arguments.profile
    if arguments.log_format != "text":
        flags["--log-format"] = arguments.log_format
    return flags


def _config_text(path: Path) -> str:
    text = yaml_files.read_text(path).replace("\r\n", "\n").strip("\n") + "\n"
    if len(text.encode()) > _MAX_CONFIG_BYTES:
        raise UserError(f"{path} is over the limit of {_MAX_CONFIG_BYTES >> 10} KiB for a sidecar's config file")
    documents = yaml_files.load(text, str(path))
    if not documents:
        raise UserError(f"{path} is read twice for a sidecar, so it must be a file and not a pipe")
    for entry in documents[0].get("profiles") or ():
        _check_shipped(entry["profile"], path.parent)
    return text


def _check_shipped(profile: str, folder: Path) -> None:
    if os.path.isfile(folder / os.path.expanduser(profile)):
        fix = "name a shipped profile, or put the file in the sidecar's image and set KUBESHIM_PROFILE there"
        raise UserError(f"the profile file {profile} cannot be copied into a pod; {fix}")
