"""A TCP relay that stands before a server as a load balancer does, and fails as one does."""

import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Balancer:
    def __init__(self):
        self.port = 0
        # It drops a connection that has been silent for this long.
        self.idle_seconds = None
        # It holds back everything from the server for this long.
        self.delay = 0
        # What becomes of the server's bytes: they `pass`, they `vanish`, or they `cut` the connection.
        self.answers = "pass"
        self.is_down = False
        self.bytes_from_server = 0
        self.connections = set()

    def cut(self):
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def outage(self):
        self.is_down = True
        self.cut()
        try:
            yield
        finally:
            self.is_down = False

    def relay(self, near, far):
        for end in near, far:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while not self.is_down and (ready := select.select([near, far], [], [], self.idle_seconds)[0]):
            if not (data := ready[0].recv(1 << 20)):
                return
            if ready[0] is near:
                far.sendall(data)
            elif self.answers == "cut":
                return
            elif self.answers == "pass":
                time.sleep(self.delay)
                self.bytes_from_server += len(data)
                near.sendall(data)


@contextmanager
def balancing(server_port):
    balancer = Balancer()

    class Relay(BaseRequestHandler):
        def handle(self):
            balancer.connections.add(self.request)
            with suppress(OSError), socket.create_connection(("127.0.0.1", server_port)) as far:
                balancer.relay(self.request, far)
            balancer.connections.discard(self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, balancer.port = True, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield balancer
        finally:
            server.shutdown()
            balancer.cut()
