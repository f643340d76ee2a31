"""Bodies that are built to be costly, sent to a real `kubeshim serve` whose memory and processor time are watched."""

from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from kubeshim.api.documents import MAX_REQUEST_BYTES, encode
from kubeshim.api.http import APPLY_PATCH, JSON, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, YAML
from kubeshim.api.limits import MAX_OPERATIONS, MAX_TOTAL_DEPTH, MAX_VALUES
from kubeshim.lab.api import at

MOST_MEGABYTES = 250
# The promise is one second. A processor that is shared with other work takes longer.
MOST_SECONDS = 2.5

MANY = MAX_VALUES - 500
LONG = "k" * (1 << 20)
# These make repairs read a body: the annotation, a key in snake_case, and a time as a client's models write it.
BAIT = {"annotations": {"kubeshim/true-values": "{}", "a_b": ""}, "creationTimestamp": "2024-01-01T00:00:00+00:00"}
YAML_BAIT = "# kubeshim/true-values\n"

CONFIG_MAPS = "/api/v1/namespaces/{ns}/configmaps"
WIDGETS = "/apis/lab.test/v1/namespaces/{ns}/widgets"
DEPLOYMENTS = "/apis/apps/v1/namespaces/{ns}/deployments"
OLD_DEPLOYMENTS = "/apis/extensions/v1beta1/namespaces/{ns}/deployments"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OLD_CRDS = "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions"
OLD_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1beta1/validatingwebhookconfigurations"
OLD_AUTOSCALERS = "/apis/autoscaling/v2beta1/namespaces/{ns}/horizontalpodautoscalers"


def thing(**fields):
    return {"metadata": {"name": "x", **BAIT}, **fields}


def nested(inner, depth, wrap=lambda inner: [inner]):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def workload(**pod_spec):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}], **pod_spec}}
    return thing(spec={"selector": {"matchLabels": {"a": "b"}}, "template": template})


