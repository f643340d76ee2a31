"""The embedded server: mitmproxy's protocol layers and the addon, behind listeners of kubeshim's own.

There is no Master, no confdir and no other addon, so nothing of a user's mitmproxy set-up applies.
"""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, cast

from mitmproxy.connection import Client
from mitmproxy.http import MessageData
from mitmproxy.options import Options
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import Layer
from mitmproxy.proxy.layers import modes
from mitmproxy.proxy.layers.http import HTTPMode

from kubeshim.call import Note
from kubeshim.catalog import UNREACHABLE
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import KeyPair
from kubeshim.kubeconfig.proxies import is_loopback
from kubeshim.pipeline import Exchange, Observer, Pipeline
from kubeshim.proxy.addon import Kubeshim
from kubeshim.proxy.authority import Authority
from kubeshim.proxy.bystanders import Admission, Bystanders, ProxyLayer
from kubeshim.proxy.chaining import CONNECT_SECONDS, host_and_port
from kubeshim.proxy.layers import ApiLayer, api_layers
from kubeshim.proxy.relay import Relay, Stage
from kubeshim.proxy.routes import Apiserver, Routes
from kubeshim.proxy.sessions import Session
from kubeshim.proxy.sockets import Link, reason

_BACKLOG = 4096
_POLL_SECONDS = 0.02
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})

# What the layers read beyond mitmproxy's core options, and where those must differ from their defaults.
_OPTIONS = {
    "body_size_limit": None,
    "connection_strategy": "lazy",
    "http2": False,
    "http3": False,
    "keep_host_header": False,
    "normalize_outbound_headers": False,
    "proxy_debug": False,
    "rawtcp": True,
    "store_streamed_bodies": False,
    "stream_large_bodies": None,
    "validate_inbound_headers": True,
    "websocket": False,
}


