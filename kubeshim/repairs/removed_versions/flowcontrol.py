"""The beta PriorityLevelConfiguration, in which no shares meant 30. In v1, zero is a number like any other."""

from kubeshim.api.documents import Object, take_annotation
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, annotate, move, part

_NOMINAL = "nominalConcurrencyShares"
_ASSURED = "assuredConcurrencyShares"
_MEANS_ZERO = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares"
_DEFAULT_SHARES = 30


class NominalShares(Conversion):
    """v1beta3, which could say zero with an annotation."""

    entangled = (("spec", "limited", _NOMINAL), ("metadata", "annotations", _MEANS_ZERO))

    def to_old(self, live: Object) -> None:
        if _limited(live).get(_NOMINAL) == 0:
            annotate(live, _MEANS_ZERO, "")

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        if take_annotation(body, _MEANS_ZERO) is not None:
            _limited(body).setdefault(_NOMINAL, 0)
        elif _limited(body).get(_NOMINAL) == 0:
            _limited(body)[_NOMINAL] = _DEFAULT_SHARES


class AssuredShares(Conversion):
    entangled = (("spec", "limited", _ASSURED),)
    old_paths = {_NOMINAL: _ASSURED}  # noqa: RUF012

    def to_old(self, live: Object) -> None:
        move(_limited(live), _NOMINAL, _ASSURED)

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        limited = _limited(body)
        move(limited, _ASSURED, _NOMINAL)
        # A level that was given no shares through v1 keeps none when it is written back.
        if _limited(live).get(_NOMINAL) == 0:
            limited.setdefault(_NOMINAL, 0)
        elif limited.get(_NOMINAL) == 0:
            limited[_NOMINAL] = _DEFAULT_SHARES


def _limited(level: Object | None) -> Object:
    return part(level, "spec", "limited")
