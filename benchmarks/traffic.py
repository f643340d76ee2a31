"""The clients of the endurance run. Each is a loop in a thread of its own, and raises when it sees something wrong."""

import http.client
import itertools
import json
import random
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace

from benchmarks.objects import GATE, GATES, deployment, many_pods, new_namespace, widget
from kubeshim.lab.api import MERGE, STRATEGIC, at
from kubeshim.lab.processes import clean_environment, finish
from kubeshim.lab.releases import client_python

BROKEN = (OSError, http.client.HTTPException)
WRITERS = [f"writer-{number}" for number in range(20)]
PODS = 1000

SCRIPT = """
import sys, time
from kubernetes import client, config, watch
config.load_kube_config()
core, apps, namespace = client.CoreV1Api(), client.AppsV1Api(), sys.argv[1]
for _ in range(3):
    assert len(core.list_namespaced_pod(namespace, limit=10).items) == 10
    events = watch.Watch().stream(core.list_namespaced_pod, namespace, field_selector="metadata.name=shop")
    assert next(events)["object"].metadata.name == "shop"
    body = apps.read_namespaced_deployment(sys.argv[2], namespace)
    body.spec.replicas += 1
    apps.replace_namespaced_deployment(sys.argv[2], namespace, body)
    time.sleep(1)
"""
RELEASES = ["11.0.0", "23.3.0", "32.0.1"]


class Traffic:
    """What the clients share. `outage` is set while a server restarts, and only then may a call fail."""

    def __init__(self, cluster, served, capture):
        self.direct, self.api, self.capture = cluster.api, served.as_client("23.3.0"), capture
        self.exports, self.proxy_url = served.exports, served.proxy_url
        self.pods = many_pods(cluster, PODS, needs_repair=True)
        self.namespace = self.pods.split("/")[-2]
        self.finished, self.outage = threading.Event(), threading.Event()
        self.outages = 0
        self._counts, self._counting = Counter(), threading.Lock()

    def count(self, what):
        with self._counting:
            self._counts[what] += 1

    @property
    def counts(self):
        with self._counting:
            return dict(sorted(self._counts.items()))

    def turns(self, longest_pause):
        while not self.finished.wait(random.uniform(0, longest_pause)):
            yield

    def excuse(self):
        """Call before an attempt. The result says whether an outage has overlapped the attempt."""
        during, outages = self.outage.is_set(), self.outages
        return lambda: during or self.outages != outages

    def call(self, *request, expected=(), user_agent=None):
        """Send until there is an answer. A write may have landed more than once, so each must be idempotent."""
        api = replace(self.api, user_agent=user_agent or self.api.user_agent)
        while True:
            excused = self.excuse()
            try:
                answer = api.request(*request)
                if answer.code < 300 or answer.code in expected:
                    return answer
                assert excused() or answer.code == 429, f"{request[:2]} got {answer.code}: {answer.body[:300]}"
                assert answer.json["kind"] == "Status"
            except BROKEN:
                if not excused():
                    raise
            self.count("calls repeated")
            time.sleep(1)


class Contest:
    """Twenty writers count upwards in one object, each under its own key. Half patch, and half read and replace."""

    def __init__(self, traffic):
        self.traffic = traffic
        self.acknowledged = dict.fromkeys(WRITERS, 0)

    def loops(self):
        return [lambda writer=writer: self.write(writer) for writer in WRITERS]

    def write(self, writer):
        for _ in self.traffic.turns(2):
            number = self.acknowledged[writer] + 1
            while not self.attempt(writer, number):
                self.traffic.count(f"{self.label}: conflicts")
            self.acknowledged[writer] = number
            self.traffic.count(f"{self.label}: writes")

    def attempt(self, writer, number):
        earlier = dict(self.acknowledged)
        view = self.traffic.call("GET", self.path).json
        self.counters(view)[writer] = str(number)
        request = (
            ("PUT", self.path, view) if WRITERS.index(writer) % 2 else ("PATCH", self.path, *self.patch(view, writer))
        )
        answer = self.traffic.call(*request, expected=[409])
        if answer.code == 409:
            return False
        stored = self.numbers(answer.json)
        assert stored[writer] == number, f"{self.label}: a write was acknowledged and not stored"
        assert all(stored[other] >= earlier[other] for other in WRITERS), f"{self.label}: an update was lost"
        return True

    def numbers(self, document):
        return {writer: int(self.counters(document).get(writer, 0)) for writer in WRITERS}

    def intact(self):
        stored = self.traffic.direct.get(self.path.removesuffix("/status"))
        untouched = stored["spec"] == self.original["spec"] and "kubeshim" not in json.dumps(self.counters(stored))
        return untouched and self.numbers(stored) == self.acknowledged


