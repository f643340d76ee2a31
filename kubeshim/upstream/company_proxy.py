"""A proxy that stands between kubeshim and a server."""

import base64
import socket
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

lazy from python_socks import ProxyError, ProxyType
lazy from python_socks.async_.asyncio import Proxy

from kubeshim.errors import UNREACHABLE, Refusal
from kubeshim.upstream.sockets import HostPort, host_and_port

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class CompanyProxy(NamedTuple):
    scheme: str
    address: HostPort
    user: str | None = None
    password: str = ""
    # A script's own, which may hold a login of any kind.
    headers: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        return f"{self.scheme}://{host_and_port(self.address)}"

    @classmethod
    def at(cls, text: str) -> Self:
        if "://" not in text:
            text = f"http://{text}"
        with suppress(ValueError):
            url = urlsplit(text)
            if url.scheme in _PORTS and url.hostname:
                address = url.hostname, url.port or _PORTS[url.scheme]
                return cls(url.scheme, address, url.username and unquote(url.username), unquote(url.password or ""))
        # The message leaves the URL out, since it may hold a password.
        raise Refusal(UNREACHABLE, "proxy-url and the proxy variables must name an http, https or socks5 proxy", 503)

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def login_headers(self) -> dict[str, str]:
        if self.user is None or any(name.lower() == "proxy-authorization" for name, _ in self.headers):
            return dict(self.headers)
        secret = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        return {"Proxy-Authorization": f"Basic {secret}", **dict(self.headers)}

    async def socks_to(self, address: HostPort) -> socket.socket:
        proxy = Proxy(ProxyType.SOCKS5, *self.address, self.user, self.password, rdns=True)
        try:
            return await proxy.connect(*address)
        except ProxyError as error:
            raise ConnectionError(f"the proxy said: {error}") from None
