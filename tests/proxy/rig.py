"""The embedded server inside the test's own process, and the stand-ins around it."""

import asyncio
import http.client
import threading
from dataclasses import dataclass, field
from socketserver import StreamRequestHandler
from urllib.parse import urlsplit

from kubeshim.api.http import Request
from kubeshim.lab.api import Api
from kubeshim.pipeline import Observer
from tests.support.network import tunnel
from tests.support.servers import Handler

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
THINGS = "/apis/stub.test/v1/things"


class Loop:
    """An event loop on a thread of its own."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def run(self, coroutine):
        return self.start(coroutine).result()

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


class Witness(Observer):
    def __init__(self, reads_streams=False):
        self.reads_streams = reads_streams
        self.open, self.exchanges, self.notes, self.streamed = 0, [], [], b""

    def opened(self, exchange):
        self.open += 1

    def noted(self, exchange, note):
        self.notes.append(note)

    def relayed(self, exchange, chunk):
        self.streamed += chunk

    def closed(self, exchange):
        self.exchanges.append(exchange)
        self.open -= 1


@dataclass(frozen=True, kw_only=True)
class Embedded(Api):
    """Calls made with it go to the TLS endpoint."""

    server: object
    witness: Witness
    proxy_port: int

    def through_proxy(self, url=None):
        """Calls go through the proxy listener: to the TLS endpoint, or to another URL."""
        return Proxied(url or self.url, self.ca, self.token, self.certificate, proxy_port=self.proxy_port)


@dataclass(frozen=True, kw_only=True)
class Proxied(Api):
    proxy_port: int

    def connect(self):
        connection, url = super().connect(), urlsplit(self.url)
        connection.host, connection.port = "127.0.0.1", self.proxy_port
        if url.scheme == "https":
            connection.set_tunnel(url.hostname, url.port)
        return connection

    def send(self, connection, method, path, *arguments, **options):
        absolute = self.url if self.url.startswith("http:") else ""
        return super().send(connection, method, absolute + path, *arguments, **options)


@dataclass
class Seen:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    # The common name of the client's certificate.
    user: str | None


@dataclass
class Stub:
    """A server whose answers a test scripts: `stub.reply = lambda handler: handler.whole(b"{}")`."""

    port: int = 0
    seen: list[Seen] = field(default_factory=list)

    def reply(self, handler):
        handler.whole(b"{}")

    @property
    def handler(self):
        stub = self

        class Scripted(Handler):
            def answer(self):
                certificate = getattr(self.connection, "getpeercert", dict)() or {}
                user = dict(part[0] for part in certificate.get("subject", ())).get("commonName")
                stub.seen.append(Seen(self.command, self.path, self.headers, _read_body(self), user))
                stub.reply(self)

        return Scripted


class CompanyProxy(Stub):
    """It records what it is asked. Every name leads to this machine, and plain requests get its own answer."""

    def reply(self, handler):
        if handler.command != "CONNECT":
            handler.whole(b'{"from": "the company proxy"}')
            return
        handler.close_connection = True
        target = urlsplit(f"//{handler.path}")
        host = "::1" if ":" in target.hostname else "127.0.0.1"
        tunnel(handler.connection, host, target.port, b"HTTP/1.1 200 OK\r\n\r\n")


class SocksProxy(CompanyProxy):
    @property
    def handler(self):
        seen = self.seen

        class Socks(StreamRequestHandler):
            def handle(self):
                def counted():
                    return self.rfile.read(self.rfile.read(1)[0])

                self.rfile.read(1), counted(), self.wfile.write(b"\5\2")
                _, login = self.rfile.read(1), (counted(), counted())
                self.wfile.write(b"\1\0"), self.rfile.read(4)
                host, port = counted().decode(), int.from_bytes(self.rfile.read(2))
                seen.append((*login, host))
                tunnel(self.connection, "127.0.0.1", port, b"\5\0\0\1" + bytes(6))

        return Socks


def _read_body(handler):
    if "Transfer-Encoding" not in handler.headers:
        return handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
    chunks = []
    while size := int(handler.rfile.readline(), 16):
        chunks.append(handler.rfile.read(size + 2)[:-2])
    handler.rfile.readline()
    return b"".join(chunks)


class Lines:
    """A filter that changes whole lines, and holds the rest back."""

    def __init__(self, change=bytes.upper):
        self.change, self.rest = change, b""

    def feed(self, chunk):
        lines, newline, self.rest = (self.rest + chunk).rpartition(b"\n")
        return self.change(lines + newline)

    def finish(self):
        return self.change(self.rest)


def filtered(change=bytes.upper):
    async def repairs(request, upstream):
        return (await upstream.send(request, stream=True)).through(Lines(change))

    return repairs


async def looked_up(request, upstream):
    """A request that is built anew, as a look-up is."""
    own = Request(method=request.method, path=request.path, query=request.query, headers=request.headers.copy())
    return await upstream.send(own.with_body(request.body))


async def forwarded(request, upstream):
    return await upstream.send(request, stream=True)


async def buffered(request, upstream):
    return await upstream.send(request)


def who(api, headers=None):
    """The user that the apiserver takes a caller for, or its refusal."""
    answer = api.request("POST", WHO_AM_I, {}, headers=headers)
    return answer.json["status"]["userInfo"] if answer.code == 201 else answer.json
