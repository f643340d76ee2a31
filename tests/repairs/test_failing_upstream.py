"""A law: whichever of a repair's upstream requests fails, the outcome is the right result or an honest error.

Each row is one call. It runs once undisturbed, which gives the right result and the number of requests, and then once
for each of those requests and each way to fail. A new repair adds a row.
"""

import json
import re
from dataclasses import dataclass, field, replace

import pytest

from kubeshim.api.discovery import Discovery
from kubeshim.api.documents import dig
from kubeshim.api.status import REASONS
from kubeshim.catalog import REPAIRS
from kubeshim.config.settings import Settings
from kubeshim.errors import UNREACHABLE, Refusal
from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, Answer, at
from kubeshim.lab.verbless import NOTES
from tests.repairs.test_dead_api import registered_dead
from tests.support.charts import release_record
from tests.support.commands import write_kubeconfig
from tests.support.manifests import NETWORKING, as_text, ingress
from tests.support.servers import Handler, listening


@dataclass
class Row:
    repair: str
    # The method and the URL, with NS for the namespace.
    call: str
    # A document, or a function that makes one from the first of the objects.
    body: object = b""
    content_type: str = JSON
    # By path, the objects that exist beforehand, and None for one that the call creates. All are compared afterwards.
    objects: dict = field(default_factory=dict)
    # A release of the Python client, or a whole User-Agent.
    client: str = ""
    code: int = 200
    # False where the repair changes only a stream, which these calls do not read as one.
    is_noted: bool = True
    title: str = ""
    # What the import hook says of the read.
    read_as: str = ""
    accept: str = ""


def x(plural, version="v1"):
    return at("NS", f"{plural}/x", version)


def template(**spec):
    return {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}], **spec}}


def workload(**spec):
    return {"spec": {"selector": {"matchLabels": {"app": "x"}}, "template": template(**spec)}}


def as_client_11_sends(live):
    """Its models respell the time, and have no hostUsers."""
    live["metadata"]["creationTimestamp"] = live["metadata"]["creationTimestamp"].replace("Z", "+00:00")
    del live["spec"]["template"]["spec"]["hostUsers"]
    live["spec"]["replicas"] = 3
    return live


def as_strict_java_sends(live):
    del live["spec"]["template"]["spec"]["resources"]
    live["spec"]["replicas"] = 3
    return live


NAMED = {"metadata": {"name": "x"}}
MAP, DEPLOYMENT, WIDGET = x("configmaps"), x("deployments", "apps/v1"), x("widgets", "lab.test/v1")
SLICE, REVISION = x("endpointslices", "discovery.k8s.io/v1"), x("controllerrevisions", "apps/v1")
OLD_DEPLOYMENT, OLD_DAEMON_SET = x("deployments", "extensions/v1beta1"), x("daemonsets", "extensions/v1beta1")
A_WIDGET = {WIDGET: {"apiVersion": "lab.test/v1", "kind": "Widget", "spec": {"parts": [{"name": "a"}]}}}
A_GATE = {DEPLOYMENT: workload(readinessGates=[{"conditionType": "lab.test/ready"}])}
A_CRON_JOB = {
    x("cronjobs", "batch/v1"): {
        "spec": {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": template(restartPolicy="Never")}}}
    }
}
OLD_MANIFEST = {"apiVersion": "extensions/v1beta1", "kind": "DaemonSet", **NAMED, "spec": {"template": template()}}
READY = {"status": {"conditions": [{"type": "Ready"}]}}
HELM, RELEASE = "Helm/3.19.0", at("NS", "secrets/sh.helm.release.v1.shop.v1")
OF_A_RELEASE = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "NS"}
A_MOVED_INGRESS = {
    x("ingresses", NETWORKING): ingress(NETWORKING, annotations=OF_A_RELEASE),
    RELEASE: release_record(1, "pending-upgrade", as_text(ingress(NETWORKING))),
}
OLD_OWNER = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "name": "x", "uid": "1"}
SECCOMP = {"annotations": {"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"}}
ACCOUNT = x("serviceaccounts")
FILLED_SECRET = {
    "metadata": {"annotations": {"kubernetes.io/service-account.name": "x"}},
    "type": "kubernetes.io/service-account-token",
    "data": {"token": "dA=="},
}

