"""What stands between people and their clusters: a company proxy, or a gateway with its own address and path."""

import socket
import threading
from contextlib import contextmanager, suppress

from tests.support.servers import Handler, listening


@contextmanager
def company_proxy():
    """Yield its URL and what it was asked for. It alone can resolve names: to it, every host is loopback."""
    asked = []

    class Tunnel(Handler):
        def answer(self):
            asked.append(self.path)
            self.close_connection = True
            tunnel(self.connection, "127.0.0.1", int(self.path.rpartition(":")[2]), b"HTTP/1.1 200 OK\r\n\r\n")

    with listening(Tunnel) as port:
        yield f"http://127.0.0.1:{port}", asked


def tunnel(near, host, port, confirmation):
    """Connect to a server, tell the client so, and relay both ways until the client has ended."""
    with socket.create_connection((host, port)) as far:
        near.sendall(confirmation)
        threading.Thread(target=_pump, args=(far, near), daemon=True).start()
        _pump(near, far)


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def gateway(certificate, api, prefix="", host="127.0.0.1"):
    """Serve an API below a prefix, and nothing elsewhere."""

    class Gateway(Handler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.startswith(f"{prefix}/"):
                answer = api.as_user().request(self.command, self.path.removeprefix(prefix), body, None, self.headers)
                self.whole(answer.body, answer.code)
            else:
                self.whole(b"{}", 404)

    return listening(Gateway, certificate, host)
