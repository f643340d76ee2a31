"""What will break for one installed client, and whether kubeshim repairs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kubeshim.api.paths import Target
from kubeshim.catalog import REPAIRS, enabled_repairs
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import Client, recognise
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.config.settings import Settings
from kubeshim.doctor.findings import Finding, breakage
from kubeshim.doctor.objects import ObjectScan
from kubeshim.doctor.served import ServedApis
from kubeshim.record import ServerFacts
from kubeshim.repairs import unknown_enums
from kubeshim.repairs.removed_versions import translate
from kubeshim.repairs.removed_versions.table import dead_end, in_version, removed
from kubeshim.schema.archive import TABLES


@dataclass
class InstalledClient:
    """`profile` is what the installed package really accepts. kubeshim itself sees only its User-Agent."""

    profile: Profile
    settings: Settings

    @cached_property
    def seen_as(self) -> Client:
        return self.settings.client(self.profile.user_agent)

    def recognition(self) -> Finding:
        profile, used = self.profile, self.seen_as.profile
        name = f"{profile.package} {profile.version}, built for Kubernetes 1.{profile.kubernetes_minor},"
        if profile is self.settings.profile and recognise(profile.user_agent).profile is not profile:
            summary = f"{name} cannot be told exactly by its User-Agent; what follows assumes --profile {profile.name}"
            return Finding("client", "ok", summary)
        fix = (
            "Run `kubeshim profile derive --python PATH --output client.json`, and in the config file give that "
            f"profile to the User-Agent {profile.user_agent}."
        )
        if used is None:
            summary = f"{name} is unknown to kubeshim, which repairs its requests and leaves its responses alone"
            return Finding("client", "warning", summary, fix)
        # Several releases may send one User-Agent, and the profile that it gets suits them all.
        senders = (other for other in shipped_profiles() if other.user_agent == used.user_agent)
        if not any(_same_models(profile, other) for other in (used, *senders)):
            return Finding("client", "warning", f"{name} differs from the profile {used.name} that it gets", fix)
        return Finding("client", "ok", f"{name} is recognised")

    def known_faults(
        self, served: ServedApis | None, server_minor: int | None, scan: ObjectScan | None
    ) -> Iterator[Finding]:
        """Report the ways in which this release fails, each with the stored objects that it fails on today."""
        server = ServerFacts(server_minor, frozenset())
        if served:
            server = ServerFacts(server_minor, frozenset(name for _, name, _ in served.entries()))
        for repair, record in REPAIRS.items():
            if not record.symptom:
                continue
            if repaired := _affected_objects(scan, repair, is_repaired=True):
                yield breakage("client", repair, True, record.symptom, repaired)
            if scan and (unrepaired := _affected_objects(scan, repair, is_repaired=False)):
                fix = record.lasting_fix
                if repair == unknown_enums.NAME:
                    fix = " ".join([fix, *scan.advice])
                summary = f"{record.symptom}; kubeshim does not repair these objects"
                yield Finding("client", "problem", summary, fix, unrepaired, repair)
            elif not repaired and record.affects(self.profile) and record.occurs_on(self.profile, server):
                yield breakage("client", repair, self.is_on(repair, None), record.symptom)

    def missing_versions(self, served: ServedApis) -> Iterator[Finding]:
        translated: dict[bool, list[str]] = {}
        dead_ends: dict[str, list[str]] = {}
        absent = []
        for target in self.profile.resources():
            if served.entry(target) or target.api_version in served.failures:
                continue
            successors = []
            if row := removed(target):
                successors = [each for each in row.successors if served.entry(in_version(target, each))]
            name = f"{target.api_version} {target.plural}"
            if successors:
                translated.setdefault(self.is_on(translate.NAME, target), []).append(f"{name}: use {successors[0]}")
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

    def is_on(self, repair: str, target: Target | None) -> bool:
        if REPAIRS[repair].needs_profile and self.seen_as.profile is None:
            return False
        return repair in enabled_repairs(self.settings, self.seen_as, target)


def coverage(scan: ObjectScan) -> Iterator[Finding]:
    if scan.objects:
        yield Finding("client", "ok", f"{scan.objects} stored objects were held against the client's models")
    for cause, resources in scan.unread.items():
        fix = "Run the doctor again with credentials that may list them, while the server is healthy."
        yield Finding("client", "not checked", f"stored objects: {cause}", fix, _by_version(resources))


def _by_version(targets: list[Target]) -> list[str]:
    plurals: dict[str, list[str]] = {}
    for target in sorted(targets, key=lambda target: target.path):
        plurals.setdefault(target.api_version, []).append(target.plural)
    return [f"{api_version} {', '.join(names)}" for api_version, names in plurals.items()]


def _affected_objects(scan: ObjectScan | None, repair: str, is_repaired: bool) -> list[str]:
    if scan is None:
        return []
    # Each version of a resource has its own models, and shows the same objects.
    lines = set()
    for mismatch, seen in scan.mismatches.items():
        if (mismatch.repair, mismatch.is_repaired) == (repair, is_repaired):
            line = f"{mismatch.resource} {seen.where}: {seen.example}"
            if seen.objects > 1:
                line += f" and {seen.objects - 1} more"
            lines.add(line)
    return sorted(lines)


def _same_models(one: Profile, other: Profile) -> bool:
    return all(one.document[table] == other.document[table] for table in TABLES)
