"""Writes the generated part of docs/compatibility.md."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path

from kubeshim.clients.shipped import shipped_profile
from tests.matrix.cells import CHANGED, SERVERS
from tests.matrix.excuses import EXCUSES, excuse_for

PAGE = Path(__file__).parents[2] / "docs" / "compatibility.md"
MARK = "<!-- `make matrix` writes everything below. -->\n"


def write_page(results, page=PAGE):
    """`results` has the cells of each release, by server."""
    introduction = page.read_text().partition(MARK)[0]
    sections = [_totals(results), *(_server(results, server) for server in reversed(SERVERS)), _excused(results)]
    page.write_text(f"{introduction}{MARK}\n" + "\n".join(sections))


def _totals(results):
    cells = [cell for result in results.values() for server in result.values() for cell in server]
    rows = [
        [route, *(f"{count:,}" for count in _tally([getattr(cell, side) for cell in cells]))]
        for route, side in (("Directly", "direct"), ("Through kubeshim", "shimmed"))
    ]
    table = _table(["", "Work", "Fail", "Change the object"], rows)
    return f"## Results\n\n{len(results)} releases make {len(cells):,} calls each way.\n\n{table}"


def _server(results, server):
    def figures(release):
        cells = results[release][server]
        direct, shimmed = _tally([cell.direct for cell in cells]), _tally([cell.shimmed for cell in cells])
        return [len(cells), sum(cell.translated for cell in cells), *direct[1:], *shimmed[1:]]

    runs = groupby(results, lambda release: (shipped_profile(release).package, figures(release)))
    rows = [[_spans(list(releases), results), *numbers] for (_, numbers), releases in runs]
    head = ["Releases", "Calls", "To removed versions", "Fail directly", "Change directly"]
    return f"### Kubernetes {server}\n\n{_table([*head, 'Fail through kubeshim', 'Change through kubeshim'], rows)}"


def _excused(results):
    found = defaultdict(lambda: defaultdict(set))
    for release, result in results.items():
        for server, cells in result.items():
            for cell in cells:
                if cell.shimmed and (excuse := excuse_for(cell)):
                    call = f"{cell.verb} {cell.kind} {f'`{cell.case}`' if cell.case else ''}".strip()
                    for column, value in enumerate((call, cell.api_version, server, release)):
                        found[excuse][column].add(value)
    rows = [
        [*(_few(columns[column]) for column in range(3)), _spans(columns[3], results), excuse.reason]
        for excuse in EXCUSES
        if (columns := found.get(excuse))
    ]
    note = "These account for every call that fails, or changes the object, through kubeshim."
    return (
        f"## What is not repaired\n\n{note}\n\n{_table(['Calls', 'Versions', 'Servers', 'Releases', 'Reason'], rows)}"
    )


def _few(names):
    first, *others = sorted(names)
    return ", ".join([first, *others]) if len(others) < 4 else f"{first} and {len(others)} more"


def _tally(faults):
    changed = sum(fault.startswith(CHANGED) for fault in faults)
    return faults.count(""), len(faults) - faults.count("") - changed, changed


def _spans(chosen, releases):
    """Write runs of neighbouring releases as "kubernetes 8.0.0 to 11.0.0, 23.3.0"."""
    if len(chosen) == len(releases) > 1:
        return "all"
    spans = defaultdict(list)
    for (package, held), run in groupby(
        releases, lambda release: (shipped_profile(release).package, release in chosen)
    ):
        versions = [release.removeprefix(f"{package}-") for release in run]
        if held:
            spans[package].append(" to ".join(dict.fromkeys((versions[0], versions[-1]))))
    return "; ".join(f"{package} {', '.join(runs)}" for package, runs in spans.items())


def _table(head, rows):
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (head, ["---"] * len(head), *rows))
