"""URLs and headers. Names are kept, and values only where they are listed here."""

import posixpath
import re
from enum import Enum, auto
from urllib.parse import unquote

from msgspec.structs import replace

from kubeshim.api.http import Request
from kubeshim.api.paths import Target, target_of
from kubeshim.capture.redact import REDACTED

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


class Place(Enum):
    """What the bodies at a URL hold."""

    OBJECTS = auto()
    CONFIG_MAPS = auto()
    # Secrets, and the reviews and requests that carry tokens.
    SECRETS = auto()
    TOKENS = auto()
    # Logs, exec and whatever else is not an object. Errors come from the apiserver.
    STREAM = auto()
    # Even the errors and the query belong to some other server.
    PROXIED = auto()


def place_of(request: Request) -> Place:
    """Judge a path by everything that it could be taken for, though the server may answer 404."""
    path = _plain_path(request)
    target = target_of(replace(request, path=path))
    if target is None:
        return Place.OBJECTS if _DISCOVERY.fullmatch(path) else Place.STREAM
    if _is_proxied(target):
        return Place.PROXIED
    if target.plural == "tokenreviews" or target.subresource == "token":
        return Place.TOKENS
    if not _OBJECT_SUBRESOURCES.fullmatch(target.subresource):
        return Place.STREAM
    if target.resource == "configmaps":
        return Place.CONFIG_MAPS
    return Place.SECRETS if re.search("(secrets?|tokens)$", target.plural) else Place.OBJECTS


def url(request: Request, place: Place) -> str:
    path = request.path
    if place is Place.PROXIED:
        plain = _plain_path(request)
        shown = re.sub("(/proxy)/.*", rf"\1/{REDACTED}", plain, flags=re.DOTALL)
        return shown + (f"?{REDACTED}" if request.query else "")
    # A client that escapes its whole URL puts the query into the path.
    path = re.sub("(?i)(%3F).*", rf"\1{REDACTED}", path)
    return f"{path}?{'&'.join(map(_parameter, re.split('[&;]', request.query)))}" if request.query else path


def header(name: str, value: str) -> str:
    if name.lower() == "sec-websocket-protocol":
        offers = (offer.strip() for offer in value.split(","))
        return ", ".join(offer if _SUBPROTOCOLS.fullmatch(offer) else REDACTED for offer in offers)
    return value if _HEADERS.fullmatch(name) else REDACTED


def _plain_path(request: Request) -> str:
    return posixpath.normpath("/" + unquote(request.path).lower().lstrip("/"))


def _is_proxied(target: Target) -> bool:
    return "proxy" in (target.plural, target.subresource.partition("/")[0])


def _parameter(pair: str) -> str:
    name, equals, _ = pair.partition("=")
    if not pair or _PARAMETERS.fullmatch(name):
        return pair
    return f"{name}={REDACTED}" if equals and re.fullmatch(r"[A-Za-z_]{1,30}", name) else REDACTED
