"""Clients of the endurance run that are not Python scripts: Java, Go, kubectl, and watches that have to last."""

import json
import threading
from contextlib import closing, suppress

from wsproto.events import AcceptConnection, TextMessage
from wsproto.utilities import RemoteProtocolError

from benchmarks.features import OLD_CONTROLLER, PROTOBUF
from benchmarks.measure import JAVA_CLIENT
from benchmarks.objects import GATES, deployment, new_namespace
from benchmarks.traffic import BROKEN
from kubeshim.lab.api import JSON, at
from kubeshim.lab.processes import clean_environment, finish
from tests.proxy.test_websocket_watch import watching
from tests.support import tools


def java(traffic):
    """It is shown no field that it would reject, and its replace keeps those."""
    path = _deployment_with_a_newer_field(traffic)
    for _ in traffic.turns(2):
        pods = traffic.call("GET", f"{traffic.pods}?limit=50", user_agent=JAVA_CLIENT)
        view = traffic.call("GET", path, user_agent=JAVA_CLIENT)
        assert b'"observedGeneration"' not in pods.body and b'"appArmorProfile"' not in view.body
        traffic.call("PUT", path, view.json, JSON, user_agent=JAVA_CLIENT)
        assert b'"appArmorProfile"' in traffic.call("GET", path, user_agent="check/1.0").body, "a field was lost"
        traffic.count("Java: reads and replaces")


def go(traffic):
    """An old controller replaces an object in protobuf, which kubeshim decodes."""
    path, accept = _deployment_with_a_newer_field(traffic), {"Accept": PROTOBUF}
    for _ in traffic.turns(2):
        body = traffic.call("GET", path, None, None, accept, user_agent=OLD_CONTROLLER).body
        stored = traffic.call("PUT", path, body, PROTOBUF, user_agent=OLD_CONTROLLER)
        assert b'"appArmorProfile"' in stored.body, "a field was lost"
        traffic.count("Go: replaces in protobuf")


def kubectl(traffic):
    """With no cache it reads discovery and OpenAPI each time, and finds a removed version there."""
    manifest = traffic.capture.with_name("old-deployment.json")
    manifest.write_text(json.dumps({**deployment("applied"), "apiVersion": "extensions/v1beta1"}))
    command = [tools.kubectl(), "--cache-dir=", "--namespace", traffic.namespace, "apply", "--filename", manifest]
    for _ in traffic.turns(10):
        excused = traffic.excuse()
        result = finish(command, env=clean_environment(KUBECONFIG=traffic.exports["KUBECONFIG"]))
        assert result.returncode == 0 or excused(), result.stderr
        traffic.count("kubectl: applies of a removed version")


def websocket_watch(traffic):
    path = f"{traffic.pods}?watch=true&fieldSelector=metadata.name=shop"
    for _ in traffic.turns(2):
        excused = traffic.excuse()
        with suppress(*BROKEN, RemoteProtocolError), watching(traffic.api, path) as watch:
            if isinstance(watch.handshake, AcceptConnection) and isinstance(part := watch.next(), TextMessage):
                text = part.data if part.message_finished else part.data + watch.text()
                assert excused() or json.loads(text)["object"]["spec"]["readinessGates"] != GATES
                traffic.count("watches over WebSocket")
                continue
        assert excused(), "a watch over WebSocket broke while both servers were up"


def resumed_watch(traffic):
    """The server ends each watch within seconds. The client's one watch goes on, with each event once and in order."""
    maps = at(new_namespace(traffic.direct), "configmaps")
    traffic.direct.create(maps, {"metadata": {"name": "counter"}, "data": {"count": "0"}})

    def count_up():
        for number, _ in enumerate(traffic.turns(4), 1):
            traffic.call("PUT", f"{maps}/counter", {"metadata": {"name": "counter"}, "data": {"count": str(number)}})

    threading.Thread(target=count_up, daemon=True).start()
    for _ in traffic.turns(1):
        excused, start = traffic.excuse(), traffic.call("GET", maps).json
        count = int(start["items"][0]["data"]["count"])
        path = f"{maps}?watch=true&resourceVersion={start['metadata']['resourceVersion']}"
        with suppress(*BROKEN), closing(traffic.api.connect()) as connection:
            connection.timeout = 20
            events = traffic.api.send(connection, "GET", path)
            while events.status == 200 and (line := events.readline()).startswith(b'{"type":"MODIFIED"'):
                count += 1
                assert json.loads(line)["object"]["data"]["count"] == str(count), "an event was lost or repeated"
                traffic.count("events of a resumed watch")
        assert excused() or traffic.finished.is_set(), "a watch ended while both servers were up"


def _deployment_with_a_newer_field(traffic):
    path, body = at(new_namespace(traffic.direct), "deployments", "apps/v1"), deployment("shop")
    body["spec"]["template"]["spec"]["securityContext"] = {"appArmorProfile": {"type": "RuntimeDefault"}}
    traffic.direct.create(path, body)
    return f"{path}/shop"


LOOPS = [java, go, kubectl, websocket_watch, resumed_watch]
