import copy
import json
from urllib.request import proxy_bypass_environment

import pytest
import yaml

from kubeshim import __version__
from kubeshim.api import yaml_files
from kubeshim.clients.files import as_text
from kubeshim.clients.load import load_profile
from kubeshim.errors import UserError
from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for
from kubeshim.sidecar.inject import LeftAlone
from kubeshim.sidecar.pod import HOST, PORT
from kubeshim.sidecar.workloads import pods
from tests.sidecar.manifests import (
    CONFIG,
    OWN_TOKEN,
    PROXIED,
    environment_of,
    inject_into,
    injected,
    member,
    served,
    workloads,
)
from tests.support.commands import kubeshim

pytestmark = pytest.mark.programs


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
    specs = [pod["spec"] for document in stored for _, pod in pods(document)]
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
    [warning] = inject_into(spec)
    assert served(spec) == ["app"]
    assert "container denied will bypass" in warning

    spec = {"containers": [member("app")], "automountServiceAccountToken": False}
    before = copy.deepcopy(spec)
    with pytest.raises(LeftAlone, match="no container has a service account token"):
        inject_into(spec)
    assert spec == before


def test_a_token_and_a_host_of_the_pod_s_own_move_to_the_sidecar():
    own = {"volumeMounts": [OWN_TOKEN], "env": [{"name": HOST, "value": "api.test"}]}
    spec = {
        "automountServiceAccountToken": False,
        "containers": [member("tokenless"), member("app", **copy.deepcopy(own))],
        "volumes": [{"name": "own", "projected": {}}],
    }
    inject_into(spec)
    [sidecar], app = spec["initContainers"], spec["containers"][1]
    assert served(spec) == ["app"]
    assert OWN_TOKEN in sidecar["volumeMounts"]
    assert own["env"][0] in sidecar["env"]
    assert (len(app["volumeMounts"]), [each["name"] for each in app["env"]].count(HOST)) == (1, 1)


def test_ports_in_use_are_avoided_and_a_later_container_is_served_too():
    spec = {"containers": [member("app", ports=[{"containerPort": 9641}], args=["--metrics=:9643"])]}
    inject_into(spec)
    spec["containers"].append(member("later"))
    inject_into(spec)
    [sidecar] = spec["initContainers"]
    assert {"--listen=127.0.0.1:9642", "--admin-listen=0.0.0.0:9644"} <= set(sidecar["args"])
    assert all({"name": PORT, "value": "9642"} in each["env"] for each in spec["containers"])


def test_on_the_host_s_network_nothing_listens_beyond_loopback():
    spec = {"hostNetwork": True, "containers": [member("app")]}
    assert inject_into(spec)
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
        inject_into(spec)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["---\n# Source: pod.yaml\n", "--- ", "---\n  "])
def test_what_does_not_change_keeps_its_text(tmp_path, start, newline):
    untouched = "# Größe 😀\nkind: ConfigMap\ndata: {a: &one '1', b: *one}  # why\n"
    pod = '{kind: Pod, spec: {containers: [{name: a}]}, note: "two\\nlines\\n"}    # stays\n'
    once = injected(f"{untouched}{start}{pod}--- null\n---\n{untouched}".replace("\n", newline), tmp_path)
    assert once.startswith(untouched + start.replace("--- ", "---\n") + "{kind: Pod, ")
    assert once.endswith("}    # stays\n---\nnull\n---\n" + untouched)
    _, changed, _, _ = yaml.safe_load_all(once)
    assert (served(changed["spec"]), changed["note"]) == (["a"], "two\nlines\n")


