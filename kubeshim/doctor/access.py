"""Whether the cluster can be reached, as whom, and which release it is."""

from datetime import UTC, datetime

from kubeshim.api.discovery import Discovery
from kubeshim.api.documents import dig
from kubeshim.api.http import Response
from kubeshim.doctor.credentials import Credentials
from kubeshim.doctor.findings import Finding
from kubeshim.doctor.reader import NO_ANSWER, ApiReader, why
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.schema.builtin import newest_minor


async def connection(reader: ApiReader, cluster: Cluster) -> Finding:
    answer = await reader.get("/version")
    if answer.code == NO_ANSWER:
        fix = "Check the cluster's server and certificate-authority in the kubeconfig, and any VPN or proxy before it."
        return Finding("connection", "problem", why(answer), fix)
    place = f"cluster {cluster.name} at {':'.join(map(str, cluster.address))}"
    if answer.code not in (401, 403) and not dig(answer.json(), "gitVersion"):
        fix = "Check that the kubeconfig's server URL, with its path, leads to a running apiserver."
        return Finding("connection", "problem", f"{place} does not answer as an apiserver does: {why(answer)}", fix)
    if cluster.insecure or not cluster.tls:
        fix = "Use an https server and its certificate-authority, without insecure-skip-tls-verify."
        return Finding("connection", "warning", f"reached {place}, but nothing proves that it is that server", fix)
    return Finding("connection", "ok", f"reached {place}, and verified its certificate")


async def acceptance(reader: ApiReader, credentials: Credentials) -> Finding:
    """A 403 counts as acceptance: the server knows who is asking."""
    answer = await reader.get("/api")
    fix = "Log in again, or get a new kubeconfig from the cluster's administrator."
    if not credentials.description and answer.ok:
        return Finding("credentials", "warning", "the context has no credentials", fix)
    if not credentials.description:
        return Finding("credentials", "problem", "the context has no credentials", fix)
    if answer.code == 401:
        summary = f"the server rejects {credentials.description}{_expiry(credentials)}"
        return Finding("credentials", "problem", summary, fix)
    if answer.code == 403 and "impersonate" in why(answer):
        return Finding("credentials", "problem", why(answer), "Remove the user's `as` entries, or allow impersonation.")
    if answer.code == 403 and "system:anonymous" in why(answer):
        fix = "Check that no load balancer or proxy before the apiserver ends TLS or drops the Authorization header."
        return Finding("credentials", "problem", f"the server never sees {credentials.description}", fix)
    if answer.ok or (answer.code == 403 and dig(answer.json(), "kind") == "Status"):
        return Finding("credentials", "ok", f"the server accepts {credentials.description}")
    return Finding("credentials", "not checked", why(answer), "Try again when the apiserver is healthy.")


async def version(reader: ApiReader) -> tuple[Finding, int | None]:
    """Return the finding, and the server's minor release if it tells."""
    answer = await reader.get("/version")

    async def look_up(_path: str) -> Response:
        return answer

    minor = await Discovery().server_minor(look_up)
    if minor is None:
        return Finding("version", "not checked", why(answer), "Use credentials that may read /version."), None
    summary = f"the server is Kubernetes {answer.json()['gitVersion']}"
    if minor > newest_minor():
        summary += f"; kubeshim knows removed versions and field types up to 1.{newest_minor()}"
        return Finding("version", "warning", summary, "Upgrade kubeshim."), minor
    return Finding("version", "ok", summary), minor


def _expiry(credentials: Credentials) -> str:
    end = credentials.pair and credentials.pair.chain[0].not_valid_after_utc
    if end and end < datetime.now(UTC):
        return f"; the certificate expired on {end:%Y-%m-%d}"
    return ""
