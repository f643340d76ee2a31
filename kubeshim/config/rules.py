"""What a client needs of one field. Rules come from its profile and from the config file, and are treated alike."""

from dataclasses import dataclass
from typing import Literal

from kubeshim.kube.documents import Json

# The step of a path that stands for every entry of a list: ("status", "conditions", EACH, "type").
EACH = "[]"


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
