"""The demo's four failures: the objects that they need, and the script that meets each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish
from kubeshim.lab.releases import client_python
from kubeshim.lab.verbless import verbless_api

GATE = "rollout.example.com/ready"

SCRIPT = """
import json
from kubernetes import client, config
config.load_kube_config()
core, custom = client.CoreV1Api(), client.CustomObjectsApi()
widget = "example.com", "v1", "default", "widgets", "web"
try:
    print({call})
except client.ApiException as error:
    print(f"ApiException {{error.status}}:", json.loads(error.body)["message"])
except ValueError as error:
    print("ValueError:", error)
"""


class Example(NamedTuple):
    title: str
    release: str
    call: str
    sign_of_repair: str

    def directly(self, cluster: ControlPlane) -> str:
        return self._run(cluster, ())

    def through_kubeshim(self, cluster: ControlPlane) -> str:
        return self._run(cluster, (*KUBESHIM, "run", "--quiet", "--"))

    def _run(self, cluster: ControlPlane, prefix: Sequence[str]) -> str:
        command = [*prefix, str(client_python(self.release)), "-c", SCRIPT.format(call=self.call)]
        result = finish(command, env=clean_environment(KUBECONFIG=str(cluster.kubeconfig)))
        return (result.stdout or result.stderr).strip()


EXAMPLES = [
    Example(
        "A JSON patch to a custom object",
        "24.2.0",
        'custom.patch_namespaced_custom_object(*widget, [{"op": "replace", "path": "/spec/size", "value": 2}])["spec"]',
        "{'size': 2}",
    ),
    Example(
        "A list that holds a pod with a custom readiness gate",
        "23.3.0",
        '[pod.metadata.name for pod in core.list_namespaced_pod("default").items]',
        "['gated', 'plain']",
    ),
    Example(
        "/status of a custom object whose CRD lacks the subresource",
        "24.2.0",
        'custom.patch_namespaced_custom_object_status(*widget, {"status": {"phase": "done"}})["status"]',
        "{'phase': 'done'}",
    ),
    Example(
        "An aggregated resource that is listed with no verbs",
        "24.2.0",
        'custom.list_namespaced_custom_object("notes.example.com", "v1", "default", "notes")',
        "verbs",
    ),
]


@contextmanager
def prepared(cluster: ControlPlane) -> Iterator[None]:
    api = cluster.api
    api.install_crd("Widget", "example.com")
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "spec": {"size": 1}, "status": {"phase": "running"}}
    api.create(at("default", "widgets", "example.com/v1"), {"metadata": {"name": "web"}, **widget})
    for name, gates in (("plain", []), ("gated", [{"conditionType": GATE}])):
        spec = {"containers": [{"name": "app", "image": "app:1"}], "readinessGates": gates}
        api.create(at("default", "pods"), {"metadata": {"name": name}, "spec": spec})
    with verbless_api(cluster, "default", "notes.example.com"):
        yield
