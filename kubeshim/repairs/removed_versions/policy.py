"""The beta PodDisruptionBudget, whose empty selector matched no pod. In v1 it matches them all.

Servers that had both versions told the two apart by a label that no pod carries, and so does this.
"""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, part

_LABEL = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match"
_NO_POD = {"key": _LABEL, "operator": "Exists"}
_EVERY_POD = {"key": _LABEL, "operator": "DoesNotExist"}


class DisruptionBudget(Conversion):
    entangled = (("spec", "selector"),)

    def to_old(self, live: Object) -> None:
        spec = part(live, "spec")
        if spec.get("selector") == _selector(_NO_POD):
            spec["selector"] = {}
        elif spec.get("selector") == {}:
            spec["selector"] = _selector(_EVERY_POD)

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        spec = part(body, "spec")
        selector = spec.get("selector")
        if not isinstance(selector, dict):
            return
        stated = {key: selector[key] for key in ("matchLabels", "matchExpressions") if selector.get(key)}
        terms = entries(stated, "matchExpressions")
        if not stated:
            spec["selector"] = _selector(_NO_POD)
        elif stated == _selector(_EVERY_POD):
            spec["selector"] = {}
        elif _EVERY_POD in terms:
            selector["matchExpressions"] = [term for term in terms if term != _EVERY_POD]


def _selector(term: Object) -> Object:
    return {"matchExpressions": [dict(term)]}
