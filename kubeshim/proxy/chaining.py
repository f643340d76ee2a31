"""Going on through a company proxy."""

import base64
import socket
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from mitmproxy import http
from mitmproxy.connection import Server
from mitmproxy.net.server_spec import ServerSpec

from kubeshim.catalog import UNREACHABLE
from kubeshim.errors import Refusal

Address = tuple[str, int]

CONNECT_SECONDS = 10

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class CompanyProxy(NamedTuple):
    scheme: str
    address: Address
    user: str | None
    password: str

    def __repr__(self) -> str:
        return f"{self.scheme}://{host_and_port(self.address)}"

    @classmethod
    def at(cls, text: str) -> Self:
        with suppress(ValueError):
            url = urlsplit(text if "://" in text else f"http://{text}")
            if url.scheme in _PORTS and url.hostname:
                address = url.hostname, url.port or _PORTS[url.scheme]
                return cls(url.scheme, address, url.username and unquote(url.username), unquote(url.password or ""))
        # The message leaves the URL out, since it may hold a password.
        raise Refusal(UNREACHABLE, "proxy-url and the proxy variables must name an http, https or socks5 proxy", 503)

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def via(self) -> ServerSpec | None:
        """What mitmproxy needs to know. A SOCKS proxy is dealt with below it, as the socket is opened."""
        return None if self.is_socks else ("https" if self.scheme == "https" else "http", self.address)

    @property
    def login(self) -> dict[str, str]:
        secret = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        return {} if self.user is None else {"Proxy-Authorization": f"Basic {secret}"}

    def carry(self, flow: http.HTTPFlow) -> None:
        """Send a flow through this proxy. Plain HTTP needs no tunnel, and many proxies would refuse it one."""
        request = flow.request
        if self.scheme == request.scheme == "http":
            request.headers.update(self.login)
            request.authority = host_and_port((request.host, request.port)).removesuffix(":80")
            request.data.host, request.data.port = self.address
        else:
            flow.server_conn = Server(address=None, via=self.via)

    def greet(self, connect: http.Request) -> None:
        """Complete the CONNECT request that mitmproxy is about to send here."""
        connect.headers.update(self.login)
        # mitmproxy 11 leaves the brackets off an IPv6 address.
        if ":" in connect.host:
            connect.headers["Host"] = connect.authority = host_and_port((connect.host, connect.port))

    async def socks_to(self, address: Address) -> socket.socket:
        from python_socks import ProxyError, ProxyType
        from python_socks.async_.asyncio import Proxy

        proxy = Proxy(ProxyType.SOCKS5, *self.address, self.user, self.password, rdns=True)
        try:
            return await proxy.connect(*address, timeout=CONNECT_SECONDS)
        except ProxyError as error:
            raise ConnectionError(f"the proxy said: {error}") from None


def host_and_port(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
