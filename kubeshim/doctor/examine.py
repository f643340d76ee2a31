"""The doctor's checks, in order. A check that cannot run is reported as not checked, and the others go on."""

from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import get_args

from kubeshim.clients.derive import derive
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import Client
from kubeshim.config.settings import Settings
from kubeshim.doctor import access
from kubeshim.doctor.client import InstalledClient, coverage
from kubeshim.doctor.credentials import Credentials, credentials_of
from kubeshim.doctor.findings import Check, Finding, Status
from kubeshim.doctor.objects import ObjectScan
from kubeshim.doctor.other_clients import other_clients
from kubeshim.doctor.reader import ApiReader, why
from kubeshim.doctor.served import ServedApis, api_groups, custom_resources, read_discovery
from kubeshim.doctor.upgrade import look_ahead
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.loader import Kubeconfig

_CHECKS: tuple[Check, ...] = get_args(Check)
_STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass
class Examination:
    settings: Settings
    environ: Mapping[str, str]
    findings: list[Finding] = field(default_factory=list)
    # The minor release to look ahead to.
    target: int | None = None
    server_minor: int | None = None
    served: ServedApis | None = None
    scan: ObjectScan | None = None

    async def run(self, kubeconfig: str | None, context: str, python: str | None, package: str | None) -> list[Finding]:
        installed = self._read_client(python, package)
        try:
            config = Kubeconfig.load(kubeconfig, self.environ, context)
            cluster = config.current_cluster()
            if cluster is None:
                raise UserError(f"the kubeconfig {config.name} has no current context")
        except UserError as error:
            fix = "Correct the kubeconfig, or choose another with --kubeconfig or --context."
            self.findings.append(Finding("connection", "problem", str(error), fix))
        else:
            async with aclosing(ApiReader(cluster, self.environ)) as reader:
                if await self._gain_access(reader, config, cluster):
                    await self._read_cluster(reader, installed, config)
        if installed:
            self._diagnose(installed)
        if self.target:
            self.findings += look_ahead(self.target, self.server_minor, self.served, installed, self.settings)
        for check in set(_CHECKS) - {"upgrade", *(finding.check for finding in self.findings)}:
            self.findings.append(Finding(check, "not checked", "it needs the cluster", "Solve the problem above."))
        return sorted(self.findings, key=lambda each: (_CHECKS.index(each.check), _STATUSES.index(each.status)))

    def _read_client(self, python: str | None, package: str | None) -> InstalledClient | None:
        if not python and self.settings.profile:
            return InstalledClient(self.settings.profile, self.settings)
        if not python:
            fix = "Name the interpreter that runs your script: --python PATH. For others, use --program or --profile."
            self.findings.append(Finding("client", "not checked", "no client was given", fix))
            return None
        try:
            return InstalledClient(Profile("installed", derive(python, package, self.environ)), self.settings)
        except UserError as error:
            fix = "Give --python an interpreter in which the client can be imported."
            finding = Finding("client", "problem", str(error), fix)
        if others := other_clients(python, package, self.environ):
            summary = f"the doctor cannot read the models of {' or '.join(others)}; kubeshim repairs its requests too"
            fix = (
                "To see what the script needs, run it with `kubeshim run --capture FILE`, then `kubeshim report FILE`."
            )
            finding = Finding("client", "not checked", summary, fix)
        self.findings.append(finding)
        return None

    async def _gain_access(self, reader: ApiReader, config: Kubeconfig, cluster: Cluster) -> bool:
        """Check the connection, the credentials and the version. Return whether the cluster can be read."""
        credentials, fault = Credentials(), None
        try:
            credentials = credentials_of(config, cluster)
        except UserError as error:
            fault = Finding("credentials", "problem", str(error).strip(), "Correct the kubeconfig's user entry.")
        reader.use(credentials)
        connection = await access.connection(reader, cluster)
        if connection.status == "problem":
            self.findings += filter(None, (connection, fault))
            return False
        acceptance = fault or await access.acceptance(reader, credentials)
        self.findings += connection, acceptance
        if acceptance.status == "problem":
            # Most clusters tell anyone their version, but not someone whom they have rejected.
            reader.use(Credentials())
        version, self.server_minor = await access.version(reader)
        self.findings.append(version)
        return acceptance.status != "problem"

    async def _read_cluster(self, reader: ApiReader, installed: InstalledClient | None, config: Kubeconfig) -> None:
        served = await read_discovery(reader)
        if not isinstance(served, ServedApis):
            fix = "Use credentials that may read /apis, as the system:discovery role allows."
            self.findings.append(Finding("discovery", "not checked", why(served), fix))
            self.findings.append(Finding("custom-resources", "not checked", "it needs discovery", fix))
            return
        self.served = served
        self.findings += api_groups(served)
        client = Client("")
        if installed:
            client = installed.seen_as
        self.findings += custom_resources(served, self.settings, client)
        if installed:
            self.scan = ObjectScan(reader, self.settings, installed.profile)
            namespace = config.entries["context"][config.current_context].fields.get("namespace")
            await self.scan.run(served, str(namespace or "default"))

    def _diagnose(self, installed: InstalledClient) -> None:
        self.findings.append(installed.recognition())
        self.findings += installed.known_faults(self.served, self.server_minor, self.scan)
        if self.served and self.scan:
            self.findings += installed.missing_versions(self.served)
            self.findings += coverage(self.scan)
        else:
            summary = "API versions and stored objects: they need the cluster"
            self.findings.append(Finding("client", "not checked", summary, "Solve the problem above."))
