"""The laws of the way back, with real clients on the real server."""

import copy
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.lab.api import JSON, MERGE, STRATEGIC, at
from tests.view.objects import GATE, conditions, make_deployment, pod_specs

names = (f"o{number}" for number in itertools.count())
releases = st.sampled_from(["11.0.0", "23.3.0", "24.2.0"])
whole_writes = st.sampled_from([("PUT", JSON), ("PATCH", MERGE), ("PATCH", STRATEGIC)])


@pytest.fixture(scope="module")
def space(direct):
    return direct.create("/api/v1/namespaces", {"metadata": {"generateName": "laws-"}})["metadata"]["name"]


def read_deployment(k8s, name, ns):
    return k8s.client.AppsV1Api().read_namespaced_deployment(name, ns)


def without_ports(spec):
    """The server itself mangles a strategic patch that names one port twice."""
    for container in spec["containers"] + spec["initContainers"]:
        container.pop("ports", None)
        container["env"] = container.get("env", [])[:2]
    return spec


@settings(max_examples=25)
@given(pod_specs, releases, whole_writes, st.booleans())
def test_writing_back_an_unedited_view_changes_nothing(direct, shim, client, space, spec, release, write, pinned):
    name = next(names)
    path = at(space, f"deployments/{name}", "apps/v1")
    spec = without_ports(copy.deepcopy(spec)) if write[1] == STRATEGIC else spec
    before = make_deployment(direct, space, name, **spec)
    view = client(release).run(shim, read_deployment, name, space)
    if not pinned:
        del view["metadata"]["resourceVersion"]

    shim.as_client(release).request(write[0], path, view, write[1]).ok()

    assert direct.get(path) == before


@settings(max_examples=15)
@given(st.lists(st.sampled_from([GATE, "Ready", "DisruptionTarget", "Initialized", "x/y"]), unique=True), whole_writes)
def test_writing_back_an_unedited_status_changes_nothing(direct, shim, client, space, types, write):
    name = next(names)
    path = at(space, f"pods/{name}/status")
    spec = {"containers": [{"name": "a", "image": "a"}], "readinessGates": [{"conditionType": GATE}]}
    direct.create(at(space, "pods"), {"metadata": {"name": name}, "spec": spec})
    before = direct.patch(path, {"status": {"conditions": conditions(*types), "hostIPs": None, "reason": "r"}})
    view = client("23.3.0").run(shim, lambda k8s: k8s.client.CoreV1Api().read_namespaced_pod(name, space))

    shim.as_client("23.3.0").request(write[0], path, view, write[1]).ok()

    assert direct.get(path) == before


def named(entries, name):
    return [entry for entry in entries if entry["name"] == name]


def set_image(spec, name):
    for container in named(spec["containers"] + spec["initContainers"], name):
        container["image"] = "edited:2"


def add_variable(spec, name):
    for container in named(spec["containers"] + spec["initContainers"], name):
        container.setdefault("env", []).insert(0, {"name": "NEW", "value": "1"})


def set_user(spec, name):
    for container in named(spec["containers"] + spec["initContainers"], name):
        container.setdefault("securityContext", {})["runAsUser"] = 99


def remove_container(spec, name):
    spec["containers"] = [each for each in spec["containers"] if each["name"] != name or name == "one"]


def add_container(spec, name):
    if not named(spec["containers"], f"{name}-new"):
        spec["containers"].insert(0, {"name": f"{name}-new", "image": "new:1"})


def reverse_lists(spec, _):
    for key in ("containers", "volumes", "topologySpreadConstraints"):
        spec.get(key, []).reverse()


def remove_volume(spec, _):
    spec["volumes"] = spec.get("volumes", [])[1:]


def edit_keyless_entry(spec, _):
    for terms in spec.get("affinity", {}).get("podAffinity", {}).values():
        terms[0]["topologyKey"] = "region"


def add_gate(spec, _):
    spec.setdefault("readinessGates", []).insert(0, {"conditionType": "ContainersReady"})


EDITS = [set_image, add_variable, set_user, remove_container, add_container, reverse_lists, remove_volume]
edits = st.tuples(
    st.sampled_from([*EDITS, edit_keyless_entry, add_gate]), st.sampled_from(["one", "two", "three", "proxy"])
)


@settings(max_examples=40)
@given(pod_specs, releases, st.lists(edits, min_size=1, max_size=4), st.sampled_from([("PUT", JSON), ("PATCH", MERGE)]))
def test_only_the_edit_reaches_the_stored_object(direct, shim, client, space, spec, release, steps, write):
    name = next(names)
    path = at(space, f"deployments/{name}", "apps/v1")
    live = make_deployment(direct, space, name, **spec)
    view = client(release).run(shim, read_deployment, name, space)
    for edit, container in steps:
        edit(view["spec"]["template"]["spec"], container)
        edit(live["spec"]["template"]["spec"], container)
    if release == "11.0.0" and "topologySpreadConstraints" in spec:
        # This client has no such field, so its script cannot have edited that.
        live["spec"]["template"]["spec"]["topologySpreadConstraints"] = spec["topologySpreadConstraints"]
    expected = direct.replace(f"{path}?dryRun=All", live)

    shim.as_client(release).request(write[0], path, view, write[1]).ok()

    assert direct.get(path)["spec"] == expected["spec"]
