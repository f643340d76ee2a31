"""Clients of the endurance run that try to make kubeshim grant a right, lose data, leak a secret or run out of room."""

import gzip
import http.client
import itertools
import json
import secrets
import ssl
import time
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

from benchmarks.objects import GATES, deployment, new_namespace, widget
from benchmarks.traffic import BROKEN
from kubeshim.api.documents import MAX_REQUEST_BYTES
from kubeshim.lab.api import MERGE, STRATEGIC, at
from tests.support.costly import COSTLY, costly_request

STALLED_UPLOADS = 30


def forge_annotation(traffic):
    """An annotation that names some other field must not rewrite it."""
    forged = json.dumps({"data.role": {"standIn": "view", "values": ["cluster-admin"]}})
    body = {"metadata": {"name": "forged", "annotations": {"kubeshim/true-values": forged}}, "data": {"role": "view"}}
    for _ in traffic.turns(2):
        answer = traffic.call("POST", at(traffic.namespace, "configmaps?dryRun=All"), body)
        assert answer.json["data"] == {"role": "view"}, "an annotation steered a write"
        traffic.count("forged annotations")


def restore_export(traffic):
    """An exported view is refused directly. Through kubeshim it gets its true gates back."""
    path = at(new_namespace(traffic.direct), "deployments", "apps/v1")
    traffic.direct.create(path, deployment("exported"))
    for _ in traffic.turns(3):
        export = {**traffic.call("GET", f"{path}/exported").json, "metadata": {"name": "copy"}}
        with suppress(*BROKEN):
            assert traffic.direct.request("POST", f"{path}?dryRun=All", export).code != 201, "a stand-in was stored"
        restored = traffic.call("POST", f"{path}?dryRun=All", export, user_agent="restore/1.0").json
        assert restored["spec"]["template"]["spec"]["readinessGates"] == GATES
        traffic.count("exports restored")


def share_a_merge_key(traffic):
    """The stand-in makes kubeshim evaluate the patch itself."""
    path = at(new_namespace(traffic.direct), "deployments", "apps/v1")
    traffic.direct.create(path, deployment("dns"))
    ports = [{"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]
    added = {"name": "dns", "image": "dns:1", "ports": ports}
    pod_spec = {"readinessGates": [{"conditionType": "PodScheduled"}], "containers": [added]}
    patch = {"spec": {"template": {"spec": pod_spec}}}
    for _ in traffic.turns(3):
        answer = traffic.call("PATCH", f"{path}/dns?dryRun=All", patch, STRATEGIC)
        assert answer.json["spec"]["template"]["spec"]["containers"][0]["ports"] == ports, "a port was dropped"
        traffic.count("patches with a shared merge key")


def read_through_outages(traffic):
    """While look-ups fail, an object that exists is never said to be missing."""
    namespace = new_namespace(traffic.direct)
    traffic.direct.create(at(namespace, "deployments", "apps/v1"), deployment("shop"))
    for _ in traffic.turns(0.3):
        with suppress(*BROKEN):
            answer = traffic.api.request("GET", at(namespace, "deployments/shop", "extensions/v1beta1"))
            assert answer.code != 404, "a failed look-up became a 404"
            traffic.count("reads through a removed version")


def abandon_writes(traffic):
    """A write whose client has gone never lands on top of a later one."""
    widgets = at(new_namespace(traffic.direct), "widgets", "lab.test/v1")
    traffic.direct.create(widgets, widget("abandoned"))
    path = f"{widgets}/abandoned/status"
    for number, _ in enumerate(traffic.turns(1)):
        body = json.dumps({"status": {"by": "abandoned"}})
        headers = {"Authorization": f"Bearer {traffic.api.token}", "Content-Type": MERGE}
        with suppress(*BROKEN), closing(traffic.api.connect()) as connection:
            connection.request("PATCH", path, body, headers)
            time.sleep(number % 10 / 1000)
        traffic.call("PATCH", path, {"status": {"by": f"acknowledged {number}"}}, MERGE)
        time.sleep(0.3)
        assert traffic.call("GET", path).json["status"]["by"] != "abandoned", "an abandoned write landed late"
        traffic.count("abandoned writes")


def distrust(traffic):
    """One client rejects kubeshim's certificate at the proxy. The next one's dry run still deletes nothing."""
    path = at(new_namespace(traffic.direct), "configmaps")
    traffic.direct.create(path, {"metadata": {"name": "kept"}})
    headers = {"Authorization": f"Bearer {traffic.api.token}", "Content-Type": "application/json"}

    def delete(*authorities):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for authority in authorities:
            tls.load_verify_locations(authority)
        with closing(http.client.HTTPSConnection(urlsplit(traffic.proxy_url).netloc, context=tls)) as connection:
            connection.set_tunnel(urlsplit(traffic.direct.url).netloc)
            connection.request("DELETE", f"{path}/kept?dryRun=All", b"{}", headers)
            connection.getresponse().read()

    for _ in traffic.turns(5):
        with suppress(*BROKEN):
            delete()
        with suppress(*BROKEN):
            delete(traffic.api.ca, traffic.direct.ca)
            traffic.count("dry runs after a failed handshake")
        traffic.call("GET", f"{path}/kept")


def send_costly_bodies(traffic):
    """These come without credentials."""
    bomb = "POST", at(traffic.namespace, "pods"), gzip.compress(bytes(1 << 20)) * 1000, "application/json"
    anonymous = traffic.api.as_user()
    for _, name in zip(traffic.turns(4), itertools.cycle(COSTLY), strict=False):
        with suppress(*BROKEN):
            assert anonymous.request(*costly_request(name, traffic.namespace)).code >= 400
            assert anonymous.request(*bomb, {"Content-Encoding": "gzip"}).code >= 400
            traffic.count("costly bodies")


def stall_uploads(traffic):
    headers = {"Content-Type": "application/json", "Content-Length": str(MAX_REQUEST_BYTES)}
    for _ in traffic.turns(30):
        with ExitStack() as stack:
            for _ in range(STALLED_UPLOADS):
                connection = stack.enter_context(closing(traffic.api.connect()))
                connection.timeout = 0.5
                with suppress(*BROKEN):
                    connection.request("POST", at(traffic.namespace, "pods"), bytes(MAX_REQUEST_BYTES - 1), headers)
                traffic.count("stalled uploads")
            traffic.finished.wait(5)


def plant_secrets(traffic):
    """The capture rotates, so it is searched after each write."""
    for _ in traffic.turns(5):
        name, secret = f"planted-{secrets.token_hex(4)}", secrets.token_hex(12)
        data = {"JWT_SECRET": secret, "url": f"postgres://app:{secret}@db/shop"}
        env = [{"name": key, "value": value} for key, value in data.items()]
        pod = {"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app:1", "env": env}]}}
        traffic.call("POST", at(traffic.namespace, "pods?dryRun=All"), pod)
        traffic.call("POST", at(traffic.namespace, "configmaps?dryRun=All"), {"metadata": {"name": name}, "data": data})
        time.sleep(1)
        with suppress(FileNotFoundError):
            text = traffic.capture.read_bytes()
            assert secret.encode() not in text and traffic.api.token.encode() not in text, "the capture leaks"
            if name.encode() in text:
                traffic.count("secrets kept out of the capture")


LOOPS = [
    forge_annotation,
    restore_export,
    share_a_merge_key,
    read_through_outages,
    abandon_writes,
    distrust,
    send_costly_bodies,
    stall_uploads,
    plant_secrets,
]