def crd(schema):
    return thing(spec={"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]})


def numbered(count, **fields):
    return [{"name": f"n{number}", **fields} for number in range(count)]


def properties(count, schema):
    return {"properties": dict.fromkeys(map(str, range(count)), schema)}


def apply(text):
    return "PATCH", f"{CONFIG_MAPS}/x", APPLY_PATCH, (YAML_BAIT + text).encode()


def annotated(name, value):
    return {"metadata": {"name": "x", "annotations": {name: encode(value).decode()}}}


# Each gives the method, path, media type and body.
COSTLY = {
    "aliased text": lambda: apply(f"a: &a {'x' * 10_000}\nb: &b [{'*a,' * 100}]\nc: [{'*b,' * 400}]"),
    "aliased values": lambda: apply(f"a: &a [{'012,' * 1000}]\nb: [{'*a,' * 40_000}]"),
    "merged aliases": lambda: apply(f"a: &a {properties(10_000, 1)['properties']}\nb: {{<<: [{'*a,' * 20_000}]}}"),
    "long YAML": lambda: apply("- 1\n" * 780_000),
    "YAML at the limits": lambda: apply(f"a: &a [{'{},' * 18_000}]\nb: [*a, {'012,' * 24_000}]"),
    "YAML directives": lambda: apply("".join(f"%TAG !{number}! a\n" for number in range(150_000)) + "---\na: 1"),
    "YAML delete options": lambda: ("DELETE", f"{OLD_DEPLOYMENTS}/x", YAML, b"dryRun: [" + b"1," * 49_000 + b"]"),
    "deep and wide": lambda: ("POST", CONFIG_MAPS, JSON, thing(a=nested([{}] * 170_000, 800))),
    "dense": lambda: ("PUT", f"{DEPLOYMENTS}/x", JSON, thing(a=[nested({}, 20, lambda inner: {"": inner})] * 29_000)),
    "dense text": lambda: ("PATCH", f"{WIDGETS}/x", JSON, encode({"a_b": [{}] * 1_000_000}).decode()),
    "dense annotation": lambda: (
        "POST", DEPLOYMENTS, JSON, annotated("kubeshim/true-values", {"a": [[[]]] * 600_000})
    ),
    "many annotations": lambda: (
        "POST", WIDGETS, JSON, thing(a=[annotated("kubeshim/true-values", properties(8000, 1)["properties"])] * 30)
    ),
    "dense behavior": lambda: (
        "POST", OLD_AUTOSCALERS, JSON, annotated("autoscaling.alpha.kubernetes.io/behavior", {"a": [{}] * 1_000_000})
    ),
    "at the limits": lambda: (
        "PUT", f"{OLD_DEPLOYMENTS}/x", JSON, thing(a=nested([{"a": 1}] * (MANY // 2), MAX_TOTAL_DEPTH // MANY - 3))
    ),
    "deep schema": lambda: ("POST", CRDS, JSON, crd(nested({"required": [1] * 10_000}, 190, lambda a: {"not": a}))),
    "integers below a long key": lambda: ("POST", CRDS, JSON, crd({"properties": {LONG: {"required": [1] * MANY}}})),
    "misspelt keys": lambda: ("POST", DEPLOYMENTS, JSON, workload(containers=[{"working_dir": ""}] * (MANY // 2))),
    "unknown keys": lambda: ("POST", DEPLOYMENTS, JSON, workload(**{f"a_{number}": 1 for number in range(MANY)})),
    "a long pointer": lambda: (
        "PATCH", f"{CRDS}/x", JSON_PATCH,
        [{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema" + "/not" * 700_000, "value": {"a_b": 1}}],
    ),
    "long pointers": lambda: (
        "PATCH", f"{DEPLOYMENTS}/x", JSON_PATCH, [{"op": "add", "path": "/" * 300, "value": "a_b"}] * 9000
    ),
    "many operations": lambda: (
        "PATCH", f"{DEPLOYMENTS}/x", JSON_PATCH, [{"op": "add", "path": "/" * 50, "value": "a_b"}] * MAX_OPERATIONS
    ),
    "a schema for many versions": lambda: (
        "POST", OLD_CRDS, JSON,
        thing(spec={"versions": numbered(20_000), "validation": {"openAPIV3Schema": properties(20_000, {})}}),
    ),
    "many versions": lambda: ("POST", OLD_CRDS, JSON, thing(spec={"versions": numbered(MANY // 2)})),
    "marks below a long key": lambda: (
        "POST", OLD_CRDS, JSON, crd({"properties": {LONG: properties(MANY // 2, {"nullable": True})}})
    ),
    "marks below the longest key": lambda: (
        "POST", OLD_CRDS, JSON, crd({"properties": {"k" * 690: properties(MANY // 2, {"nullable": True})}})
    ),
    "many webhooks": lambda: ("POST", OLD_WEBHOOKS, JSON, thing(webhooks=[{}] * (MANY // 2))),
    "many gates": lambda: (
        "POST", DEPLOYMENTS, JSON, workload(readinessGates=[{"conditionType": "a.b/c"}] * (MANY // 2))
    ),
    "many stand-ins": lambda: (
        "PUT", f"{DEPLOYMENTS}/x", JSON, workload(readinessGates=[{"conditionType": "PodScheduled"}] * (MANY // 2))
    ),
    "many volumes": lambda: ("PUT", f"{OLD_DEPLOYMENTS}/x", JSON, workload(volumes=numbered(MANY // 2))),
    "many tolerations": lambda: ("PUT", f"{DEPLOYMENTS}/x", JSON, workload(tolerations=numbered(MANY // 2))),
    "an apply of many volumes": lambda: (
        "PATCH", f"{OLD_DEPLOYMENTS}/x", APPLY_PATCH, workload(volumes=numbered(MANY // 2))
    ),
    "one merge key": lambda: (
        "PATCH", f"{DEPLOYMENTS}/x", STRATEGIC_PATCH,
        workload(containers=[{"name": "a", "env": [entry]} for entry in numbered(MANY // 5)]),
    ),
    "many moves": lambda: (
        "PATCH", f"{WIDGETS}/x/status", JSON_PATCH, [{"op": "move", "from": "/spec", "path": "/spec"}] * 9000
    ),
    "many copies": lambda: (
        "PATCH", f"{WIDGETS}/x/status", JSON_PATCH,
        [{"op": "add", "path": "/status", "value": [{}]}]
        + [{"op": "copy", "from": "/status", "path": "/status/-"}] * 19,
    ),
    "entries without keys": lambda: (
        "PATCH", f"{WIDGETS}/x", STRATEGIC_PATCH, {"spec": [{"a": -number, "b": 1} for number in range(-9999, 1)]}
    ),
}  # fmt: skip


@contextmanager
def capped(served):
    process = psutil.Process(served.pid)
    start = sum(process.cpu_times()[:2])
    # If a limit fails, these end the process before it harms the machine.
    process.rlimit(psutil.RLIMIT_DATA, (2 << 30, psutil.RLIM_INFINITY))
    process.rlimit(psutil.RLIMIT_CPU, (int(start + 10), psutil.RLIM_INFINITY))
    # This resets the peak.
    Path(f"/proc/{served.pid}/clear_refs").write_text("5")
    yield
    assert sum(process.cpu_times()[:2]) - start < MOST_SECONDS
    assert megabytes(served, "VmHWM") < MOST_MEGABYTES


def megabytes(served, measure):
    return int(Path(f"/proc/{served.pid}/status").read_text().partition(f"{measure}:")[2].split()[0]) >> 10


@pytest.fixture(scope="module")
def stocked(direct):
    """A namespace with a Deployment and a large custom object, each called x."""
    ns = direct.create("/api/v1/namespaces", {"metadata": {"generateName": "limits-"}})["metadata"]["name"]
    direct.install_crd("Widget")
    named = {"metadata": {"name": "x"}}
    direct.create(DEPLOYMENTS.format(ns=ns), workload(hostUsers=False) | named)
    spec = [{"a": number} for number in range(10_000)]
    direct.create(WIDGETS.format(ns=ns), {"apiVersion": "lab.test/v1", "kind": "Widget", "spec": spec} | named)
    return ns


@pytest.fixture(scope="module", params=["plain", pytest.param("capturing", marks=pytest.mark.slow)])
def served(request, serve_for_module, tmp_path_factory):
    if request.param == "plain":
        return serve_for_module()
    return serve_for_module("--capture", tmp_path_factory.mktemp("capture") / "traffic.jsonl")


@pytest.mark.parametrize("name", COSTLY)
def test_no_body_costs_much(served, stocked, name):
    method, path, media_type, body = COSTLY[name]()
    data = body if isinstance(body, bytes) else encode(body)
    assert len(data) <= MAX_REQUEST_BYTES
    # The server would spend a minute on some of these. It turns down an unknown dry run before it decodes the body.
    dry_run = "All" if path.startswith(WIDGETS) or name == "many gates" else "Unknown"
    url = f"{path.format(ns=stocked)}?dryRun={dry_run}&fieldManager=m"
    with capped(served):
        answer = served.as_client("23.3.0").request(method, url, data, media_type)
    assert b"kubeshim: a bug" not in answer.body


@pytest.mark.parametrize("form", ["YAML bodies", "long paths", "long keys"])
def test_what_callers_send_is_not_kept(served, stocked, form):
    caller, sizes = served.as_client("11.0.0"), []
    for number in range(24):
        if form == "YAML bodies":
            text = "".join(f"k{number}-{key}: v\n" for key in range(4000)).encode()
            answer = caller.request("PATCH", at(stocked, "pods/x?dryRun=Unknown"), text, APPLY_PATCH)
        elif form == "long paths":
            answer = caller.request("GET", at(stocked, f"pods/x/{number}{'a' * 900_000}"))
        else:
            body = workload(**{f"node{'_' * (2_000_000 + number)}selector": {}})
            answer = caller.request("POST", at(stocked, "deployments?dryRun=Unknown", "apps/v1"), body)
        assert answer.code in (404, 422)
        sizes.append(megabytes(served, "VmRSS"))
    assert sizes[-1] - sizes[3] < 15


def test_a_body_past_the_limits_is_stored_if_it_needs_no_repair(shim, direct, ns):
    direct.install_crd("Widget")
    caller, path = shim.as_client("23.3.0"), at(ns, "widgets", "lab.test/v1")
    widget = {"apiVersion": "lab.test/v1", "kind": "Widget", "metadata": {"name": "x"}}
    caller.create(path, widget | {"spec": {"a_b": [0] * MAX_VALUES}})
    caller.patch(f"{path}/x", {"spec": {"a_b": [1] * MAX_VALUES}}, MERGE_PATCH)
    caller.patch(f"{path}/x?fieldManager=m", widget | {"deep": nested(1, 300)}, APPLY_PATCH)
    stored = direct.get(f"{path}/x")
    assert (stored["spec"], stored["deep"]) == ({"a_b": [1] * MAX_VALUES}, nested(1, 300))


def test_a_body_past_the_limits_is_refused_if_it_needs_a_repair(shim, direct, ns):
    body = workload(containers=[{"name": "a", "image": "a", "args": [""] * MAX_VALUES}])
    answer = shim.request("POST", OLD_DEPLOYMENTS.format(ns=ns), body)
    assert (answer.code, "100,000 values" in answer.json["message"]) == (413, True)
    assert direct.get(DEPLOYMENTS.format(ns=ns))["items"] == []


def test_the_largest_body_is_the_servers_own(shim, direct, ns):
    largest = b'{"metadata": {"name": "x"}}'.ljust(MAX_REQUEST_BYTES)
    for api in direct, shim:
        assert api.request("POST", at(ns, "configmaps?dryRun=All"), largest).code == 201
        assert api.request("POST", at(ns, "configmaps?dryRun=All"), largest + b" ").code == 413
