"""What will break for one installed client, and whether kubeshim repairs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kubeshim.api.paths import Target
from kubeshim.catalog import REPAIRS
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import Client
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.config.settings import Settings
from kubeshim.doctor.findings import Finding, breakage
from kubeshim.doctor.objects import Survey
from kubeshim.doctor.served import Served
from kubeshim.repairs import (
    binding,
    bookmarks,
    delete_options,
    discovery_names,
    log_chunks,
    newer_fields,
    patch_type,
    required_fields,
    self_link,
    unknown_enums,
)
from kubeshim.repairs.removed_versions import translate
from kubeshim.repairs.removed_versions.table import dead_end, in_version, removed
from kubeshim.schema.archive import TABLES

_BREAKS = {
    patch_type.NAME: "a JSON patch (a list) for a custom object goes with the wrong Content-Type, and is rejected",
    delete_options.NAME: "a delete with a body has its dry_run argument ignored, and really deletes",
    unknown_enums.NAME: "the client raises on enum values that it does not know, such as a custom condition",
    required_fields.NAME: "the client raises on required fields that the server leaves out",
    newer_fields.NAME: "a read, edit and replace drops the fields that are newer than the client",
    self_link.NAME: "metadata.self_link is None",
    bookmarks.NAME: "a watch that allows bookmarks raises on one",
    binding.NAME: "creating a Binding raises, although the pod is bound",
    discovery_names.NAME: "the dynamic client crashes on this cluster's resource names with two slashes",
    log_chunks.NAME: "a followed log raises where a chunk ends inside a character",
}
# The others go by the profile that kubeshim has for the User-Agent.
_FOR_ANY_CLIENT = (patch_type.NAME, delete_options.NAME, translate.NAME)
_LAST_WITH_SELF_LINK = 19


@dataclass
class Patient:
    """`profile` is what the installed package really accepts. kubeshim itself sees only its User-Agent."""

    profile: Profile
    settings: Settings

    @cached_property
    def seen_as(self) -> Client:
        return self.settings.client(self.profile.user_agent)

    def recognition(self) -> Finding:
        profile, used = self.profile, self.seen_as.profile
        name = f"{profile.package} {profile.version}, built for Kubernetes 1.{profile.kubernetes_minor},"
        fix = (
            "Run `kubeshim profile derive --python PATH --output client.json`, and in the config file give that "
            f"profile to the User-Agent {profile.user_agent}."
        )
        if used is None:
            summary = f"{name} is unknown to kubeshim, which repairs its requests and leaves its responses alone"
            return Finding("client", "warning", summary, fix)
        senders = (other for other in shipped_profiles() if other.user_agent == used.user_agent)
        if not any(_same_models(profile, other) for other in (used, *senders)):
            return Finding("client", "warning", f"{name} differs from the profile {used.name} that it gets", fix)
        return Finding("client", "ok", f"{name} is recognised")

    def habits(self, served: Served | None, server_minor: int | None, survey: Survey | None) -> Iterator[Finding]:
        """Report the ways in which this release fails, each with the stored objects that it fails on today."""
        for repair, applies in self._prone_to(served, server_minor).items():
            if subjects := _sightings(survey, repair, is_repaired=True):
                yield breakage("client", repair, True, _BREAKS[repair], subjects)
            if survey and (unrepaired := _sightings(survey, repair, is_repaired=False)):
                advice = survey.advice if repair == unknown_enums.NAME else ()
                summary = f"{_BREAKS[repair]}; kubeshim does not repair these objects"
                fix = " ".join([REPAIRS[repair].lasting_fix, *advice])
                yield Finding("client", "problem", summary, fix, unrepaired, repair)
            elif applies and not subjects:
                yield breakage("client", repair, self._is_on(repair, None), _BREAKS[repair])

    def missing_versions(self, served: Served) -> Iterator[Finding]:
        translated: dict[bool, list[str]] = {}
        dead_ends: dict[str, list[str]] = {}
        absent = []
        for target in self.profile.resources():
            if served.entry(target) or target.api_version in served.failures:
                continue
            row = removed(target)
            successors = [each for each in (row.successors if row else ()) if served.entry(in_version(target, each))]
            name = f"{target.api_version} {target.plural}"
            if successors:
                translated.setdefault(self._is_on(translate.NAME, target), []).append(f"{name}: use {successors[0]}")
            elif replacement := dead_end(target):
                dead_ends.setdefault(replacement, []).append(name)
            else:
                absent.append(target)
        for is_on, names in translated.items():
            yield breakage("client", translate.NAME, is_on, "the client has API versions that were removed", names)
        for replacement, names in dead_ends.items():
            summary = "the client has resources that were removed with no successor, which kubeshim cannot repair"
            yield Finding("client", "warning", summary, f"Use {replacement}.", names)
        if absent:
            summary = "the client has resources that this server does not serve, and kubeshim does not translate"
            names = _by_version(absent)
            yield Finding("client", "warning", summary, "Call a version that `kubectl api-resources` lists.", names)

    def _prone_to(self, served: Served | None, server_minor: int | None) -> dict[str, bool]:
        profile = self.profile
        bound = profile.response_shape(Target("create", "", "v1", "pods", subresource="binding"))
        two_slashes = served is not None and any(name.count("/") > 1 for _, name, _ in served.entries())
        return {
            patch_type.NAME: True,
            delete_options.NAME: True,
            unknown_enums.NAME: any("allowed" in model for model in profile.document["models"].values()),
            required_fields.NAME: any("required" in model for model in profile.document["models"].values()),
            newer_fields.NAME: server_minor is None or server_minor > profile.kubernetes_minor,
            self_link.NAME: self_link.affects(profile)
            and (server_minor is None or server_minor > _LAST_WITH_SELF_LINK),
            bookmarks.NAME: bookmarks.affects(profile),
            binding.NAME: bound is not None and "target" in bound.required,
            discovery_names.NAME: discovery_names.affects(profile) and two_slashes,
            log_chunks.NAME: log_chunks.affects(profile),
        }

    def _is_on(self, repair: str, target: Target | None) -> bool:
        can_apply = repair in _FOR_ANY_CLIENT or self.seen_as.profile is not None
        return can_apply and repair in self.settings.enabled(self.seen_as, target)


def coverage(survey: Survey) -> Iterator[Finding]:
    if survey.objects:
        yield Finding("client", "ok", f"{survey.objects} stored objects were held against the client's models")
    for cause, resources in survey.unread.items():
        fix = "Run the doctor again with credentials that may list them, while the server is healthy."
        yield Finding("client", "not checked", f"stored objects: {cause}", fix, _by_version(resources))


def _by_version(targets: list[Target]) -> list[str]:
    plurals: dict[str, list[str]] = {}
    for target in sorted(targets, key=lambda target: target.path):
        plurals.setdefault(target.api_version, []).append(target.plural)
    return [f"{api_version} {', '.join(names)}" for api_version, names in plurals.items()]


def _sightings(survey: Survey | None, repair: str, is_repaired: bool) -> list[str]:
    return sorted(
        f"{misfit.resource} {seen.where}: {seen.example}"
        + (f" and {seen.objects - 1} more" if seen.objects > 1 else "")
        for misfit, seen in (survey.misfits.items() if survey else ())
        if (misfit.repair, misfit.is_repaired) == (repair, is_repaired)
    )


def _same_models(one: Profile, other: Profile) -> bool:
    return all(one.document[table] == other.document[table] for table in TABLES)
