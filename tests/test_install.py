"""kubeshim as a user gets it: installed outside the checkout, with no extras."""

import shutil
import subprocess
import sys

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.processes import clean_environment, finish
from kubeshim.lab.releases import uv

SCRIPT = """
import sys
from kubernetes import client, config
config.load_kube_config()
print(client.CoreV1Api().read_namespaced_pod("gated", sys.argv[1]).metadata.name)
"""


def wheel(checkout, folder):
    uv("build kubeshim", "build", "--python", sys.executable, "--out-dir", folder, checkout)
    return next(folder.glob("*.whl"))


def git_url(checkout, folder):
    """A repository of the files as they are now, committed or not."""
    shutil.copytree(checkout / "kubeshim", folder / "kubeshim")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(checkout / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Snapshot"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_kubeshim_repairs_a_call(source, pytestconfig, tmp_path, cluster, direct, client, ns):
    checkout, venv = pytestconfig.rootpath, tmp_path / "venv"
    requirement = source(checkout, tmp_path / "source")
    uv("make an environment", "venv", "--python", sys.executable, venv)
    uv("install kubeshim", "pip", "install", "--python", venv, "-c", checkout / "constraints.txt", requirement)
    spec = {"containers": [{"name": "app", "image": "app"}], "readinessGates": [{"conditionType": "example.com/ready"}]}
    direct.create(at(ns, "pods"), {"metadata": {"name": "gated"}, "spec": spec})
    script = [client("23.3.0").python, "-c", SCRIPT, ns]
    elsewhere = {"cwd": tmp_path, "env": clean_environment(KUBECONFIG=str(cluster.kubeconfig), PYTHONPATH="")}

    assert "ValueError" in finish(script, **elsewhere).stderr
    repaired = finish([venv / "bin/kubeshim", "run", "--", *script], **elsewhere)
    assert (repaired.returncode, repaired.stdout) == (0, "gated\n"), repaired.stderr
    assert "unknown-enums" in repaired.stderr

    without_extra = finish([venv / "bin/kubeshim", "demo"], **elsewhere)
    assert (without_extra.returncode, "[demo]" in without_extra.stderr) == (2, True)
