"""What a request addresses. Paths are read by structure, as the server reads them: an object may be named `status`."""

import math

from msgspec import Struct

from kubeshim.api.http import Request

# Below these, the bytes belong to a container or to some other server.
CONNECTIONS = frozenset({"attach", "exec", "portforward", "proxy"})
# These read and write the resource's own kind.
WHOLE_OBJECT_SUBRESOURCES = frozenset({"status", "approval", "finalize", "ephemeralcontainers", "resize"})

_NAMESPACE_SUBRESOURCES = ("status", "finalize")
_VERBS = {"GET": "get", "HEAD": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_COLLECTION_VERBS = {"get": "list", "delete": "deletecollection"}
# Caches are keyed by a target's resource, so its size is bounded. No server has one with a name this long.
_LONGEST_RESOURCE = 512


class Target(Struct, frozen=True):
    """A resource request. Absent parts are empty, the core group among them, and names stay percent-encoded."""

    verb: str
    group: str
    version: str
    plural: str
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    watch_path: bool = False

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC messages use, such as deployments.apps."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def is_connection(self) -> bool:
        return self.subresource in CONNECTIONS

    @property
    def path(self) -> str:
        parts = (
            api_root(self.api_version),
            "watch" if self.watch_path else "",
            f"namespaces/{self.namespace}" if self.namespace else "",
            self.plural,
            self.name,
            self.subresource,
        )
        return "/".join(filter(None, parts))


def api_root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def target_of(request: Request) -> Target | None:
    """Return None for discovery, /version and every other path that names no resource."""
    match request.path.strip("/").split("/"):
        case ["api", version, *parts] if parts:
            group = ""
        case ["apis", group, version, *parts] if parts:
            pass
        case _:
            return None
    watch_path = parts[0] == "watch" and len(parts) > 1
    if watch_path:
        del parts[0]
    namespace = ""
    if parts[0] == "namespaces" and len(parts) > 2 and (group or parts[2] not in _NAMESPACE_SUBRESOURCES):
        namespace, parts = parts[1], parts[2:]
    name = parts[1] if len(parts) > 1 else ""
    verb = _VERBS.get(request.method, "")
    if not name:
        verb = _COLLECTION_VERBS.get(verb, verb)
    if watch_path or (verb == "list" and is_true(request.param("watch"))):
        verb = "watch"
    subresource = "/".join(parts[2:])
    if subresource and parts[2] in CONNECTIONS:
        # The rest of the path is another server's.
        subresource = parts[2]
    if len(group + version + parts[0] + subresource) > _LONGEST_RESOURCE:
        return None
    return Target(verb, group, version, parts[0], namespace, name, subresource, watch_path)


def watch_seconds(request: Request) -> float:
    """Return how long a watch may last by its timeoutSeconds, which is infinity if that is absent or 0."""
    seconds = request.param("timeoutSeconds") or ""
    if seconds.isdecimal() and float(seconds):
        return float(seconds)
    return math.inf


def is_true(value: str | None) -> bool:
    """Read a boolean query parameter as the server does: even the empty value is true."""
    return value is not None and value.lower() not in ("0", "false")
