"""The reasons for which the proxy itself, and no repair, turns a request down."""

from kubeshim.api.documents import MAX_REQUEST_BYTES
from kubeshim.catalog import IDENTITY, LIMIT, UNREACHABLE
from kubeshim.errors import Refusal
from kubeshim.proxy.routes import Apiserver


def request_too_large() -> Refusal:
    return Refusal(LIMIT, f"the request's body is over the limit of {MAX_REQUEST_BYTES >> 20} MiB", 413)


def unreachable(apiserver: Apiserver, cause: str, was_sent: bool) -> Refusal:
    where = f"the apiserver at {apiserver.authority}" + (f" (through {apiserver.proxy!r})" if apiserver.proxy else "")
    if was_sent:
        return Refusal(UNREACHABLE, f"{where} broke off, and may have carried the request out: {cause}", 502)
    return Refusal(UNREACHABLE, f"cannot reach {where}: {cause}", 503)


def unusable_credentials(apiserver: Apiserver) -> Refusal:
    cause = "the kubeconfig's certificate-authority, tls-server-name or client certificate is unusable"
    return unreachable(apiserver, cause, was_sent=False)


def unknown_certificate() -> Refusal:
    return Refusal(
        IDENTITY,
        "this client certificate cannot be passed on, because its key is not in kubeshim's kubeconfig; "
        "add its user to that kubeconfig, or use a token",
        401,
    )
