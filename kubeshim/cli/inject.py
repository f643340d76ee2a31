"""kubeshim inject [--image I] FILE|-"""

import argparse
import sys

from kubeshim.api import yaml_files
from kubeshim.cli import options
from kubeshim.errors import UserError
from kubeshim.observe.log import printable
from kubeshim.sidecar.inject import DEFAULT_IMAGE, inject
from kubeshim.sidecar.workloads import pod_specs


def configure(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--image", "IMAGE", f"the sidecar's image (default: {DEFAULT_IMAGE})")
    parser.add_argument("file", metavar="FILE", help="a manifest in YAML or JSON, or - for standard input")


def execute(arguments: argparse.Namespace) -> int:
    source, name = (0, "standard input") if arguments.file == "-" else (arguments.file, arguments.file)
    text = yaml_files.read_text(source, name)
    documents = yaml_files.load(text, name)
    if not documents:
        raise UserError(f"{name} is empty")
    for number, document in enumerate(documents, 1):
        if not isinstance(document, dict):
            raise UserError(f"{name}: document {number} is not a Kubernetes object")
    workloads = [found for document in documents for found in pod_specs(document)]
    warnings = [] if workloads else [f"{name} has no workload, so nothing was added"]
    for workload, spec in workloads:
        try:
            warnings += [f"{workload}: {warning}" for warning in inject(spec, arguments.image)]
        except UserError as error:
            raise UserError(f"{name}: {workload}: {error}") from error
    for warning in warnings:
        print(f"kubeshim: {printable(warning)}", file=sys.stderr)
    sys.stdout.buffer.write(yaml_files.rewrite(text, name, documents).encode())
    return 0
