"""kubeshim inject [OPTIONS] [FILE]"""

import argparse
import copy
import gc
import os
import sys

from kubeshim.api import yaml_edits, yaml_files
from kubeshim.api.documents import Json
from kubeshim.cli import options, sidecar_options
from kubeshim.errors import UserError
from kubeshim.observe.log import printable
from kubeshim.sidecar.inject import LeftAlone, inject, remove
from kubeshim.sidecar.workloads import pods


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help="a manifest in YAML or JSON (default: standard input)")
    options.add_switch(parser, "--remove", "take the sidecar out again")
    sidecar_options.add(parser, default_form="native")


def execute(arguments: argparse.Namespace) -> int:
    chosen = sidecar_options.read(arguments)
    removing = options.switch(arguments, "remove")
    if arguments.file is None and os.isatty(0):
        raise UserError("name a manifest, or pipe one in")
    # Parsed manifests have no reference cycles, and the collector would take over half the time for a large one.
    gc.disable()
    source, name = arguments.file, arguments.file
    if arguments.file in (None, "-"):
        source, name = 0, "standard input"
    text = yaml_files.read_text(source, name)
    before = _objects(text, name)
    # Without FILE, empty input is fine: that is how Helm calls a post-renderer for a chart that renders nothing.
    if not before and arguments.file:
        raise UserError(f"{name} is empty")

    after = copy.deepcopy(before)
    workloads = [found for document in after for found in pods(document)]
    warnings = []
    if not workloads:
        warnings.append(f"{name} has no workload, so nothing was changed")
    for workload, pod in workloads:
        try:
            if removing:
                remove(pod)
            else:
                warnings += [f"{workload}: {warning}" for warning in inject(pod, chosen)]
        except LeftAlone as reason:
            warnings.append(f"{workload}: left alone: {reason}")
        except UserError as error:
            raise UserError(f"{name}: {workload}: {error}") from error
    for warning in warnings:
        print(f"kubeshim: {printable(warning)}", file=sys.stderr)
    sys.stdout.buffer.write(yaml_edits.rewrite(text, before, after).encode())
    return 0


def _objects(text: str, name: str) -> list[Json]:
    documents = yaml_files.load(text, name)
    for number, document in enumerate(documents, 1):
        if not isinstance(document, dict):
            raise UserError(f"{name}: document {number} is not a Kubernetes object")
    return documents