# fmt: off
ROWS = [
    Row("double-slash", f"GET /{MAP}", objects={MAP: {}}),
    Row("dry-run", f"DELETE {MAP}?dryRun=True", objects={MAP: {}}),
    Row("delete-options", f"DELETE {MAP}?dryRun=All", {}, objects={MAP: {}}),
    Row("snake-case", f"PATCH {MAP}", {"binary_data": {}, "data": {"a": "b"}}, MERGE, {MAP: {}}),
    Row("integer-strings", f"PATCH {MAP}", {"data": {"a": 1}}, MERGE, {MAP: {}}),
    Row("micro-time", f"PATCH {x('leases', 'coordination.k8s.io/v1')}", {"spec": {"renewTime": "2020-01-02T03:04:05Z"}},
        MERGE, {x("leases", "coordination.k8s.io/v1"): {}}),
    Row("verbless-resource", f"GET {x('notes', 'failing.test/v1')}", code=404),
    Row("discovery-names", "GET /apis/failing.test/v1", client="24.2.0"),
    Row("binding", f"POST {x('pods')}/binding", NAMED | {"target": {"name": "n"}}, JSON, {x("pods"): template()},
        "32.0.1", 201),
    Row("log-chunks", f"GET {x('pods')}/log", objects={x("pods"): template()}, client="24.2.0", code=204,
        is_noted=False),
    Row("log-encoding", f"GET {x('pods')}/log", objects={x("pods"): template()}, code=204, is_noted=False,
        read_as="typed"),
    Row("raw-reads", f"PUT {DEPLOYMENT}", lambda live: live, JSON, A_GATE, "23.3.0", is_noted=False, read_as="raw"),
    Row("bookmarks", f"GET {at('NS', 'pods')}?watch=1&allowWatchBookmarks=1&timeoutSeconds=1&resourceVersion=x",
        client="11.0.0", code=500, is_noted=False),
    Row("lasting-watches", f"GET {at('NS', 'pods')}?watch=1&timeoutSeconds=1&resourceVersion=x", client="32.0.1",
        code=500, is_noted=False),
    Row("old-discovery", "GET /apis/extensions/v1beta1", is_noted=False),
    Row("old-discovery", "GET /openapi/v3/apis/node.k8s.io/v1beta1", is_noted=False, title="OpenAPI"),
    Row("helm-deletes", f"DELETE {x('ingresses', 'extensions/v1beta1')}", objects=A_MOVED_INGRESS, client=HELM,
        accept=JSON),
    Row("helm-records", f"POST {at('NS', 'secrets')}", release_record(1, "deployed", as_text(ingress())), JSON,
        {RELEASE: None}, HELM, 201),
    Row("self-link", f"GET {MAP}", objects={MAP: {}}, client="11.0.0"),
    Row("patch-type", f"PATCH {WIDGET}", {"spec": {"parts": [{"name": "a"}, {"name": "b"}]}}, STRATEGIC, A_WIDGET),
    Row("patch-type", f"PATCH {WIDGET}", {"spec": {"parts": [{"name": "b"}]}}, STRATEGIC, A_WIDGET, code=415,
        title="that would drop an entry"),
    Row("embedded-json", f"PUT {REVISION}", lambda live: json.dumps(live | {"revision": 2}).encode(), JSON,
        {REVISION: {"revision": 1, "data": {"a": [1, 2]}}}),
    Row("status-subresource", f"GET {WIDGET}/status", objects=A_WIDGET),
    Row("status-subresource", f"PUT {WIDGET}/status", lambda live: live | READY, JSON, A_WIDGET),
    Row("status-subresource", f"PATCH {WIDGET}/status", READY, STRATEGIC, A_WIDGET),
    Row("required-fields", f"PATCH {SLICE}",
        [{"op": "add", "path": "/endpoints/-", "value": {"addresses": ["192.0.2.1"]}}],
        JSON_PATCH, {SLICE: {"addressType": "IPv4"}}, "32.0.1", is_noted=False),
    Row("unknown-enums", f"PUT {DEPLOYMENT}",
        NAMED | workload(readinessGates=[{"conditionType": "PodScheduled"}], hostname="a"), JSON, A_GATE, "23.3.0"),
    Row("unknown-fields", f"PUT {DEPLOYMENT}", as_strict_java_sends, JSON,
        {DEPLOYMENT: workload(resources={"limits": {"cpu": "1"}})}, "Kubernetes Java Client/20.0.0-SNAPSHOT"),
    Row("delete-answers", f"DELETE {x('pods')}", objects={x("pods"): template()},
        client="OpenAPI-Generator/1.0-SNAPSHOT/java"),
    Row("newer-fields", f"PUT {DEPLOYMENT}", as_client_11_sends, JSON, {DEPLOYMENT: workload(hostUsers=False)},
        "11.0.0"),
    Row("removed-versions", f"GET {x('cronjobs', 'batch/v1beta1')}", objects=A_CRON_JOB),
    Row("removed-versions", f"DELETE {OLD_DEPLOYMENT}", objects={DEPLOYMENT: workload()}),
    Row("removed-versions", f"PUT {OLD_DEPLOYMENT}", NAMED | {"spec": {"template": template()}}, JSON,
        {DEPLOYMENT: workload(hostUsers=False)}),
    Row("removed-versions", f"PATCH {OLD_DAEMON_SET}?fieldManager=m", OLD_MANIFEST, APPLY,
        {x("daemonsets", "apps/v1"): None}, code=201),
    Row("removed-versions", f"PATCH {x('networkpolicies', 'extensions/v1beta1')}?fieldManager=m&force=true",
        {"apiVersion": "extensions/v1beta1", "kind": "NetworkPolicy", "spec": {"ingress": [{"ports": [{"port": 2}]}]}},
        APPLY, {x("networkpolicies", NETWORKING): {"spec": {"ingress": [{"ports": [{"port": 1, "endPort": 9}]}]}}},
        title="of an atomic list"),
    Row("removed-versions", f"POST {at('NS', 'events', 'events.k8s.io/v1beta1')}",
        NAMED | {"regarding": {"namespace": "NS"}}, JSON, {x("events"): None}, code=201),
    Row("removed-versions", f"GET {x('widgets', 'lab.test/v1alpha1')}", objects=A_WIDGET, code=404, title="refused"),
    Row("old-references", f"PATCH {MAP}", {"metadata": {"ownerReferences": [OLD_OWNER]}}, STRATEGIC, {MAP: {}}),
    Row("annotation-fields", f"PATCH {DEPLOYMENT}", {"spec": {"template": {"metadata": SECCOMP}}}, STRATEGIC,
        {DEPLOYMENT: workload()}),
    Row("changed-behaviour", "GET /api/v1/nodes?labelSelector=node-role.kubernetes.io/master"),
    Row("export", f"GET {WIDGET}?export=true", objects=A_WIDGET),
    Row("token-wait", f"GET {ACCOUNT}", objects={ACCOUNT: {}}, client="20.13.0"),
    Row("token-secret", f"GET {ACCOUNT}", objects={ACCOUNT: {}, at("NS", "secrets/x-token-kshim"): FILLED_SECRET}),
    Row("patch-force", f"PATCH {MAP}?force=true&fieldManager=m", {"apiVersion": "v1", "kind": "ConfigMap", **NAMED},
        STRATEGIC, {MAP: None}, code=201),
    Row("event-times", f"PUT {x('events')}", lambda live: live | {"lastTimestamp": live["firstTimestamp"], "count": 2},
        JSON, {x("events"): {"involvedObject": {"namespace": "NS"}, "firstTimestamp": "2020-01-02T03:04:05Z"}},
        "11.0.0"),
    Row("dead-api", "GET /apis/dead.test/v1", client="11.0.0"),
]
# fmt: on