class StatusContest(Contest):
    label = "emulated /status"

    def __init__(self, traffic):
        super().__init__(traffic)
        widgets = at(traffic.namespace, "widgets", "lab.test/v1")
        traffic.direct.install_crd("Widget")
        self.original = traffic.direct.create(widgets, widget("contest", spec={"keep": True}, status={"phase": "on"}))
        self.path = f"{widgets}/contest/status"

    def counters(self, document):
        return document["status"]

    def patch(self, view, writer):
        return {"spec": {"keep": False}, "status": {writer: view["status"][writer]}}, MERGE


class WriteBackContest(Contest):
    """Each write carries the view's stand-in for the readiness gate, so kubeshim has to consult the live object."""

    label = "write-back"

    def __init__(self, traffic):
        super().__init__(traffic)
        self.collection = at(new_namespace(traffic.direct), "deployments", "apps/v1")
        self.original = traffic.direct.create(self.collection, deployment("contest"))
        self.path = f"{self.collection}/contest"

    def counters(self, document):
        return document["metadata"].setdefault("annotations", {})

    def patch(self, view, writer):
        spec = {"template": {"spec": {"readinessGates": view["spec"]["template"]["spec"]["readinessGates"]}}}
        return {"metadata": {"annotations": {writer: self.counters(view)[writer]}}, "spec": spec}, STRATEGIC

    def watch(self):
        """Every change to a Deployment's annotations raises its generation by one, so a gap is a lost event."""
        traffic, last = self.traffic, self.original["metadata"]
        for _ in traffic.turns(1):
            excused = traffic.excuse()
            path = f"{self.collection}?watch=true&timeoutSeconds=10&resourceVersion={last['resourceVersion']}"
            with suppress(*BROKEN), traffic.api.stream(path) as lines:
                for event in (json.loads(line) for line in lines if lines.status == 200 and line.endswith(b"\n")):
                    if event["type"] == "ERROR":
                        assert traffic.outages and event["object"]["code"] in (410, 504), event
                        last = traffic.call("GET", self.path).json["metadata"]
                        break
                    assert event["object"]["metadata"]["generation"] == last["generation"] + 1, "an event was lost"
                    assert event["object"]["spec"]["template"]["spec"]["readinessGates"] != GATES
                    last = event["object"]["metadata"]
                    traffic.count("watch events")
                if lines.status == 200:
                    continue
            assert excused(), "a watch broke while both servers were up"


