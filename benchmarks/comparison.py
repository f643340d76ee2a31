"""A line of a table in which kubeshim stands beside the alternatives."""

from typing import NamedTuple

from benchmarks import contenders
from benchmarks.page import figure, print_head, print_row, verdict

DIRECT, KUBECTL, PLAIN, OURS = "direct", "`kubectl proxy`", "plain addon", "kubeshim"
FOUR = {
    DIRECT: contenders.direct,
    KUBECTL: contenders.kubectl_proxy,
    PLAIN: contenders.plain_addon,
    OURS: contenders.serve,
}


class Line(NamedTuple):
    """Bounds apply to kubeshim's figure or, given `against`, to its ratio to that contender's."""

    work: str
    unit: str
    figures: dict
    against: str | None = None
    at_most: float | None = None
    at_least: float | None = None

    def print(self, row):
        value, ratio = self.figures[OURS], ""
        if self.against:
            value /= self.figures[self.against]
            ratio = f"{self._spelt(value)} of {self.against}"
        target, met = "", None
        if self.at_most is not None:
            target, met = f"at most {self._spelt(self.at_most)}", value <= self.at_most
        if self.at_least is not None:
            target, met = f"at least {self._spelt(self.at_least)}", value >= self.at_least
        cells = [figure(self.figures.get(name), self.unit) for name in FOUR]
        print_row(row, self.work, *cells, ratio, target, verdict(met))
        return met

    def _spelt(self, value):
        if not self.against:
            return figure(value, self.unit)
        if value < 0.67:
            return f"1/{1 / value:.2g}"
        return f"{value:.2f}"


def print_titles():
    print_head("Row", "Work", *FOUR, "kubeshim's share", "Target", "Met")


def only(*names):
    return {name: FOUR[name] for name in names}


def each(costs, field):
    return {name: getattr(cost, field) for name, cost in costs.items()}
