"""Scripts on Python 3.15, where an import may wait until its name is first used."""

import pytest

from kubeshim.lab import programs
from kubeshim.lab.cache import cached
from kubeshim.lab.releases import uv
from tests.support.commands import run

RELEASES = {"kubernetes": "37.0.3", "kubernetes_asyncio": "37.3.0"}
# A script that becomes another user, or outlives its run, can no longer read the hook's files.
START = """
import os, shutil, sys
lazy import {package} as k8s

assert "{package}" not in sys.modules
k8s.client.Configuration
shutil.rmtree(os.environ["PYTHONPATH"].split(os.pathsep)[0])
REMOVED = "batch", "v1beta1", "none", "cronjobs"
"""
CALLS = {
    "kubernetes": """
k8s.config.load_kube_config(sys.argv[1])
with k8s.client.ApiClient() as api:
    print(k8s.client.CustomObjectsApi(api).list_namespaced_custom_object(*REMOVED)["apiVersion"])
""",
    "kubernetes_asyncio": """
import asyncio

async def main():
    await k8s.config.load_kube_config(sys.argv[1])
    async with k8s.client.ApiClient() as api:
        print((await k8s.client.CustomObjectsApi(api).list_namespaced_custom_object(*REMOVED))["apiVersion"])

asyncio.run(main())
""",
}


def python_with(package):
    def install(folder):
        purpose = f"install {package} for Python 3.15"
        uv(purpose, "venv", "--python", programs.python("3.15"), folder)
        uv(purpose, "pip", "install", "--compile-bytecode", "--python", folder, f"{package}=={RELEASES[package]}")

    return cached(f"clients/{package}-{RELEASES[package]}-python-3.15", install) / "bin" / "python"


@pytest.mark.parametrize("mode", ["normal", "all"])
@pytest.mark.parametrize("package", RELEASES)
def test_the_whole_hook_loads_at_the_clients_first_use_and_raises_no_warning(cluster, package, mode):
    python = python_with(package), "-W", "error", "-X", f"lazy_imports={mode}"
    source = START.format(package=package) + CALLS[package]
    result = run(None, *python, "-c", source, cluster.kubeconfig, env={"HOME": "/nonexistent"})
    assert result.stdout == "batch/v1beta1\n"
    assert "stepped aside" not in result.stderr
    assert "Warning" not in result.stderr