# The code that the client gets for each. The proxy turns a reset and a missed deadline into a Refusal.
FAILURES = {"busy": 429, "broken": 500, "reset": 502, "reset once carried out": 502, "no answer": 504}
SET_BY_THE_SERVER = re.compile(r'"(uid|resourceVersion|time|\w+Timestamp|last\w+Time)": "[^"]*"')


class FailingOnce:
    """The apiserver, except that one of the requests fails."""

    def __init__(self, api, number=None, failure=None):
        self.user_agent, self.token = api.user_agent, api.token
        self._api = api.as_user()
        self._failures = {number: failure}
        self._sent = 0
        self.may_have_written = False

    def as_user(self):
        return self

    def request(self, method, *rest):
        failure = self._failures.get(self._sent)
        self._sent += 1
        if failure is None:
            return self._api.request(method, *rest)
        if failure == "busy":
            return Answer(429, {"Content-Type": "text/plain", "Retry-After": "7"}, b"Too many requests")
        if failure == "broken":
            return Answer(500, {"Content-Type": JSON}, b'{"kind": "Status", "reason": "InternalError", "code": 500}')
        if failure == "login page":
            return Answer(200, {"Content-Type": "text/html"}, b"<html>Sign in</html>")
        if failure == "reset once carried out":
            self.may_have_written = self._api.request(method, *rest).code < 300 and method != "GET"
        raise Refusal(UNREACHABLE, failure, FAILURES[failure])


