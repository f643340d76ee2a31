"""The image, built from config/Dockerfile and run with Buildah. `make image-test` runs this, as root.

No registry is used. The base is made here, and is like python:3.15-slim: a minimal Debian with Python in /usr/local.
"""

import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import psutil
import pytest

from kubeshim.lab import programs
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import clean_environment, finish, output_of, tethered
from kubeshim.sidecar.pod import SERVICE_ACCOUNT
from tests.sidecar.kubelet import laid_out
from tests.sidecar.manifests import member
from tests.support.commands import OLD, script

ROOT = Path(__file__).parents[2]
IMAGE = "localhost/kubeshim:test"
PYTHON = "3.15"

pytestmark = pytest.mark.timeout(1800)


def make_base(folder):
    root = folder / "root"
    output_of("make a Debian root", ["debootstrap", "--variant=minbase", "bookworm", root])
    shutil.rmtree(root / "var/cache/apt")
    shutil.rmtree(root / "usr/local")
    shutil.copytree(programs.python(PYTHON).parents[1], root / "usr/local", symlinks=True)
    # With chroot isolation, Buildah would follow Debian's absolute link out of the image to mount a volume.
    (root / "var/run").unlink()
    (root / "var/run").symlink_to("../run")
    # pip has to trust in the build what it trusts on this machine.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/pip-ca.crt")
    (root / "etc/pip.conf").write_text("[global]\ncert = /etc/pip-ca.crt\n")


@pytest.fixture(scope="module")
def environ(tmp_path_factory):
    """Buildah keeps its images in a folder of this run's, and needs neither a daemon nor an OCI runtime."""
    folder = tmp_path_factory.mktemp("buildah")
    settings = folder / "storage.conf"
    settings.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/images"\nrunroot = "{folder}/run"\n')
    yield clean_environment(CONTAINERS_STORAGE_CONF=str(settings), BUILDAH_ISOLATION="chroot", BUILDER="buildah")
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def buildah(environ):
    return lambda *arguments: output_of(f"run buildah {arguments[0]}", ["buildah", *arguments], env=environ).strip()


@pytest.fixture(scope="module")
def container(buildah, environ):
    base = buildah("from", "scratch")
    buildah("copy", base, cached(f"image-base-{PYTHON}", make_base) / "root", "/")
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin", base)
    buildah("commit", "--rm", base, "localhost/base")
    build = ["make", "image", f"IMAGE={IMAGE}", "ARGS=--pull-never --build-arg BASE=localhost/base"]
    output_of("build the image", build, env=environ, cwd=ROOT)
    return buildah("from", "--pull-never", IMAGE)


def test_it_has_only_pinned_versions(buildah, container):
    source = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"

    def pins(text):
        return {(re.sub("[-_.]", "-", name).lower(), pin) for name, pin in re.findall(r"(\S+)==(\S+)", text)}

    installed = pins(buildah("run", container, "--", "python", "-c", source))
    assert [name for name, _ in installed - pins((ROOT / "constraints.txt").read_text())] == ["kubeshim"]
    print(f"\nkubeshim adds {buildah('run', container, '--', 'du', '-sm', '/opt/kubeshim').split()[0]} MiB to the base")


def test_as_its_own_user_the_injected_command_repairs_a_call(container, environ, cluster, client, widget, ns, tmp_path):
    pod = laid_out({"containers": [member("app")]}, tmp_path, cluster.port, form="plain")
    pod.project({"ca.crt": cluster.ca.read_text(), "namespace": ns, "token": cluster.admin_token})
    sidecar = pod.containers["kubeshim"]
    options = [f"--volume={tmp_path / 'automounted'}:{SERVICE_ACCOUNT}:ro"]
    for mount in sidecar["volumeMounts"]:
        # As an emptyDir is.
        os.chmod(tmp_path / mount["name"], 0o777)
        options.append(f"--volume={tmp_path / mount['name']}:{mount['mountPath']}")
    options += [f"--env={name}={value}" for name, value in pod.variables("kubeshim").items()]
    run = ["buildah", "run", *options, container, "--"]

    with tethered([*run, *sidecar["command"], *sidecar["args"]], env=environ, stderr=subprocess.PIPE) as running:
        hook = sidecar["lifecycle"]["postStart"]["exec"]["command"]
        output_of("wait for the sidecar", [*run, *hook], env=environ)
        [process] = [each for each in psutil.Process(running.pid).children(True) if each.name() == "kubeshim"]
        assert process.uids().real == sidecar["securityContext"]["runAsUser"]
        seconds = sum(process.cpu_times()[:2])
        print(f"\nidle: {process.memory_info().rss >> 20} MiB, after {seconds:.2f} s of CPU to start")

        source = script(f"config.load_incluster_config(); patch({ns!r}, 'a')")
        result = finish(pod.command("app", client(OLD).python, "-c", source), env=pod.environment("app"))
        assert result.returncode == 0, result.stderr
        process.terminate()
        log = running.stderr.read().decode()
        assert running.wait() == 0

    assert widget.keys == {"a"}
    assert log.splitlines()[-1].endswith("verdict=needed requests=1 repairs=patch-type")
