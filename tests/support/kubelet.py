"""A kubelet without containers. The real apiserver sends it logs, exec, attach and port-forward.

Exec knows `echo WORD...`, `cat`, `zeros COUNT` and `exit STATUS`. Attach is `cat`, and every forwarded port echoes.
"""

import base64
import functools
import hashlib
import json
import secrets
import struct
import zlib
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from wsproto import ConnectionType, events
from wsproto.connection import Connection

from kubeshim.lab.api import at
from tests.support import tools
from tests.support.servers import Handler, listening

STDOUT, OUTCOME, CLOSE = 1, 3, 255


class Kubelet:
    def __init__(self, api):
        self.api = api
        self.node = f"node-{secrets.token_hex(4)}"
        self.logs = {}

    def pod(self, namespace, name, log=()):
        """Create a running pod. Its log is sent as these chunks; `iter(queue.get, None)` makes one to follow."""
        self.logs[namespace, name] = log
        spec = {"nodeName": self.node, "containers": [{"name": "main", "image": "none", "stdin": True}]}
        self.api.create(at(namespace, "pods"), {"metadata": {"name": name}, "spec": spec})
        return self.api.patch(at(namespace, f"pods/{name}/status"), {"status": {"phase": "Running"}})


@contextmanager
def running_kubelet(cluster):
    kubelet = Kubelet(cluster.api)
    with listening(type("Bound", (_Handler,), {"logs": kubelet.logs}), cluster.server_certificate) as port:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        cluster.api.create("/api/v1/nodes", {"metadata": {"name": kubelet.node}, "status": status})
        yield kubelet


class _Handler(Handler):
    def answer(self):
        url = urlsplit(self.path)
        action, namespace, pod = url.path.split("/")[1:4]
        query = parse_qs(url.query)
        if action == "containerLogs":
            self.chunked(self.logs[namespace, pod], {"Content-Type": "text/plain"})
            return
        self.close_connection = True
        wire = (_WebSocket if self.headers["Upgrade"].lower() == "websocket" else _Spdy)(self)
        if action == "portForward":
            wire.echo_ports(query.get("port", ()))
        else:
            wire.await_streams(1 + sum(name in query for name in ("input", "output", "error")))
            wire.finish(_execute(query.get("command", ["cat"]), wire))


def _execute(command, wire):
    match command:
        case ["echo", *words]:
            wire.write(" ".join(words).encode() + b"\n")
        case ["cat"]:
            for data in wire.input():
                wire.write(data)
        case ["zeros", count]:
            for start in range(0, int(count), 1 << 15):
                wire.write(bytes(min(1 << 15, int(count) - start)))
        case ["exit", status]:
            causes = [{"reason": "ExitCode", "message": status}]
            return {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": causes}}
    return {"status": "Success"}


class _WebSocket:
    """Each message starts with the number of its channel."""

    def __init__(self, handler):
        self.handler = handler
        self.connection = Connection(ConnectionType.SERVER)
        key = handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accepted = {
            "Sec-WebSocket-Accept": base64.b64encode(hashlib.sha1(key.encode()).digest()).decode(),
            "Sec-WebSocket-Protocol": handler.headers["Sec-WebSocket-Protocol"].split(",")[0].strip(),
        }
        handler.head(101, {"Connection": "Upgrade", "Upgrade": "websocket", **accepted})

    def await_streams(self, count):
        pass

    def input(self):
        message = b""
        while data := self.handler.rfile.read1():
            self.connection.receive_data(data)
            for event in self.connection.events():
                if isinstance(event, events.CloseConnection):
                    return
                if isinstance(event, events.Message):
                    message += event.data.encode() if isinstance(event.data, str) else event.data
                    if event.message_finished:
                        if message[0] == CLOSE:
                            return
                        yield message[1:]
                        message = b""

    def write(self, data, channel=STDOUT):
        self.handler.wfile.write(self.connection.send(events.BytesMessage(bytes([channel]) + data)))

    def finish(self, outcome):
        if self.connection.state.name == "OPEN":
            self.write(json.dumps(outcome).encode(), OUTCOME)
        self.handler.wfile.write(self.connection.send(events.CloseConnection(1000)))

    def echo_ports(self, ports):
        for channel in (0, 1):
            self.write(struct.pack("<H", int(ports[0])), channel)
        for data in self.input():
            self.write(data, 0)


class _Spdy:
    """Just enough of SPDY/3.1: the client opens a stream for each purpose, and names it in a header."""

    SYN_STREAM, SYN_REPLY, PING, FIN = 1, 2, 6, 1

    def __init__(self, handler):
        self.handler = handler
        self.streams = {}
        self.inflate = zlib.decompressobj(zdict=_header_dictionary())
        self.deflate = zlib.compressobj(zdict=_header_dictionary())
        protocol = "portforward.k8s.io" if handler.path.startswith("/portForward") else "v4.channel.k8s.io"
        handler.head(101, {"Connection": "Upgrade", "Upgrade": "SPDY/3.1", "X-Stream-Protocol-Version": protocol})
        self.frames = self._frames()

    def await_streams(self, count):
        while len(self.streams) < count:
            next(self.frames)

    def input(self):
        for stream, data, is_last in self.frames:
            if stream == self.streams.get(b"stdin"):
                if data:
                    yield data
                if is_last:
                    return

    def write(self, data):
        self._send(self.streams[b"stdout"], data)

    def finish(self, outcome):
        for purpose, stream in self.streams.items():
            self._send(stream, json.dumps(outcome).encode() if purpose == b"error" else b"", self.FIN)
        # Closing first could reset the connection before the client has read everything.
        for _ in self.frames:
            pass

    def echo_ports(self, ports):
        for stream, data, is_last in self.frames:
            if stream and stream == self.streams.get(b"data"):
                self._send(stream, data, is_last)
                if is_last:
                    self._send(self.streams[b"error"], b"", self.FIN)

    def _frames(self):
        while head := self.handler.rfile.read(8):
            word, rest = struct.unpack("!II", head)
            payload = self.handler.rfile.read(rest & 0xFFFFFF)
            if not word >> 31:
                yield word, payload, rest >> 24 & self.FIN
            elif word & 0xFFFF == self.PING:
                self.handler.wfile.write(head + payload)
            elif word & 0xFFFF == self.SYN_STREAM:
                value = self.inflate.decompress(payload[10:]).partition(b"streamtype")[2]
                self.streams[value[4 : 4 + int.from_bytes(value[:4])]] = int.from_bytes(payload[:4])
                no_headers = self.deflate.compress(bytes(4)) + self.deflate.flush(zlib.Z_SYNC_FLUSH)
                self._send(0x80030000 | self.SYN_REPLY, payload[:4] + no_headers)
                yield 0, b"", False

    def _send(self, word, payload, flags=0):
        self.handler.wfile.write(struct.pack("!II", word, flags << 24 | len(payload)) + payload)


@functools.cache
def _header_dictionary():
    """SPDY compresses headers with a fixed dictionary, of which kubectl has a copy."""
    binary = tools.kubectl().read_bytes()
    start = binary.index(b"\0\0\0\x07options\0\0\0\x04head")
    return binary[start : start + 1423]
