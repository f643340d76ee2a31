"""The beta PodDisruptionBudget, whose empty selector matched no pod. In v1 it matches them all.

Servers that had both versions told the two apart by a label that no pod carries, and so does this.
"""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, part

_LABEL = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match"


class DisruptionBudget(Conversion):
    entangled = (("spec", "selector"),)

    def to_old(self, live: Object) -> None:
        spec = part(live, "spec")
        if spec.get("selector") == _on_label("Exists"):
            spec["selector"] = {}
        elif spec.get("selector") == {}:
            spec["selector"] = _on_label("DoesNotExist")

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        spec = part(body, "spec")
        if not isinstance(spec.get("selector"), dict):
            return
        selector = {
            key: spec["selector"][key] for key in ("matchLabels", "matchExpressions") if spec["selector"].get(key)
        }
        terms = entries(selector, "matchExpressions")
        if not selector:
            spec["selector"] = _on_label("Exists")
        elif selector == _on_label("DoesNotExist"):
            spec["selector"] = {}
        elif (others := [term for term in terms if term != _on_label("DoesNotExist")["matchExpressions"][0]]) != terms:
            spec["selector"]["matchExpressions"] = others


def _on_label(operator: str) -> Object:
    return {"matchExpressions": [{"key": _LABEL, "operator": operator}]}
