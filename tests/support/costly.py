"""Request bodies that are built to cost a proxy much memory or time."""

from kubeshim.api.documents import encode
from kubeshim.api.http import APPLY_PATCH, JSON, JSON_PATCH, PROTOBUF, STRATEGIC_PATCH, YAML
from kubeshim.api.limits import MAX_OPERATIONS, MAX_TOTAL_DEPTH, MAX_VALUES

MANY = MAX_VALUES - 500
LONG = "k" * (1 << 20)
SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
# Each of these makes some repair read the body.
BAIT = {
    "annotations": {"kubeshim/true-values": "{}", "a_b": "", SECCOMP: "runtime/default"},
    "creationTimestamp": "2024-01-01T00:00:00+00:00",
    "ownerReferences": [{"apiVersion": "batch/v1beta1", "kind": "CronJob", "name": "x", "uid": "1"}],
}
YAML_BAIT = "# kubeshim/true-values ownerReferences batch/v1beta1 seccomp.security.alpha.kubernetes.io/pod\n"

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


def protobuf_with_containers(count):
    def field(number, data):
        length = bytearray((len(data) >> shift) & 127 | 128 for shift in range(0, 28, 7))
        return bytes([number << 3 | 2, *length, 0]) + data

    kind = field(1, b"extensions/v1beta1") + field(2, b"Deployment")
    return b"k8s\0" + field(1, kind) + field(2, field(2, field(3, field(2, b"\x12\0" * count))))


# Each gives the method, path, media type and body.
COSTLY = {
    "aliased text": lambda: apply(f"a: &a {'x' * 10_000}\nb: &b [{'*a,' * 100}]\nc: [{'*b,' * 400}]"),
    "aliased values": lambda: apply(f"a: &a [{'012,' * 1000}]\nb: [{'*a,' * 40_000}]"),
    "merged aliases": lambda: apply(f"a: &a {properties(10_000, 1)['properties']}\nb: {{<<: [{'*a,' * 20_000}]}}"),
    "long YAML": lambda: apply("- 1\n" * 780_000),
    "YAML at the limits": lambda: apply(f"a: &a [{'{},' * 18_000}]\nb: [*a, {'012,' * 24_000}]"),
    "YAML for several repairs": lambda: (
        "PATCH", f"{OLD_DEPLOYMENTS}/x", APPLY_PATCH, f"{YAML_BAIT}a: [{'{},' * 49_000}]".encode()
    ),
    "protobuf, dense": lambda: ("PUT", f"{OLD_DEPLOYMENTS}/x", PROTOBUF, protobuf_with_containers(1_500_000)),
    "protobuf, at the limits": lambda: ("PUT", f"{OLD_DEPLOYMENTS}/x", PROTOBUF, protobuf_with_containers(MANY // 3)),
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


def user_agent_for(name):
    if name.startswith("Helm"):
        return "Helm/3.19.0"
    if name.startswith("protobuf"):
        return "kube-controller-manager/v1.20.3 (linux/amd64) kubernetes/01849e7"
    return "OpenAPI-Generator/23.3.0/python"


def costly_request(name, ns):
    """Return the method, URL, body and media type of a request that stores nothing."""
    method, path, media_type, body = COSTLY[name]()
    if not isinstance(body, bytes):
        body = encode(body)
    # The server would spend a minute on some of these. It turns down an unknown dry run before it decodes the body.
    dry_run = "All" if path.startswith(WIDGETS) or name == "many gates" else "Unknown"
    return method, f"{path.format(ns=ns)}?dryRun={dry_run}&fieldManager=m", body, media_type
