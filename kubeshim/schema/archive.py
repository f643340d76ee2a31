"""Generated data for many releases, as reviewable text in which what releases share is stored once.

A folder holds releases.tsv, which lists the releases in order, and one file for each table. A table's lines are sorted,
so a key is found by bisection and only its own lines are parsed:

    key <tab> the releases that have this value, as spans such as a..c,f <tab> the value as JSON
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path

from kubeshim.api.documents import Json, Object, decode, encode

TABLES = ("models", "resources")


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines: dict[str, list[str]] = {}

    @cached_property
    def releases(self) -> dict[str, Object]:
        """What each release has beside its tables, oldest first."""
        return {name: decode(about) for name, about in (line.split("\t") for line in self._read("releases"))}

    def release(self, name: str) -> Object:
        """Return a release as it was given to `write`, with tables that are read on demand."""
        return self.releases[name] | {table: _Table(self, table, name) for table in TABLES}

    def keys(self, table: str) -> list[str]:
        return list(dict.fromkeys(line.partition("\t")[0] for line in self._read(table)))

    def find(self, table: str, key: str, release: str) -> Json:
        lines, order = self._read(table), self._order
        for line in lines[bisect_left(lines, f"{key}\t") : bisect_left(lines, f"{key}\n")]:
            _, spans, value = line.split("\t")
            for span in spans.split(","):
                first, _, last = span.partition("..")
                if order[first] <= order[release] <= order[last or first]:
                    return decode(value)
        raise KeyError(key)

    def write(self, releases: Mapping[str, Object]) -> None:
        self.folder.mkdir(exist_ok=True)
        abouts = {
            name: {key: release[key] for key in release if key not in TABLES} for name, release in releases.items()
        }
        self._write("releases", [f"{name}\t{encode(about).decode()}" for name, about in abouts.items()])
        for table in TABLES:
            holders = defaultdict(set)
            for name, release in releases.items():
                for key, value in release[table].items():
                    holders[key, encode(value).decode()].add(name)
            lines = (f"{key}\t{_spans(list(releases), names)}\t{value}" for (key, value), names in holders.items())
            self._write(table, sorted(lines))

    @cached_property
    def _order(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.releases)}

    def _read(self, table: str) -> list[str]:
        if table not in self._lines:
            self._lines[table] = (self.folder / f"{table}.tsv").read_text("utf-8").splitlines()
        return self._lines[table]

    def _write(self, table: str, lines: list[str]) -> None:
        (self.folder / f"{table}.tsv").write_text("".join(f"{line}\n" for line in lines), "utf-8")


class _Table(Mapping[str, Json]):
    def __init__(self, archive: Archive, table: str, release: str) -> None:
        self._archive, self._table, self._release = archive, table, release

    def __getitem__(self, key: str) -> Json:
        return self._archive.find(self._table, key, self._release)

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._archive.keys(self._table) if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _spans(order: list[str], names: set[str]) -> str:
    spans = []
    for is_held, run in groupby(order, names.__contains__):
        first, *others = run
        if is_held:
            spans.append("..".join([first, *others[-1:]]))
    return ",".join(spans)