class Trial:
    """A row's objects in a namespace of their own."""

    def __init__(self, row, direct, trace):
        self._row, self._direct, self._trace = row, direct, trace
        self._ns = direct.create("/api/v1/namespaces", {"metadata": {"generateName": "law-"}})["metadata"]["name"]
        self._created = []
        for path, fields in row.objects.items():
            if fields is not None:
                collection, _, name = self._here(path).rpartition("/")
                body = fields | {"metadata": fields.get("metadata", {}) | {"name": name}}
                self._created.append(direct.create(collection, self._here(json.dumps(body, separators=",:")).encode()))
        self.before = self.stored()

    def run(self, number=None, failure=None):
        row, api = self._row, self._direct
        if "/" in row.client:
            api = replace(api, user_agent=row.client)
        elif row.client:
            api = api.as_client(row.client)
        body = row.body
        if callable(body):
            body = body(json.loads(json.dumps(self._created[0])))
        if not isinstance(body, bytes):
            body = self._here(json.dumps(body)).encode()
        method, url = self._here(row.call).split()
        upstream, settings = FailingOnce(api, number, failure), Settings({row.repair: True})
        return self._trace(
            method,
            url,
            body,
            row.content_type,
            api=upstream,
            settings=settings,
            discovery=Discovery(),
            read_as=row.read_as,
            accept=row.accept,
        )

    def result(self, traced):
        """Of an error only the code and the reason count: an explanation may be lost."""
        if traced.answer.ok:
            return traced.code, self._comparable(traced.json)
        return traced.code, dig(traced.json, "reason") or REASONS.get(traced.code)

    def stored(self):
        return [self._comparable(self._direct.request("GET", self._here(path)).json) for path in self._row.objects]

    def _here(self, text):
        return re.sub(r"\bNS\b", self._ns, text)

    def _comparable(self, document):
        text = SET_BY_THE_SERVER.sub(r'"\1": ""', json.dumps(document).replace(self._ns, "NS"))
        document = json.loads(text)
        if isinstance(document, dict):
            # Their order depends on the second in which each was written.
            document.get("metadata", {}).get("managedFields", []).sort(key=json.dumps)
        return document


