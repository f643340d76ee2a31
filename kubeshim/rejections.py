"""The fields and values that a later Kubernetes release sends, and on which a strict client raises.

The Python client's models stand for the server's fields, since it has a release for nearly each one of Kubernetes.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kubeshim.api.paths import Target
from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import ARCHIVE, shipped_profile
from kubeshim.repairs import unknown_enums, unknown_fields
from kubeshim.schema.shapes import Shape

VERSION_PATH = "/version"

# The conditions that Kubernetes itself sets on every running pod and finished Job, and the release that began to.
_NEW_CONDITIONS = {"pods": (29, "PodReadyToStartContainers"), "jobs.batch": (31, "SuccessCriteriaMet")}


class Rejection(NamedTuple):
    repair: str
    # Such as "pods status.hostIPs".
    subject: str


def in_objects(profile: Profile, target: Target, later: int, today: int = 0) -> tuple[Rejection, ...]:
    """Return what the target's objects gain after release 1.`today` and the client's own, up to 1.`later`."""
    resource = Target("get", target.group, target.version, target.plural, subresource=target.subresource)
    return _in_objects(profile.widest, resource, max(today, profile.widest.kubernetes_minor), later)


def in_version(profile: Profile, later: int, today: int = 0) -> tuple[Rejection, ...]:
    """The same for /version."""
    profile = profile.widest
    if not unknown_fields.affects(profile):
        return ()
    before = _server_models(max(today, profile.kubernetes_minor)).document_shape(VERSION_PATH)
    after = _server_models(later).document_shape(VERSION_PATH)
    return _first_new_field(VERSION_PATH, profile.document_shape(VERSION_PATH), before, after)


def by_repair(found: Iterable[Rejection]) -> dict[str, list[str]]:
    subjects: dict[str, list[str]] = {}
    for repair, subject in sorted(found):
        subjects.setdefault(repair, []).append(subject)
    return subjects


@lru_cache(maxsize=4096)
def _in_objects(profile: Profile, resource: Target, today: int, later: int) -> tuple[Rejection, ...]:
    model = profile.object_shape(resource)
    if model is None or later <= today:
        return ()
    found: list[Rejection] = []
    if resource.resource in _NEW_CONDITIONS:
        since, condition = _NEW_CONDITIONS[resource.resource]
        allowed = model.at(("status", "conditions", 0, "type")).allowed
        if today < since <= later and allowed is not None and condition not in allowed:
            found.append(Rejection(unknown_enums.NAME, f"{resource.resource} with the condition {condition}"))
    if unknown_fields.affects(profile):
        before, after = _server_models(today).object_shape(resource), _server_models(later).object_shape(resource)
        found += _first_new_field(resource.resource, model, before, after)
    return tuple(found)


def _first_new_field(
    name: str, model: Shape | None, before: Shape | None, after: Shape | None
) -> tuple[Rejection, ...]:
    """A field of the status is the best example, since the server sets it unasked."""
    if model is None or before is None or after is None:
        return ()
    paths = list(_new_fields(model, before, after, (), set()))
    if not paths:
        return ()
    example = min(paths, key=lambda path: (path[0] != "status", len(path)))
    return (Rejection(unknown_fields.NAME, f"{name} with the field {'.'.join(example)}"),)


def _new_fields(
    model: Shape, before: Shape, after: Shape, path: tuple[str, ...], seen: set[Shape]
) -> Iterator[tuple[str, ...]]:
    """Yield the paths of the fields that the server gains between `before` and `after`, and that the model rejects."""
    while model.items:
        model, before, after = model.items, before.entry, after.entry
    if model in seen:
        return
    seen.add(model)
    for name, field in after.fields.items():
        if name in model.fields:
            yield from _new_fields(model.fields[name], before.child(name), field, (*path, name), seen)
        elif model.unknown_fields == "rejected" and name not in before.fields:
            yield (*path, name)


@lru_cache(maxsize=64)
def _server_models(minor: int) -> Profile:
    releases = [shipped_profile(name) for name in ARCHIVE.releases if name.startswith("kubernetes-")]
    return next((each for each in reversed(releases) if each.kubernetes_minor <= minor), releases[0])
