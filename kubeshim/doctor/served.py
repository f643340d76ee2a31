"""What the cluster serves. All of it comes from discovery, which any authenticated user may read."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from kubeshim.api.documents import Object, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target, api_root
from kubeshim.catalog import enabled_repairs
from kubeshim.clients.recognise import Client
from kubeshim.config.settings import Settings
from kubeshim.doctor.findings import Finding, breakage
from kubeshim.doctor.reader import ApiReader, why
from kubeshim.repairs import status_subresource, verbless_resource
from kubeshim.schema import builtin
from kubeshim.view.patterns import find


@dataclass
class ServedApis:
    # By API version, then by a name such as pods/status.
    resources: dict[str, dict[str, Object]] = field(default_factory=dict)
    # The API versions that are listed and could not be read.
    failures: dict[str, Response] = field(default_factory=dict)

    def entry(self, target: Target) -> Object | None:
        return self.resources.get(target.api_version, {}).get(target.plural)

    def entries(self) -> Iterator[tuple[str, str, Object]]:
        return ((version, name, entry) for version, names in self.resources.items() for name, entry in names.items())


async def read_discovery(reader: ApiReader) -> ServedApis | Response:
    """Return the server's answer if it does not list its groups."""
    groups = await reader.get("/apis")
    if not groups.ok or not isinstance(dig(groups.json(), "groups"), list):
        return groups
    listed = find(groups.json(), ("groups", "[]", "versions", "[]", "groupVersion"))
    versions = ["v1", *(str(version) for _, version in listed)]
    answers = await asyncio.gather(*(reader.get(api_root(version)) for version in versions))
    served = ServedApis()
    for version, answer in zip(versions, answers, strict=True):
        if answer.ok and isinstance(answer.json(), dict):
            entries = (entry for _, entry in find(answer.json(), ("resources", "[]")))
            served.resources[version] = {str(entry["name"]): entry for entry in entries if dig(entry, "name")}
        else:
            served.failures[version] = answer
    return served


def api_groups(served: ServedApis) -> Iterator[Finding]:
    forbidden = [version for version, answer in served.failures.items() if answer.code == 403]
    failing = [f"{version}: {why(answer)}" for version, answer in served.failures.items() if version not in forbidden]
    verbless = [f"{version} {name}" for version, name, entry in served.entries() if not entry.get("verbs")]
    if failing:
        summary = "API groups are listed but unavailable: calls to them fail, and so do dynamic clients that walk them"
        fix = "Restore the service behind each one (`kubectl get apiservices`), or delete its APIService."
        yield Finding("discovery", "warning", summary, fix, failing)
    if verbless:
        summary = "resources are listed with no verbs and answer 404; kubeshim explains that, and cannot repair it"
        fix = "Do not call them, or ask whoever runs that API to serve them or to stop listing them."
        yield Finding("discovery", "warning", summary, fix, verbless, verbless_resource.NAME)
    if forbidden:
        fix = "Use credentials that may read these groups' discovery."
        yield Finding("discovery", "not checked", "the user may not read some API groups", fix, forbidden)
    if not (failing or verbless):
        yield Finding("discovery", "ok", f"{len(served.resources)} API versions answer, and each resource has verbs")


def custom_resources(served: ServedApis, settings: Settings, client: Client) -> Iterator[Finding]:
    built_in = {target.group for target in builtin.targets()}
    lacking: dict[bool, list[str]] = {}
    for api_version, name, entry in served.entries():
        group, _, version = api_version.rpartition("/")
        # An aggregated API such as metrics.k8s.io stores nothing, and so has no use for a status.
        is_custom = group not in built_in and "/" not in name and "update" in (entry.get("verbs") or ())
        if is_custom and f"{name}/status" not in served.resources[api_version]:
            target = Target("get", group, version, name, subresource="status")
            is_repaired = status_subresource.NAME in enabled_repairs(settings, client, target)
            lacking.setdefault(is_repaired, []).append(f"{target.resource} ({version})")
    for is_repaired, names in lacking.items():
        summary = "custom resources have no /status, so a call to it answers a misleading 404"
        yield breakage("custom-resources", status_subresource.NAME, is_repaired, summary, names)
    if not lacking:
        yield Finding("custom-resources", "ok", "no custom resource lacks /status")
