"""A script sees each event once and in order, whatever happens to the connection behind its watch."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead
from urllib.parse import parse_qs, urlsplit

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from tests.support.balancer import balancing
from tests.support.commands import write_kubeconfig
from tests.support.servers import Handler, listening


@pytest.fixture(scope="module")
def balancer(cluster):
    with balancing(urlsplit(cluster.url).port) as balancer:
        fields = {"server": f"https://127.0.0.1:{balancer.port}"}
        balancer.kubeconfig = cluster.write_kubeconfig(cluster.admin_token, cluster=fields)
        yield balancer


@pytest.fixture(scope="module")
def behind(serve_for_module, balancer):
    return serve_for_module(kubeconfig=balancer.kubeconfig).as_client("24.2.0")


def add(api, ns, name, plural="configmaps", **labels):
    return api.create(at(ns, plural), {"metadata": {"name": name, "labels": labels}})


def read(watch):
    event = json.loads(watch.readline())
    return event["type"], event["object"]["metadata"]["name"]


def first_three(k8s, ns):
    events = k8s.watch.Watch().stream(k8s.client.CoreV1Api().list_namespaced_config_map, ns)
    return sorted(next(events)["object"].metadata.name for _ in range(3))


def test_no_event_is_repeated_when_the_server_ends_the_watch(client, serve):
    with ControlPlane(flags=["--min-request-timeout=3"]) as hasty, ThreadPoolExecutor() as pool:
        # The initial events come by name, so the last one is the older.
        for name in "za":
            add(hasty.api, "kube-public", name)
        assert client("24.2.0").run(hasty, first_three, "kube-public") == ["a", "a", "z"]
        served = serve(kubeconfig=hasty.kubeconfig)
        seen = pool.submit(client("24.2.0").run, served, first_three, "kube-public")
        time.sleep(7)
        add(hasty.api, "kube-public", "new")
        assert seen.result() == ["a", "new", "z"]


@pytest.mark.parametrize("release", ["11.0.0", "32.0.1"])
def test_a_quiet_watch_outlives_a_balancer(client, direct, balancer, behind, ns, release, monkeypatch):
    def first(k8s):
        watch = k8s.watch.Watch().stream(k8s.client.CoreV1Api().list_namespaced_secret, ns, timeout_seconds=100)
        return next(watch)["object"].metadata.name

    monkeypatch.setattr(balancer, "idle_seconds", 1.2)
    assert "ProtocolError" in str(client(release).fails(balancer, first))
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(client(release).run, behind, first)
        time.sleep(3)
        add(direct, ns, "late", "secrets")
        assert seen.result() == "late"


@pytest.mark.parametrize("seed", range(4))
def test_each_event_arrives_once_and_in_order_however_the_connection_is_cut(direct, balancer, behind, ns, seed):
    chance, expected, alive = random.Random(seed), [], []
    add(direct, ns, "before", pick="yes")
    add(direct, ns, "unpicked")
    since = ["", "&resourceVersion=0"][seed % 2]
    with behind.stream(at(ns, f"configmaps?watch=1&labelSelector=pick%3Dyes{since}")) as watch:
        assert read(watch) == ("ADDED", "before")
        for number in range(12):
            if chance.random() < 0.4:
                balancer.cut()
            if alive and chance.random() < 0.4:
                expected.append(("DELETED", alive.pop()))
                direct.delete(at(ns, f"configmaps/{expected[-1][1]}"))
            else:
                alive.append(add(direct, ns, f"c{number}", pick="yes")["metadata"]["name"])
                expected.append(("ADDED", alive[-1]))
            time.sleep(chance.choice([0, 0.15]))
        assert [read(watch) for _ in expected] == expected


def test_what_came_and_went_during_an_outage_arrives_in_the_clients_version(direct, balancer, behind, ns):
    budget = {"metadata": {"name": "x"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}}}
    version = direct.get(at(ns, "configmaps"))["metadata"]["resourceVersion"]
    with behind.stream(at(ns, f"poddisruptionbudgets?watch=1&resourceVersion={version}", "policy/v1beta1")) as watch:
        with balancer.outage():
            direct.create(at(ns, "poddisruptionbudgets", "policy/v1"), budget)
            direct.delete(at(ns, "poddisruptionbudgets/x", "policy/v1"))
            time.sleep(0.5)
        events = [json.loads(watch.readline()) for _ in range(2)]
    assert [(event["type"], event["object"]["apiVersion"]) for event in events] == [
        ("ADDED", "policy/v1beta1"),
        ("DELETED", "policy/v1beta1"),
    ]


def test_the_scripts_own_time_out_still_ends_the_watch_and_it_gets_no_bookmark(balancer, behind, ns):
    with behind.stream(at(ns, "configmaps?watch=1&timeoutSeconds=4")) as watch:
        time.sleep(0.5)
        balancer.cut()
        assert watch.read() == b""


def event(kind, name, version):
    return {"type": kind, "object": {"metadata": {"name": name, "uid": name, "resourceVersion": str(version)}}}


GONE = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}


class Scripted(Handler):
    """A server that cuts the first watch short. A real one cannot be made to do so at a chosen event."""

    def answer(self):
        query = {name: values[0] for name, values in parse_qs(urlsplit(self.path).query).items()}
        if "watch" not in query:
            items = [event("", name, version)["object"] for name, version in (("a", 5), ("b", 4))]
            self.whole(json.dumps({"metadata": {"resourceVersion": "7"}, "items": items}).encode())
            return
        self.watches.append(query.get("resourceVersion"))
        if len(self.watches) == 1:
            self.chunked([json.dumps(each).encode() + b"\n" for each in self.first] + [b'{"type": "ADD'], finish=False)
        elif self.code == 200:
            self.chunked([json.dumps({"type": "ERROR", "object": GONE}).encode() + b"\n"])
        else:
            self.whole(json.dumps(GONE).encode(), self.code)


@pytest.fixture(scope="module")
def scripted(serve_for_module, tmp_path_factory):
    with listening(Scripted) as port:
        clusters = {"a": {"server": f"http://127.0.0.1:{port}"}}
        kubeconfig = write_kubeconfig(tmp_path_factory.mktemp("scripted") / "config", clusters, {"a": {}})
        yield serve_for_module(kubeconfig=kubeconfig)


@pytest.mark.parametrize("code", [200, 410])
def test_a_real_gap_is_not_hidden(scripted, code):
    Scripted.watches, Scripted.code = [], code
    Scripted.first = [event("ADDED", "a", 5), event("ADDED", "b", 4), event("BOOKMARK", "", 9)]
    body = scripted.as_client("32.0.1").request("GET", "/apis/x.test/v1/things?watch=1").body
    assert [json.loads(line) for line in body.splitlines()] == [*Scripted.first[:2], {"type": "ERROR", "object": GONE}]
    assert Scripted.watches == [None, "9"]


@pytest.mark.parametrize(
    ("agent", "names", "code", "watches"),
    [("32.0.1", "a", 200, [None]), ("32.0.1", "ab", 401, [None, "7"]), ("", "ab", 200, [None])],
    ids=["among the initial events", "with a token that has expired", "for another client"],
)
def test_a_watch_that_cannot_be_resumed_exactly_is_cut_as_it_would_be_directly(scripted, agent, names, code, watches):
    Scripted.watches, Scripted.code = [], code
    Scripted.first = [event("ADDED", name, version) for name, version in zip(names, (5, 4), strict=False)]
    api = scripted.as_client(agent) if agent else scripted
    with pytest.raises(IncompleteRead):
        api.request("GET", "/apis/x.test/v1/things?watch=1")
    assert Scripted.watches == watches
