"""What a client needs of one field. Rules come from its profile and from the config file, and are treated alike."""

import json
import re
from dataclasses import dataclass
from typing import Literal

from kubeshim.api.documents import Json
from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH
from kubeshim.clients.recognise import Client

_KEY = r"[\w$/:@-]+"
_STEP = re.compile(rf"""(?:^|\.)({_KEY})|(\[\])|\["([^"]+)"\]|\['([^']+)'\]""")


@dataclass(frozen=True)
class EnumRule:
    """The field may hold only the allowed values.

    For another value, "hide" leaves out the nearest list entry around the field (the field itself if it is in no list),
    "stand-in" shows `stand_in` in its place, and "report" changes nothing.
    """

    path: tuple[str, ...]
    allowed: frozenset[str]
    otherwise: Literal["hide", "stand-in", "report"]
    stand_in: str = ""


@dataclass(frozen=True, eq=False)
class FillRule:
    """Where the field is null or absent and its parent is there, show `value`."""

    path: tuple[str, ...]
    value: Json


Rule = EnumRule | FillRule


def read_path(text: str) -> tuple[str, ...] | None:
    """Read a path such as status.conditions[].type or metadata.labels["a.b/c"]. Return None if it is not one."""
    steps = tuple("".join(groups) for groups in _STEP.findall(text))
    if not steps or steps[0] == EACH or _STEP.sub("", text):
        return None
    return steps


def spell_path(path: tuple[str, ...]) -> str:
    text = ""
    for step in path:
        if step == EACH:
            text += step
        elif re.fullmatch(_KEY, step):
            text += f".{step}"
        else:
            text += f'["{step}"]'
    return text.removeprefix(".")


def as_yaml(rule: Rule, client: Client, target: Target) -> str:
    """Return a line to paste under `rules:` in the config file. A rule that reports comes out as one that hides."""
    entry: dict[str, Json] = {
        "client": client.user_agent or client.label,
        "resource": target.resource,
        "path": spell_path(rule.path),
    }
    if isinstance(rule, FillRule):
        entry["missing"] = rule.value
    else:
        entry["allowed"] = sorted(rule.allowed)
        if rule.otherwise == "stand-in":
            entry["standIn"] = rule.stand_in
        else:
            entry["otherwise"] = "hide"
    return "- {" + ", ".join(f"{key}: {json.dumps(value)}" for key, value in entry.items()) + "}"
