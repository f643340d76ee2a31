"""URLs and headers. Names are kept, and values only where they are listed here."""

import posixpath
import re
from enum import Enum, auto
from urllib.parse import unquote

from msgspec.structs import replace

from kubeshim.api.http import Request
from kubeshim.api.paths import Target, target_of
from kubeshim.capture.redact import REDACTED
from kubeshim.capture.redact.credentials import credential_start

_HEADERS = re.compile(
    "accept(-encoding)?|audit-id|cache-control|connection|content-(encoding|length|type)|date|host|retry-after"
    "|sec-websocket-version|transfer-encoding|upgrade|user-agent|vary|x-content-type-options"
    "|x-kubernetes-pf-(flowschema|prioritylevel)-uid|x-stream-protocol-version",
    re.IGNORECASE,
)
_SUBPROTOCOLS = re.compile(r"(v\d\.)?(base64\.)?(channel|binary)\.k8s\.io|(SPDY/3\.1\+)?portforward\.k8s\.io")
_PARAMETERS = re.compile(
    "allowWatchBookmarks|container|continue|dryRun|field(Manager|Selector|Validation)|follow|force|gracePeriodSeconds"
    "|includeObject|labelSelector|limit(Bytes)?|orphanDependents|ports?|pretty|previous|propagationPolicy"
    "|resourceVersion(Match)?|sendInitialEvents|since(Seconds|Time)|std(in|out|err)|tailLines|timeout(Seconds)?"
    "|timestamps|tty|watch"
)
_OBJECT_SUBRESOURCES = re.compile(
    "|approval|binding|ephemeralcontainers|eviction|finalize|resize|rollback|scale|status"
)
_DISCOVERY = re.compile(r"/(version|api(/[^/]+)?|apis(/[^/]+){0,2})")


class Endpoint(Enum):
    """What the bodies at a URL hold."""

    OBJECTS = auto()
    CONFIG_MAPS = auto()
    SECRETS = auto()
    # The reviews and requests that carry tokens.
    TOKENS = auto()
    # Logs, exec and whatever else is not an object. Errors come from the apiserver.
    STREAM = auto()
    # Even the errors and the query belong to some other server.
    PROXIED = auto()


def endpoint_of(request: Request) -> Endpoint:
    """Judge a path by everything that it could be taken for, though the server may answer 404."""
    path = _plain_path(request)
    target = target_of(replace(request, path=path))
    if target is None:
        if _DISCOVERY.fullmatch(path):
            return Endpoint.OBJECTS
        return Endpoint.STREAM
    if _is_proxied(target):
        return Endpoint.PROXIED
    if target.plural == "tokenreviews" or target.subresource == "token":
        return Endpoint.TOKENS
    if not _OBJECT_SUBRESOURCES.fullmatch(target.subresource):
        return Endpoint.STREAM
    if target.plural in ("configmaps", "configmap"):
        return Endpoint.CONFIG_MAPS
    if target.plural.endswith(("secret", "secrets", "tokens")):
        return Endpoint.SECRETS
    return Endpoint.OBJECTS


def url(request: Request, endpoint: Endpoint) -> str:
    if endpoint is Endpoint.PROXIED:
        path = re.sub("(/proxy)/.*", rf"\1/{REDACTED}", _plain_path(request), flags=re.DOTALL)
        query = REDACTED
    else:
        # A client that escapes its whole URL puts the query into the path.
        path = re.sub("(?i)(%3F).*", rf"\1{REDACTED}", request.path)
        query = "&".join(map(_parameter, re.split("[&;]", request.query)))
    if not request.query:
        return path
    return f"{path}?{query}"


def header(name: str, value: str) -> str:
    if name.lower() == "sec-websocket-protocol":
        offers = (offer.strip() for offer in value.split(","))
        return ", ".join(offer if _SUBPROTOCOLS.fullmatch(offer) else REDACTED for offer in offers)
    if _HEADERS.fullmatch(name):
        return value
    return REDACTED


def _plain_path(request: Request) -> str:
    return posixpath.normpath("/" + unquote(request.path).lower().lstrip("/"))


def _is_proxied(target: Target) -> bool:
    return "proxy" in (target.plural, target.subresource.partition("/")[0])


def _parameter(pair: str) -> str:
    name, equals, value = pair.partition("=")
    selects_by_credential = name == "labelSelector" and credential_start(unquote(value)) is not None
    if not pair or (_PARAMETERS.fullmatch(name) and not selects_by_credential):
        return pair
    if equals and re.fullmatch(r"[A-Za-z_]{1,30}", name):
        return f"{name}={REDACTED}"
    return REDACTED