def test_every_variable_that_names_the_apiserver_leads_to_the_sidecar():
    spec = {"containers": [member("app", env=[{"name": "URL", "value": "https://$(KUBERNETES_PORT_443_TCP_ADDR)"}])]}
    inject_into(spec)
    found = environment_of(spec["containers"][0])
    assert found.pop("URL") == "https://127.0.0.1"
    assert {name.removeprefix("KUBERNETES_"): value for name, value in found.items()} == {
        **dict.fromkeys(("SERVICE_HOST", "PORT_443_TCP_ADDR"), "127.0.0.1"),
        **dict.fromkeys(("SERVICE_PORT", "SERVICE_PORT_HTTPS", "PORT_443_TCP_PORT"), "9641"),
        **dict.fromkeys(("PORT", "PORT_443_TCP"), "tcp://127.0.0.1:9641"),
    }


@pytest.mark.parametrize(("fields", "exempt_before"), PROXIED)
def test_the_sidecar_is_kept_out_of_a_container_s_proxy(fields, exempt_before):
    spec = {"containers": [member("app", **copy.deepcopy(fields))]}
    inject_into(spec)
    variables = environment_of(spec["containers"][0])
    assert len(spec["containers"][0]["env"]) == len({each["name"] for each in spec["containers"][0]["env"]})
    for name in variables.keys() & {"NO_PROXY", "no_proxy"}:
        exempt = [host for host in ("127.0.0.1", "own.test") if proxy_bypass_environment(host, {"no": variables[name]})]
        assert exempt == ["127.0.0.1", *exempt_before]
    assert variables.keys() & {"NO_PROXY", "no_proxy"}


def requiring(operator, value):
    term = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": operator, "values": [value]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


@pytest.mark.parametrize(
    "fields",
    [
        {"os": {"name": "windows"}},
        {"nodeSelector": {"kubernetes.io/os": "windows"}},
        {"nodeSelector": {"beta.kubernetes.io/os": "windows"}},
        {"affinity": requiring("In", "windows")},
        {"affinity": requiring("NotIn", "linux")},
    ],
)
def test_a_pod_for_windows_is_left_alone(fields):
    with pytest.raises(LeftAlone, match="Linux only"):
        inject_into({"containers": [member("app")], **fields})
    assert inject_into({"containers": [member("app")], "affinity": requiring("NotIn", "windows")}) == []


def test_options_reach_the_sidecar_and_stay_when_it_is_injected_again(tmp_path):
    flags = ["--disable", "self-link,binding", "--enable", "old-discovery", "--profile", "11.0.0", "--any-user"]
    once = injected(json.dumps(workloads()[0]), tmp_path, *flags, "--cpu-request", "0.5", "--memory-limit", "1Gi")
    assert injected(once, tmp_path) == once
    sidecar = json.loads(once)["spec"]["initContainers"][0]
    assert sidecar["args"][-3:] == ["--enable=old-discovery", "--disable=binding,self-link", "--profile=11.0.0"]
    assert sidecar["resources"] == {side: {"cpu": "0.5", "memory": "1Gi"} for side in ("requests", "limits")}
    assert "runAsUser" not in sidecar["securityContext"]

    sidecar = json.loads(injected(once, tmp_path, "--enable", "binding"))["spec"]["initContainers"][0]
    assert sidecar["args"][-3:] == ["--state-dir=/var/lib/kubeshim", "--profile=11.0.0", "--enable=binding"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--disable", "self-lnik"], "did you mean 'self-link'"),
        (["--memory-limit", "1GB"], "expected a quantity"),
        (["--memory-limit", "256m"], "expected a quantity such as 256Mi"),
        (["--cpu-request", "256Mi"], "expected a quantity such as 200m"),
        (["--cpu-request", "1", "--cpu-limit", "500m"], "is more than --cpu-limit"),
        (["--config", "own-profile.yaml"], "cannot be copied into a pod"),
    ],
)
def test_options_that_would_stop_a_sidecar_are_refused(tmp_path, flags, cause):
    (tmp_path / "own.json").write_text(as_text(load_profile("11.0.0")))
    (tmp_path / "own-profile.yaml").write_text("version: 1\nprofiles: [{client: x, profile: own.json}]")
    result = kubeshim("inject", *flags, CONFIG / "example.yaml", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
