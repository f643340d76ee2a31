"""The look-ahead's findings, which a capture and an audit log share."""

from collections.abc import Iterable

from kubeshim.api.paths import Target
from kubeshim.capture.report.findings import Example, KnownFailure, NewFailure, RemovedCall
from kubeshim.capture.report.fixes import Remedy
from kubeshim.catalog import REPAIRS
from kubeshim.clients.profile import Profile
from kubeshim.lookahead import Removal
from kubeshim.record import Repair
from kubeshim.rejections import Rejection, by_repair


class RemovedCalls:
    """Collects one client's calls to versions that are removed."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, str], RemovedCall] = {}

    def add(self, target: Target, removal: Removal, example: Example, requests: int = 1) -> None:
        key = target.api_version, f"{target.plural}/{target.subresource}".rstrip("/")
        if key not in self._calls:
            self._calls[key] = RemovedCall(*key, f"1.{removal.gone}", bool(removal.successor), removal.fix, example)
        call = self._calls[key]
        call.requests += requests
        if target.verb not in call.verbs:
            call.verbs.append(target.verb)

    def result(self) -> list[RemovedCall]:
        return sorted(self._calls.values(), key=lambda call: (call.repaired, -call.requests))


def as_new_failures(found: Iterable[Rejection], profile: Profile | None) -> list[NewFailure]:
    return [
        NewFailure(repair, REPAIRS[repair].symptom, subjects, Remedy(repair, profile).fixes()[0])
        for repair, subjects in by_repair(found).items()
    ]


def as_known_failures(records: Iterable[Repair], profile: Profile) -> list[KnownFailure]:
    return [KnownFailure(each.name, each.symptom, Remedy(each.name, profile).fixes()[0]) for each in records]
