import json
import os

import pytest

from kubeshim.clients.programs import client_of
from kubeshim.config.settings import Scoped, Settings


def name_of(*words):
    client = client_of([str(word) for word in words])
    return client and client.profile.name


@pytest.mark.parametrize(
    ("modules", "profile"),
    [
        ("dep\tk8s.io/api\tv0.20.2\th1:x=\ndep\tk8s.io/apimachinery\tv0.21.0\th1:y=\n", "client-go-1.20"),
        ("dep\tk8s.io/api\tv0.24.0\n=>\tk8s.io/api\tv0.19.2\th1:x=\n", "client-go-1.19"),
        ("dep\tk8s.io/api\tv0.24.0\n=>\t./staging/src/k8s.io/api\t(devel)\t\n", None),
        ("dep\tk8s.io/api\tv0.0.0-20190620084959-7cf5895f2711\th1:x=\n", None),
        ("dep\tk8s.io/api\tv0.99.0\th1:x=\n", None),
        ("dep\tk8s.io/apiserver\tv0.20.2\th1:x=\n", None),
    ],
)
def test_a_go_program_names_its_modules(tmp_path, modules, profile):
    for name in "manager", "kubectl":
        (tmp_path / name).write_text(f"\x7fELF...path\texample.com/x\n{modules}...")
    assert (name_of(tmp_path / "manager"), name_of(tmp_path / "kubectl")) == (profile, None)


def install(folder, version):
    manifest = folder / "node_modules/@kubernetes/client-node/package.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"version": version}))


def test_a_node_script_has_the_nearest_installed_release(tmp_path, monkeypatch):
    install(tmp_path, "0.12.3")
    for folder, version in ("new", "1.4.0"), ("unknown", "0.0.1"):
        install(tmp_path / folder, version)
    for script in "job.js", "new/job.mjs", "unknown/job.js", "new/tool", "job.py":
        (tmp_path / script).write_text("#!/usr/bin/env node\n" if script == "new/tool" else "text")
    (tmp_path / "link").symlink_to("new/tool")
    monkeypatch.chdir(tmp_path)
    assert name_of("node", "job.js") == name_of("npm", "start") == name_of("./job.js") == "client-node-0.12.3"
    assert name_of("node", "--no-warnings", "new/job.mjs", "job.js") == name_of("./link") == "client-node-1.4.0"
    assert name_of("node", "unknown/job.js") is name_of("./job.py") is None


def test_anything_else_has_no_client(tmp_path):
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "pipe")
    for command in tmp_path / "empty", tmp_path / "pipe", tmp_path / "absent", "x" * 5000, "sh":
        assert name_of(command) is None


def test_the_profile_is_for_the_programs_own_requests_and_gives_way_to_the_users(tmp_path):
    (tmp_path / "manager").write_text("\ndep\tk8s.io/api\tv0.20.2\th1:x=\n")
    found = client_of([str(tmp_path / "manager")])
    own, other = (f"{name}/v0.0.0 (linux/amd64) kubernetes/$Format" for name in ("manager", "helper"))
    chosen = Settings().client("kubelet/v1.25.0 (linux/amd64) kubernetes/x").profile
    plain, *overridden = Settings(), Settings(profile=chosen), Settings(profiles=[Scoped(chosen)])
    for settings in plain, *overridden:
        settings.assume(found)
    assert (plain.client(own).profile, plain.client(other).profile) == (found.profile, None)
    assert [settings.client(own).profile for settings in overridden] == [chosen, chosen]
