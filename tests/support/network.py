"""What stands between people and their clusters: a company proxy, or a gateway with its own address and path."""

import select
import socket
from contextlib import contextmanager

from tests.support.servers import Handler, listening


@contextmanager
def company_proxy():
    """Yield its URL and what it was asked for. It alone can resolve names: to it, every host is loopback."""
    asked = []

    class Tunnel(Handler):
        def answer(self):
            asked.append(self.path)
            self.close_connection = True
            with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as server:
                self.head(200, {})
                other_end = {self.connection: server, server: self.connection}
                while data := (source := select.select(other_end, [], [])[0][0]).recv(65536):
                    other_end[source].sendall(data)

    with listening(Tunnel) as port:
        yield f"http://127.0.0.1:{port}", asked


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
