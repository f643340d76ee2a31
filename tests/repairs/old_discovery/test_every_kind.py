"""A sample of every translated kind, through the real tools. Each test has a cluster of its own to leave them in."""

import json

import pytest

from kubeshim.api.yaml_files import load
from kubeshim.lab.control_plane import ControlPlane
from tests.repairs.removed_versions.samples import ROWS, collection, samples_of
from tests.support.charts import Helm
from tests.support.manifests import as_text

pytestmark = pytest.mark.slow


@pytest.fixture
def own_cluster():
    with ControlPlane() as cluster:
        yield cluster


def manifests():
    """Return each manifest by the path at which its object is stored."""
    found = {}
    for number, row in enumerate(row for row in ROWS if not row.kind.endswith("Review")):
        sample = samples_of(row)[0]
        metadata = {"name": sample.name, **sample.fields.get("metadata", {})}
        text = json.dumps({"apiVersion": row.api_version, "kind": row.kind, **sample.fields, "metadata": metadata})
        document = json.loads(text.replace("{name}", f"x-{number}").replace("{ns}", "default"))
        found[f"{collection(row, 'default', row.successor)}/{document['metadata']['name']}"] = document
    return found


def stored(cluster):
    objects = {path: cluster.api.get(path) for path in manifests()}
    return {path: (each["metadata"]["uid"], each.get("spec")) for path, each in objects.items()}


@pytest.mark.parametrize("version", ["1.21", "1.34"])
def test_kubectl_validates_and_applies_them(own_cluster, serve, kubectl, version):
    shim, text = serve(kubeconfig=own_cluster.kubeconfig), as_text(*manifests().values())
    kubectl(shim, "apply", "-f-", input=text, version=version)
    created = stored(own_cluster)
    kubectl(shim, "apply", "-f-", input=text, version=version)
    assert stored(own_cluster) == created


@pytest.mark.parametrize("version", ["3.19", "4.0"])
def test_helm_installs_them_and_stores_a_manifest_that_means_the_same(own_cluster, serve, tmp_path, version):
    shim, helm = serve(kubeconfig=own_cluster.kubeconfig), Helm(version, "default", tmp_path)
    helm(shim, "install", helm.chart(*manifests().values()))
    installed = stored(own_cluster)

    translated = load(helm(own_cluster, "get manifest").stdout, "manifest")
    assert len(translated) == len(installed)
    for via in (shim, own_cluster):
        helm(via, "upgrade", helm.chart(*translated))
        assert stored(own_cluster) == installed
