"""A loopback server that repeats one pod, in longer lists and faster watches than the lab's apiserver can send.

Any path answers `?count=N` with a list of that many, and `?watch=true&count=N` with that many events.
"""

import http.server
import json
import ssl
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from kubeshim.lab.processes import tethered


@contextmanager
def replaying(cluster, pod):
    command = [sys.executable, "-m", __name__, *cluster.server_certificate, json.dumps(pod)]
    with tethered(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as server:
        yield replace(cluster.api, url=f"https://127.0.0.1:{int(server.stdout.readline())}")


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def pieces(pod, count, watch):
    if watch:
        return [compact({"type": "MODIFIED", "object": pod}) + b"\n"] * count
    item = compact({key: pod[key] for key in ("metadata", "spec", "status")})
    head = b'{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":['
    return [head + item, *[b"," + item] * (count - 1), b"]}\n"]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in [*pieces(self.server.pod, int(query.get("count", 1)), "watch" in query), b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def log_message(self, *_):
        pass


def main(cert, key, pod):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    server.socket, server.pod = tls.wrap_socket(server.socket, server_side=True), json.loads(pod)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
