"""Going on through a company proxy."""

import base64
from typing import Literal, NamedTuple, Self
from urllib.parse import unquote_to_bytes, urlsplit

from mitmproxy import http
from mitmproxy.connection import Server

from kubeshim.catalog import UNREACHABLE
from kubeshim.errors import Refusal

Address = tuple[str, int]


class CompanyProxy(NamedTuple):
    scheme: Literal["http", "https"]
    address: Address
    # The value of Proxy-Authorization, if the URL has a user.
    authorization: str

    def __repr__(self) -> str:
        return f"{self.scheme}://{host_and_port(self.address)}"

    @classmethod
    def at(cls, text: str) -> Self:
        # The messages leave the URL out, since it may hold a password.
        try:
            url = urlsplit(text if "://" in text else f"http://{text}")
            port = url.port
        except ValueError:
            raise Refusal(UNREACHABLE, "the URL in proxy-url or a proxy variable is malformed", 503) from None
        if url.scheme not in ("http", "https") or not url.hostname:
            raise Refusal(UNREACHABLE, "proxy-url and the proxy variables must name an http or https proxy", 503)
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        authorization = f"Basic {base64.b64encode(login).decode()}" if url.username is not None else ""
        if url.scheme == "https":
            return cls("https", (url.hostname, port or 443), authorization)
        return cls("http", (url.hostname, port or 80), authorization)

    def carry(self, flow: http.HTTPFlow) -> None:
        """Send a flow through this proxy. Plain HTTP needs no tunnel, and many proxies would refuse it one."""
        request = flow.request
        if "https" in (self.scheme, request.scheme):
            flow.server_conn = Server(address=None, via=(self.scheme, self.address))
            return
        self._log_in(request)
        request.authority = host_and_port((request.host, request.port)).removesuffix(":80")
        request.data.host, request.data.port = self.address

    def greet(self, connect: http.Request) -> None:
        """Complete the CONNECT request that mitmproxy is about to send here."""
        self._log_in(connect)
        # mitmproxy 11 leaves the brackets off an IPv6 address.
        if ":" in connect.host:
            connect.headers["Host"] = connect.authority = host_and_port((connect.host, connect.port))

    def _log_in(self, request: http.Request) -> None:
        if self.authorization:
            request.headers["Proxy-Authorization"] = self.authorization


def host_and_port(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