class Churn:
    """Creates, patches and deletes CronJobs through a removed version, and remembers what should be left."""

    def __init__(self, traffic):
        self.traffic, self.namespace, self.schedules = traffic, new_namespace(traffic.direct), {}

    def write(self):
        call, path = self.traffic.call, at(self.namespace, "cronjobs", "batch/v1beta1")
        pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": "job:1"}]}}
        for number, _ in enumerate(self.traffic.turns(0.3)):
            name, schedule = f"job-{number}", f"{number % 60} * * * *"
            if len(self.schedules) < 10:
                spec = {"schedule": schedule, "jobTemplate": {"spec": {"template": pod}}}
                call("POST", path, {"metadata": {"name": name}, "spec": spec}, expected=[409])
                self.schedules[name] = schedule
            elif number % 3:
                name = random.choice(list(self.schedules))
                call("PATCH", f"{path}/{name}", [{"op": "replace", "path": "/spec/schedule", "value": schedule}], MERGE)
                self.schedules[name] = schedule
            else:
                name = random.choice(list(self.schedules))
                call("DELETE", f"{path}/{name}?propagationPolicy=Background", expected=[404])
                del self.schedules[name]
            self.traffic.count("removed version: writes")

    def intact(self):
        stored = self.traffic.direct.get(at(self.namespace, "cronjobs", "batch/v1"))["items"]
        return {job["metadata"]["name"]: job["spec"]["schedule"] for job in stored} == self.schedules


class Script:
    """A released client that lists, watches, reads and replaces, in a new process each time."""

    def __init__(self, traffic, release):
        self.traffic, self.release, self.python = traffic, release, client_python(release)
        self.deployments = at(traffic.namespace, "deployments", "apps/v1")
        self.original = traffic.direct.create(self.deployments, deployment(f"script-{release}"))
        self.name = self.original["metadata"]["name"]

    def run(self):
        environment = clean_environment(**self.traffic.exports)
        for _ in self.traffic.turns(5):
            excused = self.traffic.excuse()
            result = finish([self.python, "-c", SCRIPT, self.traffic.namespace, self.name], env=environment)
            assert result.returncode == 0 or excused(), result.stderr
            if result.returncode == 0:
                self.traffic.count(f"scripts on client {self.release}")

    def intact(self):
        stored = self.traffic.direct.get(f"{self.deployments}/{self.name}")
        return stored["spec"]["template"] == self.original["spec"]["template"]


def read(traffic):
    for _ in traffic.turns(0.1):
        _check_pods([traffic.call("GET", f"{traffic.pods}/shop").json], 1)
        traffic.count("gets")


def stall(traffic):
    """Stop reading in the middle of a long list. It must then arrive whole, or be seen to break."""
    for _ in traffic.turns(2):
        excused = traffic.excuse()
        with suppress(*BROKEN), traffic.api.stream(traffic.pods) as answer:
            start = answer.read(100_000)
            traffic.finished.wait(random.uniform(1, 15))
            body = start + answer.read()
            if answer.status == 200:
                _check_pods(json.loads(body)["items"], PODS)
                traffic.count("stalled lists")
                continue
        assert excused(), "a stalled list broke while both servers were up"


def never_read(traffic):
    """Hold a watch open, with megabytes waiting, and read none of it."""
    for _ in traffic.turns(2):
        with suppress(*BROKEN), traffic.api.stream(f"{traffic.pods}?watch=true"):
            traffic.finished.wait(random.uniform(10, 60))
            traffic.count("stalled watches")


def drop(traffic):
    """Reset the connection after the handshake, inside a request's body, or inside an answer."""

    def in_request(connection):
        headers = {"Content-Length": "1000"}
        connection.request("PUT", f"{traffic.pods}/shop", b'{"metadata":', {"User-Agent": api.user_agent, **headers})

    def in_answer(path):
        return lambda connection: api.send(connection, "GET", path).read(1000)

    api = traffic.api
    list_of_some, watch_of_one = (
        f"{traffic.pods}?limit=100",
        f"{traffic.pods}?watch=true&fieldSelector=metadata.name=shop",
    )
    moments = itertools.cycle([lambda _: None, in_request, in_answer(list_of_some), in_answer(watch_of_one)])
    for _, moment in zip(traffic.turns(0.5), moments, strict=False):
        with suppress(*BROKEN), closing(api.connect()) as connection:
            connection.connect()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            moment(connection)
            traffic.count("dropped connections")


def _check_pods(pods, count):
    assert len(pods) == count, "a list that looked complete was short"
    assert not any(condition["type"] == GATE for pod in pods for condition in pod["status"]["conditions"])
