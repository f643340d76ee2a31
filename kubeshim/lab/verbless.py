"""An aggregated API that lists a resource with no verbs, and serves none of it."""

import http.server
import json
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kubeshim.api.documents import Object
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane

API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
NOTES = {"name": "notes", "singularName": "", "namespaced": True, "kind": "Note", "verbs": []}
NOT_FOUND: Object = {
    "kind": "Status",
    "status": "Failure",
    "message": "the server could not find the requested resource",
    "reason": "NotFound",
    "code": 404,
}


@contextmanager
def verbless_api(
    cluster: ControlPlane, namespace: str, group: str, resources: Sequence[Object] = (NOTES,)
) -> Iterator[None]:
    """Register the resources, with `notes` among them, in `<group>/v1` with the cluster until the block ends."""
    listing: Object = {"kind": "APIResourceList", "groupVersion": f"{group}/v1", "resources": resources}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            code, document = 404, NOT_FOUND
            if self.path.split("?")[0] == f"/apis/{group}/v1":
                code, document = 200, listing
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"apiVersion": "v1", **document}).encode())

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_: object) -> None:
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*cluster.server_certificate)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            _register(cluster, namespace, group, server.server_port)
            yield
            cluster.api.delete(f"{API_SERVICES}/v1.{group}")
        finally:
            server.shutdown()


def _register(cluster: ControlPlane, namespace: str, group: str, port: int) -> None:
    service = {"metadata": {"name": "notes"}, "spec": {"type": "ExternalName", "externalName": "localhost"}}
    cluster.api.create(at(namespace, "services"), service)
    spec = {
        "group": group,
        "version": "v1",
        "groupPriorityMinimum": 2000,
        "versionPriority": 10,
        "insecureSkipTLSVerify": True,
        "service": {"namespace": namespace, "name": "notes", "port": port},
    }
    cluster.api.create(API_SERVICES, {"metadata": {"name": f"v1.{group}"}, "spec": spec})
    cluster.api.wait_until_served(f"{group}/v1", "notes")
