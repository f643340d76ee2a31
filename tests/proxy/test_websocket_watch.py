"""A watch over WebSocket gets the same view as one over HTTP."""

import base64
import json
from contextlib import closing, contextmanager

import pytest
from wsproto import ConnectionType, WSConnection, events

from kubeshim.lab.api import at
from tests.view.objects import make_pod

INGRESS = {"metadata": {"name": "x"}, "spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}}


class Watch:
    def __init__(self, sock):
        self.sock, self.protocol, self.arrived = sock, WSConnection(ConnectionType.CLIENT), []

    def send(self, event):
        self.sock.sendall(self.protocol.send(event))

    def next(self):
        while not self.arrived:
            self.protocol.receive_data(self.sock.recv(1 << 20) or None)
            self.arrived += self.protocol.events()
        return self.arrived.pop(0)

    def text(self):
        part = self.next()
        return part.data + ("" if part.message_finished else self.text())


@contextmanager
def watching(api, path, protocols=()):
    headers = [("Origin", "http://localhost"), ("User-Agent", api.user_agent)]
    if api.token:
        headers.append(("Authorization", f"Bearer {api.token}"))
    with closing(api.connect()) as connection:
        connection.connect()
        watch = Watch(connection.sock)
        watch.send(events.Request("localhost", path, extra_headers=headers, subprotocols=list(protocols)))
        watch.handshake = watch.next()
        yield watch


def over_http(api, path):
    with api.stream(path) as watch:
        return watch.readline().decode()


def test_a_removed_version_is_translated(direct, shim, ns):
    path = at(ns, "ingresses?watch=true", "extensions/v1beta1")
    direct.create(at(ns, "ingresses", "networking.k8s.io/v1"), INGRESS)
    with watching(direct, path) as refused, watching(shim, path) as watch:
        assert refused.handshake.status_code == 404
        message = watch.text()
    assert json.loads(message)["object"]["spec"] == {"backend": {"serviceName": "web", "servicePort": 80}}
    assert message == over_http(shim, path)


def test_a_lens_applies(direct, shim, ns):
    path, old = at(ns, "pods?watch=true"), shim.as_client("23.3.0")
    make_pod(direct, ns)
    with watching(old, path) as watch:
        assert watch.text() == over_http(old, path) != over_http(direct, path)


def test_without_a_repair_every_message_and_the_end_are_the_servers(direct, shim, ns):
    for name, size in ("large", 500_000), ("small", 1):
        direct.create(at(ns, "configmaps"), {"metadata": {"name": name}, "data": {"a": "é" * size}})
    seen = []
    for api in direct, shim:
        with watching(api, at(ns, "configmaps?watch=true&timeoutSeconds=1")) as watch:
            seen.append((sorted([watch.text(), watch.text()]), watch.next()))
    assert seen[0] == seen[1]
    assert isinstance(seen[1][1], events.CloseConnection)


def test_a_ping_is_answered_while_the_watch_is_quiet(shim, ns):
    with watching(shim, at(ns, "cronjobs?watch=true", "batch/v1beta1")) as watch:
        watch.send(events.Ping(b"there?"))
        assert watch.next() == events.Pong(b"there?")


@pytest.mark.parametrize("is_admin", [True, False])
def test_a_token_in_a_subprotocol_serves_the_look_ups_too(cluster, serve, ns, is_admin):
    token = base64.urlsafe_b64encode((cluster.admin_token if is_admin else cluster.viewer_token).encode())
    protocols = [f"base64url.bearer.authorization.k8s.io.{token.decode().rstrip('=')}", "base64.binary.k8s.io"]
    with watching(serve().as_user(), at(ns, "cronjobs?watch=true", "batch/v1beta1"), protocols) as watch:
        if is_admin:
            assert watch.handshake.subprotocol == "base64.binary.k8s.io"
        else:
            assert watch.handshake.status_code == 403
