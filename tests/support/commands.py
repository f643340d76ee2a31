"""Running kubeshim as a user does, and the scripts and kubeconfigs to give it."""

import json
import subprocess
import sys
import textwrap

from kubeshim.lab.api import MERGE, at
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish

OLD, NEW = "23.3.0", "37.0.3"

# A JSON patch of a custom object fails on every Python client, so its success shows that kubeshim was in the path.
PRELUDE = """
import json, os, sys
from kubernetes import client, config

def patch(namespace, key, api_client=None):
    operations = [{"op": "add", "path": "/spec/" + key, "value": True}]
    api = client.CustomObjectsApi(api_client)
    api.patch_namespaced_custom_object("lab.test", "v1", namespace, "widgets", "x", operations)

def whoami(api_client=None):
    api = client.CustomObjectsApi(api_client)
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    answer = api.create_cluster_custom_object("authentication.k8s.io", "v1", "selfsubjectreviews", review)
    return answer["status"]["userInfo"]["username"]
"""

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def script(body):
    return PRELUDE + textwrap.dedent(body)


def kubeshim(*arguments, env=None, **options):
    """Run kubeshim to its end."""
    return finish([*KUBESHIM, *arguments], env=clean_environment(**(env or {})), **options)


def run(kubeconfig, *command, flags=(), **options):
    """Run a command that has to succeed."""
    result = kubeshim("run", *(["--kubeconfig", kubeconfig] if kubeconfig else []), *flags, "--", *command, **options)
    assert result.returncode == 0, result.stderr
    return result


def python(source):
    return sys.executable, "-I", "-c", textwrap.dedent(source)


def output(command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def whoami(api):
    return api.create(REVIEWS, {})["status"]["userInfo"]["username"]


def write_kubeconfig(path, clusters, users, contexts=None, current=None):
    """Each argument maps names to fields. By default a context joins the cluster and the user of the same name."""
    contexts = {name: {"cluster": name, "user": name} for name in clusters} if contexts is None else contexts
    kinds = {"cluster": clusters, "user": users, "context": contexts}
    document = {
        f"{kind}s": [{"name": name, kind: body} for name, body in named.items()] for kind, named in kinds.items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps(document | {"current-context": next(iter(contexts), "") if current is None else current})
    )
    return path


def entry_of(cluster, **changes):
    return {"server": cluster.url, "certificate-authority": str(cluster.ca)} | changes


def user_of(certificate):
    return {"client-certificate": str(certificate.cert), "client-key": str(certificate.key)}


class Widget:
    """A custom object whose spec gains a key with each patch."""

    def __init__(self, direct, namespace):
        direct.install_crd("Widget")
        body = {"apiVersion": "lab.test/v1", "kind": "Widget", "metadata": {"name": "x"}, "spec": {}}
        direct.create(at(namespace, "widgets", "lab.test/v1"), body)
        self._direct, self.namespace, self.path = direct, namespace, at(namespace, "widgets/x", "lab.test/v1")

    def patch(self, api, key):
        """Send a JSON patch labelled as the Python client labels it."""
        return api.request("PATCH", self.path, [{"op": "add", "path": f"/spec/{key}", "value": True}], MERGE)

    @property
    def keys(self):
        return set(self._direct.get(self.path)["spec"])
