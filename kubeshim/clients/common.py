"""One profile for releases that send the same User-Agent.

For writes it has what all of them have: a field that only some have counts as unknown, since the others would drop it.
Its `widest`, which reads go by, has what any of them has. So nothing is hidden from, or replaced for, a release that
reads the true value, even though another may then fail until `--profile` names it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from kubeshim.api.documents import Object
from kubeshim.clients.profile import Profile

_Combine = Callable[[list[Object]], Object]


def common_profile(profiles: Sequence[Profile]) -> Profile:
    """Return a profile that suits them all, under the first one's name and version."""
    if len(profiles) == 1:
        return profiles[0]
    common = _combined(profiles, _narrowest_model, _all_calls)
    common.widest = _combined(profiles, _widest_model, _widest_calls)
    return common


def _combined(profiles: Sequence[Profile], models: _Combine, resources: _Combine) -> Profile:
    parts = {
        "models": _CombinedTable([profile.document["models"] for profile in profiles], models),
        "resources": _CombinedTable([profile.document["resources"] for profile in profiles], resources),
        "traits": sorted({trait for profile in profiles for trait in profile.traits}),
    }
    combined = Profile(profiles[0].name, profiles[0].document | parts)
    combined.releases = tuple(profiles)
    return combined


def _narrowest_model(models: list[Object]) -> Object:
    fields = {name: kind for name, kind in models[0]["fields"].items() if all(name in m["fields"] for m in models)}
    allowed: dict[str, list[str]] = {}
    for model in models:
        for name, values in model.get("allowed", {}).items():
            allowed[name] = [value for value in allowed.get(name, values) if value in values]
    return _model(models, fields, allowed)


def _widest_model(models: list[Object]) -> Object:
    fields = {name: kind for model in models for name, kind in model["fields"].items()}
    allowed = {}
    for name in fields:
        lists = [model.get("allowed", {}).get(name) for model in models if name in model["fields"]]
        if all(lists):
            allowed[name] = sorted({value for values in lists for value in values})
    return _model(models, fields, allowed)


def _model(models: list[Object], fields: Object, allowed: Object) -> Object:
    """An empty value that is filled in means what its absence meant, so any release may require a field."""
    required = {name for model in models for name in model.get("required", ())}
    combined = {"fields": fields, "required": sorted(required & fields.keys()), "allowed": allowed}
    treatments = {model.get("unknownFields", "dropped") for model in models}
    if treatments == {"kept"}:
        combined["unknownFields"] = "kept"
    elif "rejected" in treatments and "kept" not in treatments:
        combined["unknownFields"] = "rejected"
    return combined


def _all_calls(answers: list[Object]) -> Object:
    return {verb: model for each in reversed(answers) for verb, model in each.items()}


def _widest_calls(answers: list[Object]) -> Object:
    """Where one release reads a deleted object and another expects a Status, the object counts."""
    calls = _all_calls(answers)
    for each in answers:
        if each.get("delete", "V1Status") != "V1Status":
            calls["delete"] = each["delete"]
    return calls


class _CombinedTable(Mapping[str, Object]):
    def __init__(self, tables: list[Mapping[str, Object]], combine: _Combine) -> None:
        self._tables, self._combine = tables, combine

    def __getitem__(self, key: str) -> Object:
        if entries := [entry for table in self._tables if (entry := table.get(key))]:
            return self._combine(entries)
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({key for table in self._tables for key in table}))

    def __len__(self) -> int:
        return len(set(self))