@pytest.fixture(scope="module")
def served(direct, aggregated):
    direct.install_crd("Widget")
    aggregated("failing.test", [NOTES, NOTES | {"name": "notes/seal/break"}])
    with registered_dead(direct):
        yield


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.repair} {row.call.split()[0]} {row.title}".strip())
def test_the_outcome_is_the_right_result_or_an_honest_error(served, direct, trace, row):
    trial = Trial(row, direct, trace)
    undisturbed = trial.run()
    assert undisturbed.code == row.code, undisturbed.answer.body
    assert not row.is_noted or row.repair in [note.repair for note in undisturbed.notes]
    right_result, right_stored = trial.result(undisturbed), trial.stored()

    stored = right_stored
    for number, request in enumerate(undisturbed.sent):
        failures = dict(FAILURES)
        if request.method == "GET" and not row.call.startswith("GET"):
            # A gateway may answer a look-up with a success that says nothing.
            failures["login page"] = 502
        for failure, code in failures.items():
            if stored != trial.before:
                trial = Trial(row, direct, trace)
            traced = trial.run(number, failure)
            stored = trial.stored()
            if (trial.result(traced), stored) == (right_result, right_stored):
                continue
            case = f"{failure}: {request.method} {request.path}"
            assert traced.code == code, case
            assert stored == (right_stored if traced.api.may_have_written else trial.before), case
            assert traced.answer.headers.get("Retry-After") == ("7" if failure == "busy" else None), case


def test_every_repair_of_traffic_has_a_row():
    assert {name for name, repair in REPAIRS.items() if repair.step} <= {row.repair for row in ROWS}


@pytest.fixture
def behind(direct, serve, tmp_path, until_the_end):
    """kubeshim before a gateway, which lets `interfere(handler)` answer a request in the apiserver's place."""

    def start(interfere):
        class Gateway(Handler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if not interfere(self):
                    answer = direct.request(self.command, self.path, body or None, self.headers["Content-Type"])
                    self.whole(answer.body, answer.code)

        port = until_the_end.enter_context(listening(Gateway))
        cluster = {"gateway": {"server": f"http://127.0.0.1:{port}"}}
        return serve(kubeconfig=write_kubeconfig(tmp_path / "config", cluster, {"gateway": {"token": direct.token}}))

    return start


def test_a_failed_look_up_reaches_the_client_over_the_wire(behind, direct, ns):
    path, failure = at(ns, "daemonsets/x", "apps/v1"), None

    def interfere(handler):
        if not failure or (handler.command, handler.path) != ("GET", path):
            return False
        if failure == "reset":
            handler.close_connection = True
        else:
            handler.whole(*failure)
        return True

    def apply():
        url = f"{OLD_DAEMON_SET.replace('NS', ns)}?fieldManager=m"
        return shim.request("PATCH", url, OLD_MANIFEST, APPLY)

    shim = behind(interfere)
    assert apply().code == 201
    before = direct.get(path)
    assert before["spec"]["updateStrategy"]["type"] == "OnDelete"

    failure = b"Too many requests", 429, {"Retry-After": "7"}
    busy = apply()
    assert (busy.code, busy.headers["Retry-After"], busy.json["reason"]) == (429, "7", "TooManyRequests")
    assert f"look-up of {path}" in busy.json["message"]
    for failure in ("reset", (b"<html>Sign in</html>", 200), (b"", 302)):
        assert apply().code in (502, 503), failure
    assert direct.get(path) == before


def test_an_apply_is_refused_if_the_caller_may_not_learn_whose_defaults_it_has(trace, direct, ns, user_who_may):
    url = f"{OLD_DAEMON_SET.replace('NS', ns)}?fieldManager=m"
    assert trace("PATCH", url, OLD_MANIFEST, APPLY).code == 201
    traced = trace("PATCH", url, OLD_MANIFEST, APPLY, api=user_who_may(daemonsets=["patch"]))
    assert (traced.code, "let the caller get that object" in traced.json["message"]) == (403, True)
    assert direct.get(at(ns, "daemonsets/x", "apps/v1"))["spec"]["updateStrategy"]["type"] == "OnDelete"


@pytest.mark.parametrize("failure", FAILURES)
def test_a_version_that_is_still_served_works_without_discovery(trace, cluster_of, failure):
    upstream = FailingOnce(cluster_of("1.24").api, 0, failure)
    traced = trace("GET", "/apis/batch/v1beta1/cronjobs", api=upstream)
    assert (traced.code, traced.json["apiVersion"], traced.notes) == (200, "batch/v1beta1", [])
