"""A line of a table in which one feature runs on a small input, and on one ten times the size."""

from typing import NamedTuple

from benchmarks import contenders
from benchmarks.page import figure, print_head, print_row, verdict

WAYS = {"`run`": contenders.run, "`serve`": contenders.serve, "stock mitmdump": contenders.stock_addon}
COMMAND = "A command of its own"
COLUMNS = [*WAYS, COMMAND]
# Noise and memory effects allow this much beyond proportion.
SLACK = 1.2


class Line(NamedTuple):
    """`costs` holds each way's cost for the small size, and for the large. `work` has a place for the sizes."""

    work: str
    costs: dict

    def print(self, row):
        (few, small), (many, large) = self.costs.items()
        growth = max(large[way].cpu / small[way].cpu for way in small)
        met = growth <= many / few * SLACK
        cells = [_cell(small, large, way) for way in COLUMNS]
        print_row(row, self.work.format(f"{few:,} or {many:,}"), *cells, figure(growth, "times"), verdict(met))
        return met


def _cell(small, large, way):
    if way not in small:
        return ""
    return f"{figure(small[way].cpu, 'ms')}, {figure(large[way].cpu, 'ms')}"


def print_titles():
    print_head("Row", "Work", *COLUMNS, "Growth", "At most linear")


def sizes(bench, small):
    return bench.scaled(small), 10 * bench.scaled(small)
