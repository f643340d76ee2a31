"""Time kubeshim beside the alternatives, on a real apiserver, and print Markdown tables."""

import argparse
import sys
import time

from benchmarks import commands, features, proxy, scripts
from benchmarks.measure import Bench
from benchmarks.page import print_line, print_machine, write_page
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.launch.command import allow_many_connections

TABLES = {"scripts": scripts, "proxy": proxy, "features": features, "commands": commands}


def name_of(row):
    return row.__name__.replace("_", "-")


def parse_arguments():
    names = [*TABLES, *(name_of(row) for table in TABLES.values() for row in table.ROWS)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this (default: 1)")
    parser.add_argument("--rounds", type=int, default=5, help="samples for each median (default: 5)")
    parser.add_argument("--check", action="store_true", help="exit with status 1 if a target is missed")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/performance.md")
    arguments = parser.parse_args()
    if arguments.write and (arguments.rows or arguments.scale != 1):
        parser.error("--write needs every row, at scale 1")
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"no row is named {min(unknown)}; choose from {', '.join(names)}")
    if arguments.scale <= 0 or arguments.rounds < 1:
        parser.error("--scale and --rounds must be positive")
    return arguments


def run_row(bench, row):
    """Print the row's lines, with its name on the first, and yield whether each has met its target."""
    started, name = time.monotonic(), f"`{name_of(row)}`"
    for line in row(bench):
        yield line.print(name)
        name = ""
    print(f"{name_of(row)} took {time.monotonic() - started:.0f} s", file=sys.stderr)


def main():
    arguments, started, verdicts = parse_arguments(), time.monotonic(), []
    chosen = set(arguments.rows or TABLES)
    allow_many_connections()
    print_machine()
    with ControlPlane() as cluster:
        bench = Bench(cluster, arguments.scale, arguments.rounds)
        for title, table in TABLES.items():
            if rows := [row for row in table.ROWS if chosen & {title, name_of(row)}]:
                print_line(f"\n### {title.capitalize()}")
                table.print_titles()
                verdicts += [met for row in rows for met in run_row(bench, row)]
    seconds = time.monotonic() - started
    print_line(f"\nTargets met: {verdicts.count(True)}. Missed: {verdicts.count(False)}. The run took {seconds:.0f} s.")
    if arguments.write:
        write_page("make bench")
    return int(arguments.check and False in verdicts)


if __name__ == "__main__":
    sys.exit(main())
