"""`inject --remove` gives back the original, and a manifest that kubeshim 0.1.0 injected stays usable."""

import copy
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api import yaml_edits, yaml_files
from kubeshim.errors import UserError
from kubeshim.sidecar.inject import LeftAlone, inject, remove
from kubeshim.sidecar.options import SidecarOptions
from kubeshim.sidecar.pod import HOST
from kubeshim.sidecar.workloads import pods
from tests.sidecar.manifests import CONFIG, OWN_TOKEN, PROXIED, environment_of, inject_into, injected, member, served

FORMER = Path(__file__).with_name("injected-by-0.1.0.yaml")

COMMENTED = """\
---
# Source: jobs/templates/nightly.yaml
apiVersion: batch/v1
kind: Job
metadata: {name: nightly}  # the name is in the runbook
spec:
    template:
        spec:
            restartPolicy: 'Never'
            volumes: []  # none yet
            initContainers:
            containers:
                # The main work.
                -   name: report
                    image: "report:1"
                    env: &common
                        # Set by the network team.
                        - name: HTTPS_PROXY
                          value: http://proxy.test:3128
                        - {name: NO_PROXY, value: .svc}  # and nothing else
                    args:
                        - |
                          echo one  # not a comment

                -   name: upload
                    image: upload:1
                    env: *common
                    volumeMounts:
# The end.
"""


@pytest.mark.parametrize("flags", [[], ["--sidecar", "plain", "--config", CONFIG / "kubeshim.yaml"]])
@pytest.mark.programs
def test_comments_stay_and_removal_gives_back_every_byte(tmp_path, flags):
    once = injected(COMMENTED, tmp_path, *flags)
    assert served(yaml.safe_load(once)["spec"]["template"]["spec"]) == ["report", "upload"]
    for line in COMMENTED.splitlines():
        assert "".join(line.partition("#")[1:]) in once
    assert injected(once, tmp_path, *flags) == once
    assert injected(once, tmp_path, "--remove") == COMMENTED


@pytest.mark.programs
def test_a_manifest_of_0_1_0_is_brought_up_to_date_and_has_its_sidecar_removed(tmp_path):
    *_, former = yaml.safe_load_all(FORMER.read_text())
    *_, original = yaml.safe_load_all((CONFIG / "example.yaml").read_text())
    del original["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["resources"]

    again = injected(FORMER.read_text(), tmp_path, "--image", "kubeshim:new")

    [(_, pod)] = pods(yaml_files.load(again, "")[-1])
    [sidecar], [script] = pod["spec"]["initContainers"], pod["spec"]["containers"]
    assert (sidecar["image"], sidecar["resources"]) == ("kubeshim:new", {})
    assert environment_of(script)["KUBERNETES_SERVICE_PORT_HTTPS"] == "9641"
    assert former != original
    for text in FORMER.read_text(), again:
        assert yaml_files.load(injected(text, tmp_path, "--remove"), "")[-1] == original


def test_a_change_to_no_proxy_after_the_injection_survives_the_removal():
    spec = {"containers": [member("app", env=[{"name": "HTTP_PROXY", "value": "http://proxy.test"}])]}
    inject_into(spec)
    spec["containers"][0]["env"][-1]["value"] += ",later.test"
    remove({"spec": spec})
    assert environment_of(spec["containers"][0]).keys() == {"HTTP_PROXY", "no_proxy"}


def test_a_sidecar_does_not_change_its_form_in_place():
    spec = {"containers": [member("app")]}
    inject_into(spec, form="plain")
    with pytest.raises(UserError, match="--remove"):
        inject_into(spec, form="native")


EMPTY = st.sampled_from([None, []])
DATA = {"name": "data", "mountPath": "/data"}
OWN_HOST = {"name": HOST, "value": "api.test"}
FIELDS = st.sampled_from([fields for fields, _ in PROXIED]) | st.fixed_dictionaries(
    {},
    optional={
        "env": EMPTY | st.sampled_from([[OWN_HOST], [{"name": "A", "value": "on"}, OWN_HOST]]),
        "volumeMounts": EMPTY | st.sampled_from([[DATA], [OWN_TOKEN, DATA], [DATA, OWN_TOKEN]]),
    },
)


def members(prefix):
    lists = st.lists(FIELDS, min_size=1, max_size=2)
    return lists.map(lambda found: [{"name": f"{prefix}{n}", **fields} for n, fields in enumerate(found)])


SPECS = st.fixed_dictionaries(
    {"containers": members("app")},
    optional={
        "initContainers": EMPTY | members("first"),
        "volumes": EMPTY | st.just([{"name": "own", "projected": {}}]),
        "restartPolicy": st.sampled_from(["Always", "OnFailure"]),
        "shareProcessNamespace": st.booleans(),
    },
)
METADATA = st.sampled_from([None, {}, {"annotations": {}}, {"annotations": {"a": "b"}}])


@settings(max_examples=80)
@given(
    st.fixed_dictionaries({"spec": SPECS}, optional={"metadata": METADATA}),
    st.builds(SidecarOptions, form=st.sampled_from(["native", "plain"]), config=st.sampled_from(["", "version: 1\n"])),
    st.sampled_from([False, None, True]),
    st.booleans(),
)
def test_removal_undoes_injection_and_a_second_injection_changes_nothing(drawn, options, brackets, sort_keys):
    text = yaml.safe_dump(drawn, default_flow_style=brackets, sort_keys=sort_keys) + "# the end\n"
    [original] = yaml_files.load(text, "")
    once = copy.deepcopy(original)
    with suppress(LeftAlone):
        inject(once, options)
    twice, removed = copy.deepcopy(once), copy.deepcopy(once)
    with suppress(LeftAlone):
        inject(twice, options)
    remove(removed)
    assert (twice, removed) == (once, original)

    edited = yaml_edits.rewrite(text, [original], [once])
    assert yaml_files.load(edited, "") == [once]
    assert yaml_edits.rewrite(edited, [once], [removed]).endswith("# the end\n")
