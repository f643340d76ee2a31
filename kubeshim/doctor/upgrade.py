"""What works on this server and will break on the target release."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubeshim import lookahead, rejections
from kubeshim.api.paths import Target
from kubeshim.catalog import REPAIRS, enabled_repairs
from kubeshim.clients.recognise import Client
from kubeshim.config.settings import Settings
from kubeshim.doctor.client import InstalledClient
from kubeshim.doctor.findings import Finding, breakage
from kubeshim.doctor.served import ServedApis
from kubeshim.repairs import unknown_fields
from kubeshim.repairs.removed_versions import translate

_WHO_CALLS = "`kubeshim report AUDIT_LOG` says who calls them."


def look_ahead(
    target: int, server_minor: int | None, served: ServedApis | None, client: InstalledClient | None, settings: Settings
) -> list[Finding]:
    if server_minor is not None and target < server_minor:
        summary = f"the target 1.{target} is older than the server, which is 1.{server_minor}"
        return [Finding("upgrade", "problem", summary, "Give --target the release that you will upgrade to.")]
    if client:
        resources = [each for each in client.profile.resources() if served is None or served.entry(each)]
        findings = [
            *_removed_versions(target, resources, client, settings),
            *_rejections(target, server_minor or 0, resources, client),
            *_new_failures(target, server_minor, client),
        ]
    elif served:
        findings = [*_removed_versions(target, list(_resources(served)), None, settings)]
    else:
        return [Finding("upgrade", "not checked", "it needs the cluster or a client", "Solve the problem above.")]
    if not findings:
        findings.append(Finding("upgrade", "ok", f"nothing that works here is known to break on 1.{target}"))
    if unknown := lookahead.beyond_knowledge(target):
        findings.append(Finding("upgrade", "not checked", unknown.removesuffix("."), "Upgrade kubeshim."))
    return findings


def will_break(finding: Finding) -> bool:
    """A repair that is made just in case does not count, as in a report."""
    return finding.check == "upgrade" and bool(finding.repair) and not REPAIRS[finding.repair].look_for


def _resources(served: ServedApis) -> Iterator[Target]:
    for api_version, name, _ in served.entries():
        group, _, version = api_version.rpartition("/")
        if "/" not in name:
            yield Target("list", group, version, name)


def _removed_versions(
    target: int, resources: list[Target], client: InstalledClient | None, settings: Settings
) -> Iterator[Finding]:
    owner, caller, profile = "the server", Client(""), None
    if client:
        owner, caller, profile = "the client", client.seen_as, client.profile
    translated: dict[bool, list[str]] = {}
    untranslated: dict[str, list[str]] = {}
    for resource in resources:
        removal = lookahead.removal(resource, target, profile)
        if removal is None:
            continue
        name = f"{resource.api_version} {resource.plural}, removed by 1.{removal.gone}"
        if removal.successor:
            is_on = translate.NAME in enabled_repairs(settings, caller, resource)
            translated.setdefault(is_on, []).append(f"{name}. {removal.fix}")
        else:
            untranslated.setdefault(removal.fix, []).append(name)
    summary = f"{owner} has API versions that 1.{target} does not serve"
    for is_on, names in translated.items():
        finding = breakage("upgrade", translate.NAME, is_on, summary, sorted(names))
        yield replace(finding, fix=f"{finding.fix} {_WHO_CALLS}")
    for fix, names in untranslated.items():
        yield Finding(
            "upgrade", "warning", f"{summary}, and kubeshim cannot repair", fix, sorted(names), translate.NAME
        )


def _rejections(target: int, today: int, resources: list[Target], client: InstalledClient) -> Iterator[Finding]:
    found = set(rejections.in_version(client.profile, target, today))
    for resource in resources:
        found.update(rejections.in_objects(client.profile, resource, target, today))
    for repair, subjects in rejections.by_repair(found).items():
        summary = f"on 1.{target}, {REPAIRS[repair].symptom}"
        yield breakage("upgrade", repair, client.is_on(repair, None), summary, subjects)


def _new_failures(target: int, server_minor: int | None, client: InstalledClient) -> Iterator[Finding]:
    """The `client` check has the failures that show on this server already, and without a server it has them all."""
    if server_minor is None:
        return
    today = lookahead.known_failures(client.profile, server_minor)
    for record in lookahead.known_failures(client.profile, target):
        # `_rejections` knows whether the target has a field that the client raises on.
        if record not in today and record.name != unknown_fields.NAME:
            yield breakage("upgrade", record.name, client.is_on(record.name, None), f"on 1.{target}, {record.symptom}")
