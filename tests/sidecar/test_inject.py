import copy
import json
from pathlib import Path

import pytest
import yaml

from kubeshim import __version__
from kubeshim.api import yaml_files
from kubeshim.errors import UserError
from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for
from kubeshim.sidecar.inject import inject
from kubeshim.sidecar.pod import HOST, PORT, SERVICE_ACCOUNT
from kubeshim.sidecar.workloads import pod_specs
from tests.support.commands import kubeshim

CONFIG = Path(__file__).parents[2] / "config"
SAFE = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
OWN_TOKEN = {"name": "own", "mountPath": f"{SERVICE_ACCOUNT}/"}


def member(name, **fields):
    return {"name": name, "image": "app:1", "securityContext": dict(SAFE), **fields}


def served(spec):
    members = spec.get("initContainers", []) + spec["containers"]
    return [each["name"] for each in members if {"name": HOST, "value": "127.0.0.1"} in each.get("env", ())]


def workloads():
    spec, labels = {"initContainers": [member("first")], "containers": [member("app")]}, {"app": "x"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    job = {"template": {"spec": spec | {"restartPolicy": "Never"}}}
    selecting = {"spec": {"selector": {"matchLabels": labels}, "template": template}}
    bodies = {
        ("v1", "Pod"): {"spec": spec},
        ("v1", "PodTemplate"): {"template": template},
        ("v1", "ReplicationController"): {"spec": {"template": template}},
        **{("apps/v1", kind): selecting for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
        ("batch/v1", "Job"): {"spec": job},
        ("batch/v1", "CronJob"): {"spec": {"schedule": "0 0 * * *", "jobTemplate": {"spec": job}}},
    }
    return [{"apiVersion": v, "kind": kind, "metadata": {"name": "x"}, **body} for (v, kind), body in bodies.items()]


def injected(text, tmp_path, *flags):
    (tmp_path / "manifest").write_text(text)
    with (tmp_path / "manifest").open() as manifest:
        result = kubeshim("inject", *flags, "-", stdin=manifest)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_every_workload_gains_a_sidecar_that_the_restricted_level_admits(direct, ns, cluster, kubectl, tmp_path):
    levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    direct.patch(f"/api/v1/namespaces/{ns}", {"metadata": {"labels": levels}})
    unsafe = {"metadata": {"generateName": "unsafe-"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    wait_for(lambda: direct.request("POST", at(ns, "pods?dryRun=All"), unsafe).code == 403)
    *loose, listed = workloads()
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "data": {"a": "on", "b": "1e3"}}
    # PyYAML writes the shared pod spec once, with an anchor.
    text = yaml.safe_dump_all([*loose, None, {"apiVersion": "v1", "kind": "List", "items": [listed]}])

    once = injected(f"{text}---\n{yaml_files.dump(other)}", tmp_path, "--image", "mine:1")

    assert injected(once, tmp_path) == once
    created = kubectl(cluster, "create", "-n", ns, "--warnings-as-errors", "-f", "-", "-o", "json", input=once)
    *stored, config_map = yaml_files.load(created.stdout, "created")
    assert config_map["data"] == other["data"]
    specs = [spec for document in stored for _, spec in pod_specs(document)]
    assert len(specs) == len(workloads())
    for spec in specs:
        sidecar, _ = spec["initContainers"]
        assert (sidecar["image"], sidecar["restartPolicy"], served(spec)) == ("mine:1", "Always", ["first", "app"])
        assert sidecar["securityContext"]["readOnlyRootFilesystem"]
        assert sidecar.keys() >= {"startupProbe", "readinessProbe", "livenessProbe"}
        assert sidecar["resources"]["requests"].keys() == {"cpu", "memory"}


def test_json_stays_json_and_a_custom_job_is_not_a_workload(tmp_path):
    custom = {"apiVersion": "lab.test/v1", "kind": "Job", "spec": {"template": workloads()[0]}}
    pods = {"apiVersion": "v1", "kind": "PodList", "items": [{"spec": workloads()[0]["spec"]}]}
    result = json.loads(injected(json.dumps({"apiVersion": "v1", "kind": "List", "items": [custom, pods]}), tmp_path))
    assert result["items"][0] == custom
    assert result["items"][1]["items"][0]["spec"]["initContainers"][0]["image"] == f"kubeshim:{__version__}"


def test_the_example_is_what_inject_prints():
    result = kubeshim("inject", CONFIG / "example.yaml")
    assert result.stdout == (CONFIG / "example-injected.yaml").read_text()


def test_no_container_gains_a_token():
    volumes = [{"name": "own", "emptyDir": {}}]
    spec = {"containers": [member("denied", volumeMounts=[OWN_TOKEN]), member("app")], "volumes": volumes}
    [warning] = inject(spec, None)
    assert served(spec) == ["app"]
    assert "container denied will bypass" in warning

    spec = {"containers": [member("app")], "automountServiceAccountToken": False}
    before = copy.deepcopy(spec)
    [warning] = inject(spec, None)
    assert spec == before
    assert "no container has a service account token" in warning


def test_a_token_and_a_host_of_the_pod_s_own_move_to_the_sidecar():
    own = {"volumeMounts": [OWN_TOKEN], "env": [{"name": HOST, "value": "api.test"}]}
    spec = {
        "automountServiceAccountToken": False,
        "containers": [member("tokenless"), member("app", **own)],
        "volumes": [{"name": "own", "projected": {}}],
    }
    inject(spec, None)
    [sidecar], app = spec["initContainers"], spec["containers"][1]
    assert served(spec) == ["app"]
    assert OWN_TOKEN in sidecar["volumeMounts"]
    assert own["env"][0] in sidecar["env"]
    assert (len(app["volumeMounts"]), len(app["env"])) == (1, 2)


def test_ports_in_use_are_avoided_and_a_later_container_is_served_too():
    spec = {"containers": [member("app", ports=[{"containerPort": 9641}], args=["--metrics=:9643"])]}
    inject(spec, None)
    spec["containers"].append(member("later"))
    inject(spec, None)
    [sidecar] = spec["initContainers"]
    assert {"--listen=127.0.0.1:9642", "--admin-listen=0.0.0.0:9644"} <= set(sidecar["args"])
    assert all({"name": PORT, "value": "9642"} in each["env"] for each in spec["containers"])


def test_on_the_host_s_network_nothing_listens_beyond_loopback():
    spec = {"hostNetwork": True, "containers": [member("app")]}
    assert inject(spec, None)
    assert "0.0.0.0" not in json.dumps(spec)
    assert spec["initContainers"][0]["startupProbe"]["httpGet"]["host"] == "127.0.0.1"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"containers": [member("kubeshim")]}, "not the sidecar"),
        ({"containers": [member("app")], "volumes": [{"name": "kubeshim-state"}]}, "volume named kubeshim-state"),
        ({"containers": {"name": "app"}}, "containers must be a list"),
        ({"containers": [member("app", env={"A": "b"})]}, "env must be a list"),
    ],
)
def test_what_cannot_be_injected_is_explained(spec, cause):
    with pytest.raises(UserError, match=cause):
        inject(spec, None)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["---\n# Source: pod.yaml\n", "--- ", "---\n  "])
def test_a_document_that_does_not_change_keeps_its_text(tmp_path, start, newline):
    untouched = "# Größe 😀\nkind: ConfigMap\ndata: {a: &one '1', b: *one}  # why\n"
    pod = '{kind: Pod, spec: {containers: [{name: a}]}, note: "two\\nlines\\n"}    # gone\n'
    once = injected(f"{untouched}{start}{pod}--- null\n---\n{untouched}".replace("\n", newline), tmp_path)
    assert once.startswith(untouched + "---\n" + "# Source: pod.yaml\n" * ("#" in start) + "kind: Pod\n")
    assert once.endswith(untouched)
    _, changed, _ = yaml.safe_load_all(once)
    assert (served(changed["spec"]), changed["note"]) == (["a"], "two\nlines\n")
