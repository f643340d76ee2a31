"""One profile for releases that send the same User-Agent.

The view must suit each of them, so a field is required if any of them requires it, and a value is allowed if all allow
it. A field that only some of them have counts as unknown: a write from the others would drop it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from kubeshim.api.documents import Object
from kubeshim.clients.profile import Profile


def common_profile(profiles: Sequence[Profile]) -> Profile:
    """Return a profile that suits them all, under the first one's name and version."""
    first, *others = profiles
    if not others:
        return first
    tables = {
        table: _CombinedTable([profile.document[table] for profile in profiles], combine)
        for table, combine in (("models", _common_model), ("resources", _all_calls))
    }
    return Profile(first.name, first.document | tables)


def _common_model(models: list[Object]) -> Object:
    fields = {name: kind for name, kind in models[0]["fields"].items() if all(name in m["fields"] for m in models)}
    required = {name for model in models for name in model.get("required", ())}
    allowed: dict[str, list[str]] = {}
    for model in models:
        for name, values in model.get("allowed", {}).items():
            allowed[name] = [value for value in allowed.get(name, values) if value in values]
    return {"fields": fields, "required": sorted(required & fields.keys()), "allowed": allowed}


def _all_calls(answers: list[Object]) -> Object:
    return {verb: model for each in reversed(answers) for verb, model in each.items()}


class _CombinedTable(Mapping[str, Object]):
    def __init__(self, tables: list[Mapping[str, Object]], combine: Callable[[list[Object]], Object]) -> None:
        self._tables, self._combine = tables, combine

    def __getitem__(self, key: str) -> Object:
        if entries := [entry for table in self._tables if (entry := table.get(key))]:
            return self._combine(entries)
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({key for table in self._tables for key in table}))

    def __len__(self) -> int:
        return len(set(self))
