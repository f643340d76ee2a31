"""Which company proxy leads to a host. NO_PROXY is read as kubectl reads it."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")


def proxy_for(scheme: str, host: str, port: int, environ: Mapping[str, str]) -> str:
    """Return the proxy's URL, or "" for a direct connection."""
    proxy = _variable(f"{scheme}_proxy", environ)
    if not proxy or is_exempt(host, port, _variable("no_proxy", environ)):
        return ""
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    # A proxy on another machine would take loopback to mean itself.
    with suppress(ValueError):
        if is_loopback(host) and not is_loopback(urlsplit(proxy).hostname or ""):
            return ""
    return proxy


def proxy_for_cluster(scheme: str, host: str, port: int, environ: Mapping[str, str]) -> str:
    """As in kubectl, the variables never apply to a cluster on loopback."""
    if is_loopback(host):
        return ""
    return proxy_for(scheme, host, port, environ)


def is_exempt(host: str, port: int, no_proxy: str) -> bool:
    return any(_exempts(entry, host.lower(), port) for entry in no_proxy.lower().replace(",", " ").split())


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _variable(name: str, environ: Mapping[str, str]) -> str:
    return (environ.get(name.upper()) or environ.get(name, "")).strip()


def _exempts(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    with suppress(ValueError):
        pattern = urlsplit(f"//{entry.removeprefix('*')}")
        if pattern.hostname and pattern.port in (None, port) and not pattern.path:
            return host == pattern.hostname or host.endswith("." + pattern.hostname.removeprefix("."))
    return False
