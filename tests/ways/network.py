"""What stands between people and their clusters: a company proxy, an IPv6 address, a gateway with a path prefix."""

import http.server
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress


@contextmanager
def _serving(handler, family=socket.AF_INET, tls=None):
    class Server(socketserver.ThreadingTCPServer):
        address_family = family
        daemon_threads = True

    with Server(("::1" if family == socket.AF_INET6 else "127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _relay(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)


class _Quiet(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


@contextmanager
def company_proxy():
    """Yield its URL and what it was asked for. It alone can resolve names: to it, every host is loopback."""
    asked = []

    class Handler(_Quiet):
        def do_CONNECT(self):
            asked.append(self.path)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            _relay(self.connection, int(self.path.rpartition(":")[2]))
            self.close_connection = True

    with _serving(Handler) as port:
        yield f"http://127.0.0.1:{port}", asked


def ipv6_port(port):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            _relay(self.request, port)

    return _serving(Handler, socket.AF_INET6)


def gateway(certificate, api, prefix):
    """Serve an API below a prefix, and nothing elsewhere."""

    class Handler(_Quiet):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            answer = api.as_user().request(self.command, self.path.removeprefix(prefix), body, None, self.headers)
            self.send_response(answer.code)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.send_header("Content-Length", str(len(answer.body)))
            self.end_headers()
            return self.wfile.write(answer.body)

        do_GET = do_POST = do_PATCH = forward

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    return _serving(Handler, tls=tls)
