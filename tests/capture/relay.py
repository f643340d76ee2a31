"""A TCP relay in front of the real apiserver that fails as networks do."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    daemon_threads = True
    # What becomes of the server's bytes: they `pass`, they `vanish`, or they `cut` the connection.
    answers = "pass"

    def __init__(self, server_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.server_port = server_port
        self.url = f"https://127.0.0.1:{self.server_address[1]}"


class _Connection(BaseRequestHandler):
    def handle(self):
        client = self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.server_port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is client:
                    server.sendall(data)
                elif self.server.answers == "pass":
                    client.sendall(data)
                elif self.server.answers == "cut":
                    return


@contextmanager
def relay_to(cluster):
    with Relay(cluster.port) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
