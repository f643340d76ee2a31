"""The sidecar's CPU and memory.

By default the request equals the limit. A quota then finds both, every maxLimitRequestRatio is met, a Guaranteed pod
stays Guaranteed, and a Burstable one stays Burstable because of its own containers.
"""

import re
from collections.abc import Mapping

from kubeshim.api.documents import Json, Object, dig
from kubeshim.errors import UserError

DEFAULTS = {"cpu": "200m", "memory": "256Mi"}

_FACTORS = {"m": 0.001, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
_QUANTITY = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_FACTORS)})")


def is_quantity_of(name: str, quantity: str) -> bool:
    """The server takes any suffix for either resource, but a pod with 256m of memory, or 1Gi of CPU, never starts."""
    match = _QUANTITY.fullmatch(quantity)
    if not match or not float(match[1]):
        return False
    if name == "cpu":
        return match[2] in ("m", "")
    return match[2] != "m"


def with_defaults(requests: Mapping[str, str | None], limits: Mapping[str, str | None]) -> Object:
    """Return a container's `resources`, with the defaults for what the user has left out."""
    resources: Object = {"requests": {}, "limits": {}}
    for name, default in DEFAULTS.items():
        request, limit = requests.get(name), limits.get(name)
        if not limit:
            limit = max(default, request or default, key=_amount)
        if not request:
            request = limit
        if _amount(request) > _amount(limit):
            raise UserError(f"--{name}-request {request} is more than --{name}-limit {limit}")
        resources["requests"][name], resources["limits"][name] = request, limit
    return resources


def for_pod(spec: Object, containers: list[Object]) -> Object:
    """Return the default resources. There are none in a BestEffort pod, or in one with pod-level resources."""
    if _has_resources(spec) or not any(map(_has_resources, containers)):
        return {}
    return with_defaults({}, {})


def _has_resources(owner: Json) -> bool:
    quantities = (dig(owner, "resources", side, name) for side in ("requests", "limits") for name in DEFAULTS)
    # Kubernetes takes a quantity of zero for none.
    return any(re.search("[1-9]", str(quantity)) for quantity in quantities)


def _amount(quantity: str) -> float:
    match = _QUANTITY.fullmatch(quantity)
    assert match
    return float(match[1]) * _FACTORS[match[2]]
