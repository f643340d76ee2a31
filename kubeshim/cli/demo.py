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
from kubeshim.lab.cluster import Cluster
from kubeshim.lab.releases import CLIENT_PYTHON, client_python
from kubeshim.lab.scenes import SCENES, Scene, stage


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
            cluster = stack.enter_context(Cluster())
            stack.enter_context(stage(cluster))
        repaired = [_show(number, scene, cluster) for number, scene in enumerate(SCENES, 1)]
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
    for release in sorted({scene.release for scene in SCENES}):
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


def _show(number: int, scene: Scene, cluster: Cluster) -> bool:
    width = max(40, min(shutil.get_terminal_size().columns, 120))
    print(f"\n{number}. {scene.title} (client {scene.release})")
    print(textwrap.fill(scene.call, width, initial_indent="   ", subsequent_indent="     "), end="\n\n", flush=True)
    before, after = scene.directly(cluster), scene.through_kubeshim(cluster)
    column = (width - 6) // 2
    for pair in (("Directly", "Through kubeshim"), ("-" * column, "-" * column), (before, after)):
        for left, right in itertools.zip_longest(*(textwrap.wrap(text, column) for text in pair), fillvalue=""):
            print(f"   {left:{column}} | {right}".rstrip(), flush=True)
    return scene.sign_of_repair in after and scene.sign_of_repair not in before
