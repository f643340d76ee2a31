"""`inject` as a post-renderer of the real Helm."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from kubeshim.lab.processes import clean_environment, output_of
from kubeshim.lab.programs import conda_bin
from kubeshim.sidecar.workloads import pods
from tests.sidecar.manifests import CONFIG, served


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.19.0", "4.2.0"])
def test_a_chart_s_workloads_get_the_sidecar(version, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environ = clean_environment(HOME=str(tmp_path), HELM_DATA_HOME=str(tmp_path / "data"), PATH=path)

    def helm(*arguments):
        return output_of("run Helm", [conda_bin("kubernetes-helm", version) / "helm", *arguments], env=environ)

    helm("create", tmp_path / "web")
    flags = ["--post-renderer", "kubeshim"]
    if version.startswith("3"):
        flags.append("--post-renderer-args=inject")
    else:
        helm("plugin", "install", CONFIG / "helm")

    text = helm("template", tmp_path / "web", *flags, "--post-renderer-args=--image=mine:1")

    [deployment] = [document for document in yaml.safe_load_all(text) if document["kind"] == "Deployment"]
    [(_, pod)] = pods(deployment)
    assert (served(pod["spec"]), pod["spec"]["initContainers"][0]["image"]) == (["web"], "mine:1")
    assert "# Source: web/templates/deployment.yaml" in text
