"""`kubeshim demo`: four failures on a real apiserver, each beside its repair."""

import argparse
import importlib.util
import itertools
import shutil
import signal
import sys
import textwrap
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kubeshim.errors import UserError
from kubeshim.lab import programs
from kubeshim.lab.cache import cache_folder
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.examples import EXAMPLES, Example, prepared
from kubeshim.lab.releases import CLIENT_PYTHON, client_python


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It uses no cluster of yours. Downloads are kept in $XDG_CACHE_HOME/kubeshim or ~/.cache/kubeshim."


def execute(arguments: argparse.Namespace) -> int:
    if not all(map(importlib.util.find_spec, ("pip", "rattler", "uv"))):
        raise UserError("the demo needs its extra: in a checkout, run `pip install '.[demo]'`")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    _fetch()
    with ExitStack() as stack:
        with _progress(f"Starting etcd and kube-apiserver {programs.CURRENT}"):
            cluster = stack.enter_context(ControlPlane())
            stack.enter_context(prepared(cluster))
        repaired = [_show(number, example, cluster) for number, example in enumerate(EXAMPLES, 1)]
    if not all(repaired):
        raise UserError(f"example {repaired.index(False) + 1} did not turn out as it should")
    print("\nNow your own script, unedited:  kubeshim run -- python old_script.py")
    return 0


def _fetch() -> None:
    print(f"Downloads (about 130 MB the first time) are kept in {cache_folder()}", file=sys.stderr)
    with _progress("Fetching etcd"):
        programs.etcd()
    with _progress(f"Fetching kube-apiserver {programs.CURRENT}"):
        programs.apiserver()
    with _progress("Fetching a Python for the old clients"):
        programs.python(CLIENT_PYTHON)
    for release in sorted({example.release for example in EXAMPLES}):
        with _progress(f"Installing client {release}"):
            client_python(release)


@contextmanager
def _progress(step: str) -> Iterator[None]:
    """Print the step, and a dot for each second that it takes."""
    finished = threading.Event()

    def tick() -> None:
        while not finished.wait(1):
            print(".", end="", file=sys.stderr, flush=True)

    print(step, end=" ", file=sys.stderr, flush=True)
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
        print("... done", end="", file=sys.stderr)
    finally:
        finished.set()
        print(file=sys.stderr)


def _show(number: int, example: Example, cluster: ControlPlane) -> bool:
    width = max(40, min(shutil.get_terminal_size().columns, 120))
    print(f"\n{number}. {example.title} (client {example.release})")
    print(textwrap.fill(example.call, width, initial_indent="   ", subsequent_indent="     "), end="\n\n", flush=True)
    before, after = example.directly(cluster), example.through_kubeshim(cluster)
    column = (width - 6) // 2
    for pair in (("Directly", "Through kubeshim"), ("-" * column, "-" * column), (before, after)):
        for left, right in itertools.zip_longest(*(textwrap.wrap(text, column) for text in pair), fillvalue=""):
            print(f"   {left:{column}} | {right}".rstrip(), flush=True)
    return example.sign_of_repair in after and example.sign_of_repair not in before
