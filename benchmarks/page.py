"""Markdown on standard output, which can also replace the figures in docs/performance.md."""

import importlib.metadata
import os
import platform
import re
from pathlib import Path

import psutil

from kubeshim.lab import programs

PAGE = Path(__file__).parents[1] / "docs/performance.md"

_printed = []


def print_line(text=""):
    _printed.append(text)
    print(text, flush=True)


def print_head(*titles):
    print_line()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells):
    print_line(f"| {' | '.join(cells)} |")


def print_machine():
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = psutil.virtual_memory().total / (1 << 30)
    print_line(f"Machine: {len(os.sched_getaffinity(0))} cores of {models[0]}, {memory:.0f} GiB, Linux.")
    print_line(
        f"Python {platform.python_version()}, mitmproxy {importlib.metadata.version('mitmproxy')}, "
        f"kube-apiserver {programs.RELEASES[programs.CURRENT]}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def write_page(command):
    """Put all that was printed between the page's two comments that name the command."""
    mark = f"<!-- {command} -->"
    before, _, after = PAGE.read_text().split(mark)
    PAGE.write_text("\n".join([before + mark, "", *_printed, "", mark + after]))


def figure(value, unit):
    if not value:
        return ""
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def verdict(met):
    return {True: "yes", False: "**no**", None: ""}[met]
