"""What each section of the config file means, and the mistakes that a JSON Schema cannot see."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from kubeshim.api.documents import Object
from kubeshim.api.wildcards import EACH
from kubeshim.clients.load import load_profile
from kubeshim.clients.profile import Profile
from kubeshim.config.file import ConfigFile
from kubeshim.config.rules import EnumRule, FillRule, Rule, read_path
from kubeshim.config.settings import Scoped, Settings, switches_of
from kubeshim.config.spelling import path_mistake, resource_mistake
from kubeshim.config.validation import schema_for
from kubeshim.errors import UserError

# Writes are addressed and pinned by these, so a view must show them as they are.
_IDENTITY = {
    ("apiVersion",),
    ("kind",),
    *(("metadata", key) for key in ("name", "namespace", "uid", "resourceVersion")),
}


class _Mistake(Exception):
    """A mistake in one key of an entry. The caller knows the entry, and so adds the line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def read_settings(
    path: Path, switches: Mapping[str, bool], repair_names: Iterable[str], profile: Profile | None
) -> Settings:
    file = ConfigFile(path, schema_for(repair_names))

    def section[Choice](name: str, choose: Callable[[Object], Choice]) -> list[Scoped[Choice]]:
        entries = []
        for index, entry in enumerate(file.document.get(name) or ()):
            try:
                resources = _resources(entry)
                entries.append(Scoped(choose(entry), _patterns(entry, "client"), resources))
            except _Mistake as mistake:
                raise file.error((name, index, mistake.key), str(mistake)) from None
        return entries

    return Settings(
        switches,
        profile=profile,
        repairs=section("repairs", _switches),
        profiles=section("profiles", lambda entry: _profile(entry, path.parent)),
        list_replacement=section("patches", lambda entry: entry["lists"] == "replace"),
        rules=section("rules", _rule),
    )


def _patterns(entry: Object, key: str) -> tuple[str, ...]:
    patterns = entry.get(key, ())
    if isinstance(patterns, str):
        return (patterns,)
    return tuple(patterns)


def _resources(entry: Object) -> tuple[str, ...]:
    resources = _patterns(entry, "resource")
    for resource in resources:
        if mistake := resource_mistake(resource):
            raise _Mistake("resource", mistake)
    return resources


def _switches(entry: Object) -> dict[str, bool]:
    try:
        return switches_of(entry.get("enable", ()), entry.get("disable", ()))
    except UserError as error:
        raise _Mistake("disable", str(error)) from None


def _profile(entry: Object, folder: Path) -> Profile:
    try:
        return load_profile(entry["profile"], folder)
    except UserError as error:
        raise _Mistake("profile", str(error)) from None


def _rule(entry: Object) -> Rule:
    rule: Rule
    if "missing" in entry:
        rule = FillRule(_path(entry), entry["missing"])
    else:
        rule = _enum_rule(entry)
    if isinstance(rule, FillRule) and rule.path[-1] == EACH:
        raise _Mistake("path", "a value for a missing field needs a field's name last; remove the final []")
    for resource in _patterns(entry, "resource"):
        if mistake := path_mistake(resource, rule):
            raise _Mistake("path", mistake)
    return rule


def _enum_rule(entry: Object) -> EnumRule:
    allowed = frozenset(entry["allowed"])
    if "standIn" not in entry:
        return EnumRule(_path(entry), allowed, entry["otherwise"])
    if (stand_in := entry["standIn"]) not in allowed:
        fix = f"use one of them ({', '.join(entry['allowed'])}) that the script never writes"
        raise _Mistake("standIn", f"the stand-in {stand_in!r} is not among the allowed values; {fix}")
    return EnumRule(_path(entry), allowed, "stand-in", stand_in)


def _path(entry: Object) -> tuple[str, ...]:
    text = entry["path"]
    if not (path := read_path(text)):
        example = re.sub(r"\[(\*|\d+)\]|\.\*", EACH, text).lstrip("$.")
        if not read_path(example):
            example = 'status.conditions[].type or metadata.labels["a.b/c"]'
        raise _Mistake("path", f"{text!r} is not a field path; write it as {example}")
    if path in _IDENTITY:
        raise _Mistake("path", f"{text} identifies the object, so no rule may change it; remove this rule")
    return path
