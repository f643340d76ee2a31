"""The likely fix for a name that is not known. A rule with a misspelt resource or field would silently never apply."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

from kubeshim.api.documents import Json
from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH
from kubeshim.config.rules import EnumRule, Rule, spell_path
from kubeshim.schema import builtin
from kubeshim.schema.shapes import Shape

# An unknown name may be new or custom. It is taken for a typo only if it is this similar to a known one.
_TYPO_SIMILARITY = 0.9
_FORMS = {dict: ("object", "map"), list: ("list",), bool: ("boolean",), int: ("integer", "number"), float: ("number",)}
_TEXT_FORMS = ("string", "bytes", "time", "microtime")


def suggest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if meant := _nearest(word, names, 0.7):
        return f"did you mean {meant!r}?"
    return f"use one of: {', '.join(names)}"


def resource_mistake(resource: str) -> str | None:
    if resource in _built_in():
        return None
    plural, _, group = resource.partition(".")
    names_a_version = re.match(r"v\d+((alpha|beta)\d+)?(\.|$)", group)
    if re.fullmatch(r"[a-z0-9*.-]+", resource) and not names_a_version:
        if "*" in resource:
            return None
        # A custom group always has a dot.
        if "." in group:
            meant = _nearest(resource, (name for name in _built_in() if name.endswith(f".{group}")), _TYPO_SIMILARITY)
            if not meant:
                return None
            return f"unknown resource {resource!r}; did you mean {meant!r}?"
    plurals = {name.partition(".")[0]: name for name in sorted(_built_in(), key=_preference, reverse=True)}
    if meant := _nearest(plural.rpartition("/")[2], plurals, 0.8):
        return f"unknown resource {resource!r}; did you mean {plurals[meant]!r}?"
    return f"unknown resource {resource!r}; write the plural and the API group, as widgets.example.com"


def path_mistake(resource: str, rule: Rule) -> str | None:
    """Check a rule against a built-in resource. It has to fit one version."""
    shapes = [builtin.shape_of(target) for target in _built_in().get(resource, ())]
    verdicts = [_fit(shape, rule) for shape in shapes]
    if not verdicts:
        return None
    # The version that has most of the path decides. Of two that have as much, one that finds no mistake does.
    _, mistake = max(verdicts, key=lambda verdict: (verdict[0], not verdict[1]))
    return mistake


def _fit(shape: Shape, rule: Rule) -> tuple[int, str | None]:
    """Return how many steps of the path the shape has, and what is wrong."""
    for depth, step in enumerate(rule.path):
        here = spell_path(rule.path[:depth])
        if shape.form == "any":
            return len(rule.path), None
        if shape.form == "list" and step != EACH:
            return depth, f"{here} is a list; write {spell_path((*rule.path[:depth], EACH, *rule.path[depth:]))}"
        if shape.form != "list" and step == EACH:
            return depth, f"{here} is not a list; remove the [] after it"
        if shape.form == "object" and step not in shape.fields:
            meant = _nearest(step.replace("_", ""), shape.fields, 0.8)
            if not meant:
                # The field may be newer than kubeshim's schema.
                return depth, None
            return depth, f"{here or 'the object'} has no field {step!r}; did you mean {meant!r}?"
        if shape.form not in ("object", "map", "list"):
            return depth, f"{here} has no fields; end the path there"
        shape = shape.child(step)
    return len(rule.path), _type_mistake(shape, rule)


def _type_mistake(shape: Shape, rule: Rule) -> str | None:
    here = spell_path(rule.path)
    if not isinstance(rule, EnumRule):
        if _holds(shape, rule.value):
            return None
        return f"{here} is of type {shape.form}; give `missing` a value of that type"
    if _holds(shape, ""):
        return None
    if shape.form == "list":
        return f"{here} is not text, so it has no allowed values; go on to a text field in its entries, after []"
    return f"{here} is not text, so it has no allowed values; name a text field"


def _holds(shape: Shape, value: Json) -> bool:
    return shape.form in ("any", *_FORMS.get(type(value), _TEXT_FORMS))


def _nearest(word: str, known: Iterable[str], likeness: float) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    if matches := get_close_matches(word[:200].lower(), by_lower_case, 1, likeness):
        return by_lower_case[matches[0]]
    return None


def _preference(resource: str) -> tuple[bool, int]:
    """Of the resources with one plural, the shortest name is suggested, and the group `extensions` last."""
    return resource.endswith(".extensions"), len(resource)


@cache
def _built_in() -> dict[str, list[Target]]:
    versions = defaultdict(list)
    for target in builtin.targets():
        if not target.subresource:
            versions[target.resource].append(target)
    return dict(versions)
