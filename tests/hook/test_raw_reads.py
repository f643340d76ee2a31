"""What a script reads without the client's models is what the server has."""

import json

import pytest

from kubeshim.lab.api import MERGE, at
from tests.support.servers import Handler, listening

GATES = [{"conditionType": "lb.example.com/ready"}]
CONDITIONS = [{"type": "Ready", "status": "True"}, {"type": "lb.example.com/ready", "status": "True"}]

RAW = """
    def raw(api, name, *args, **kwargs):
        if hasattr(api, name + "_without_preload_content"):
            response = call(getattr(api, name + "_without_preload_content"), *args, **kwargs)
        else:
            response = call(getattr(api, name), *args, _preload_content=False, **kwargs)
        return json.loads(call(response.read).splitlines()[0].decode("utf-8"))
"""


@pytest.fixture
def pod(direct, ns):
    spec = {"containers": [{"name": "app", "image": "app:1"}], "readinessGates": GATES}
    direct.create(at(ns, "pods"), {"metadata": {"name": "x"}, "spec": spec})
    direct.request("PATCH", at(ns, "pods/x/status"), {"status": {"conditions": CONDITIONS}}, MERGE).ok()
    return at(ns, "pods/x")


@pytest.mark.parametrize("flags", [[], ["--disable", "own-server"]])
def test_raw_and_dynamic_reads_get_the_truth_and_typed_ones_the_view(script_on, cluster, direct, ns, pod, flags):
    source = """
    import kubernetes.dynamic
    api = client.CoreV1Api(connect(loaded()))
    pods = kubernetes.dynamic.DynamicClient(api.api_client).resources.get(api_version="v1", kind="Pod")
    untyped_watch = watch.Watch().stream(lambda **kwargs: api.list_namespaced_pod(NS, **kwargs))
    for typed in api.read_namespaced_pod("x", NS), next(watch.Watch().stream(api.list_namespaced_pod, NS))["object"]:
        show(typed.spec.readiness_gates[0].condition_type)
    show(raw(api, "read_namespaced_pod", "x", NS), pods.get("x", namespace=NS).to_dict())
    show(raw(api, "list_namespaced_pod", NS, watch=True, timeout_seconds=1)["object"])
    show(next(pods.watch(NS))["raw_object"], next(untyped_watch)["object"])
    show(raw(api, "patch_namespaced_pod", "x", NS, {}))
    """
    result = script_on("23.3.0").run(RAW + source, {"KUBECONFIG": str(cluster.kubeconfig)}, flags, NS=ns)
    assert result.shown == ["PodScheduled"] * 2 + [direct.get(pod)] * 6
    assert "raw-reads: applied by the import hook" in result.stderr


@pytest.mark.parametrize(
    ("read", "left"),
    [
        ('raw(api, "read_namespaced_pod", "x", NS)', []),
        ('api.api_client.sanitize_for_serialization(api.read_namespaced_pod("x", NS))', ["lb.example.com/ready"]),
    ],
    ids=["raw", "typed"],
)
def test_a_raw_write_removes_only_what_its_script_could_see(script_on, hooked, direct, ns, pod, read, left):
    source = f"""
    api = client.CoreV1Api(connect(loaded()))
    pod = {read}
    pod["status"]["conditions"] = []
    show(raw(api, "replace_namespaced_pod_status", "x", NS, pod))
    """
    [answer] = script_on("23.3.0").shown(RAW + source, hooked, NS=ns)
    assert answer == direct.get(pod)
    assert [each["type"] for each in answer["status"].get("conditions", ())] == left
    assert answer["spec"]["readinessGates"] == GATES


def test_a_raw_read_written_back_after_a_typed_call_changes_nothing(script_on, hooked, direct, ns, pod):
    before = direct.get(pod)
    source = """
    api = client.CoreV1Api(connect(loaded()))
    api.read_namespace(NS)
    for name in "replace_namespaced_pod", "replace_namespaced_pod_status":
        raw(api, name, "x", NS, raw(api, "read_namespaced_pod", "x", NS))
    """
    script_on("23.3.0").shown(RAW + source, hooked, NS=ns)
    assert direct.get(pod) == before


def test_a_field_is_filled_in_only_for_a_model_and_the_server_never_sees_the_mark(script, hooked):
    seen = []

    class Server(Handler):
        def answer(self):
            seen.extend(name.lower() for name in self.headers)
            self.whole(json.dumps({"metadata": {"name": "x"}, "spec": {"containers": None}}).encode())

    source = """
    api = client.CoreV1Api(connect(settings(host=HOST)))
    show(raw(api, "read_namespaced_pod", "x", "a")["spec"], call(api.read_namespaced_pod, "x", "a").spec.containers)
    """
    with listening(Server) as port:
        assert script.shown(RAW + source, hooked, HOST=f"http://127.0.0.1:{port}") == [{"containers": None}, []]
    assert "user-agent" in seen
    assert not [name for name in seen if "kubeshim" in name]