class Server:
    def __init__(self, pipeline: Pipeline, authority: Authority, environ: Mapping[str, str] = os.environ) -> None:
        """The proxy variables in `environ` apply to other hosts' traffic. A cluster brings its own proxy."""
        self._authority = authority
        self._routes = Routes(environ)
        self._addon = Kubeshim(pipeline, self._routes, self._leaf_for)
        self._listeners: list[asyncio.Server] = []
        self._sessions: set[Session] = set()

    @property
    def accepting(self) -> bool:
        return any(listener.is_serving() for listener in self._listeners)

    async def listen(self, cluster: Cluster, host: str = "127.0.0.1", port: int = 0) -> int:
        """Open the TLS endpoint of one cluster, and return its port."""
        apiserver = Apiserver(cluster, self._routes)
        port = await self._listen(lambda: self._accept(self._as_endpoint), host, port, apiserver)
        if self._routes.is_own(cluster.address):
            raise UserError(f"the server of cluster {cluster.name!r}, {apiserver.authority}, is kubeshim itself")
        self._routes.add(apiserver)
        return port

    def update(self, old: Cluster, new: Cluster) -> None:
        """Let an endpoint keep its port when its cluster gets a new authority, say."""
        self._routes.update(old, new)

    def prefer(self, cluster: Cluster) -> None:
        self._routes.prefer(cluster)

    async def listen_as_proxy(self, host: str = "127.0.0.1", port: int = 0, tunnel_real: bool = False) -> int:
        """Open an HTTP proxy for all the clusters, and return its port.

        `tunnel_real` is for when no client can trust kubeshim's authority at a cluster's real address.
        """
        rules = Admission(self._routes, serves_other_hosts=is_loopback(host), tunnels_real=tunnel_real)
        return await self._listen(lambda: self._accept(self._as_proxy, Bystanders(rules)), host, port, None)

    async def probe(self, cluster: Cluster) -> None:
        """Raise a UserError unless the apiserver answers. The request is anonymous, and no observer sees it."""
        witness = _Witness()
        twin = Server(Pipeline(self._addon.relays.pipeline.settings, [witness]), self._authority, {})
        twin._routes.add(Apiserver(cluster, self._routes))

        def as_tunnel(context: Context) -> Layer:
            context.server.address = cluster.address
            return api_layers(context, False, twin._addon.relays)

        near, far = socket.socketpair()
        with near:
            near.sendall(f"GET {cluster.prefix}/version HTTP/1.1\r\nUser-Agent: kubeshim\r\n\r\n".encode())
            await asyncio.get_running_loop().connect_accepted_socket(lambda: twin._accept(as_tunnel), far)
            try:
                await asyncio.wait_for(witness.is_over.wait(), CONNECT_SECONDS + 1)
            except TimeoutError:
                witness.complaint = f"the apiserver at {host_and_port(cluster.address)} does not answer"
            finally:
                await twin.stop()
        if witness.complaint:
            raise UserError(witness.complaint)

    async def stop(self, grace: float = 0.0) -> None:
        """Stop accepting, and give the requests in flight `grace` seconds to finish."""
        for listener in self._listeners:
            listener.close()
        deadline = time.time() + grace
        while self._sessions and time.time() < deadline:
            for session in list(self._sessions):
                self._wind_down(session, deadline)
            await self._let_sessions_leave()
        while self._sessions:
            for session in list(self._sessions):
                session.abort()
            await self._let_sessions_leave()
        await self._addon.relays.close_pools()

    async def _listen(self, accept: Callable[[], Link], host: str, port: int, apiserver: Apiserver | None) -> int:
        loop = asyncio.get_running_loop()
        try:
            # One socket, also for a name with several addresses: each would get a free port of its own.
            family, *_, place = min(socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM))
            sock = socket.create_server(place, family=family, dualstack_ipv6=place[0] == "::")
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot listen on {host_and_port((host, port))}: {reason(error)}") from error
        address = sock.getsockname()[:2]
        self._routes.add_listener(address, apiserver)
        self._listeners.append(await loop.create_server(accept, sock=sock, backlog=_BACKLOG))
        return int(address[1])

    def _accept(self, top: Callable[[Context], Layer], *first: object) -> Link:
        context = Context(Client(peername=("", 0), sockname=("", 0)), _options())
        addons: Sequence[object] = (*first, *self._addon.addons, self._addon)
        return Session(context, top, addons, self._sessions).link

    def _as_endpoint(self, context: Context) -> Layer:
        context.server.address = _unmapped(context.client.sockname[0]), context.client.sockname[1]
        return modes.TransparentProxy(context)

    def _as_proxy(self, context: Context) -> Layer:
        return ProxyLayer(context, HTTPMode.regular, self._addon.relays)

    def _leaf_for(self, context: Context) -> KeyPair:
        assert context.server.address
        return self._authority.leaf(_LOOPBACK | {context.server.address[0], context.client.sni or "localhost"})

    def _wind_down(self, session: Session, deadline: float) -> None:
        relay = self._addon.relays.of_client(session.client)
        if relay and _would_outlast(relay, deadline):
            relay.stage = Stage.HANGING_UP
            session.hang_up_on_servers()
        elif not any(layer.is_busy for layer in session.context.layers if isinstance(layer, ApiLayer)):
            session.link.close()

    async def _let_sessions_leave(self) -> None:
        # Closing a socket takes a few turns of the loop. A timer would add to the length of every run.
        for _ in range(4):
            await asyncio.sleep(0)
        if self._sessions:
            await asyncio.sleep(_POLL_SECONDS)


class _Witness(Observer):
    def __init__(self) -> None:
        self.complaint = ""
        self.is_over = asyncio.Event()

    def noted(self, exchange: Exchange, note: Note) -> None:
        if note.repair == UNREACHABLE:
            self.complaint = note.detail

    def closed(self, exchange: Exchange) -> None:
        self.is_over.set()


def _would_outlast(relay: Relay, deadline: float) -> bool:
    """Whether this is a watch that will not end in time. Ended between two events, its client simply watches again."""
    if not relay.body or not relay.body.is_between_events:
        return False
    seconds = relay.exchange.request.param("timeoutSeconds") or ""
    return not (seconds.isdecimal() and int(seconds) and relay.exchange.started + int(seconds) < deadline)


def _unmapped(ip: str) -> str:
    return ip.removeprefix("::ffff:")


@cache
def _options() -> Options:
    """The layers read options many times for each request, and plain attributes are far quicker."""
    # mitmproxy checks the type of every field of every message, at a tenth of the cost of a small request.
    MessageData.__post_init__ = lambda self: None  # type: ignore[method-assign]
    defaults: dict[str, Any] = {name: option.current() for name, option in Options().items()}
    return cast(Options, SimpleNamespace(**defaults | _OPTIONS))
