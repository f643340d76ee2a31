"""Bodies that are built to be costly, sent to a real `kubeshim serve` whose memory and processor time are watched."""

import resource
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from kubeshim.api.documents import MAX_REQUEST_BYTES
from kubeshim.api.http import APPLY_PATCH, MERGE_PATCH
from kubeshim.api.limits import MAX_VALUES
from kubeshim.lab.api import at
from kubeshim.launch.memory import TRIM_SECONDS
from tests.support.costly import (
    COSTLY,
    DEPLOYMENTS,
    OLD_DEPLOYMENTS,
    WIDGETS,
    costly_request,
    nested,
    user_agent_for,
    workload,
)

MOST_MEGABYTES = 250
# The promise is one second. A processor that is shared with other work takes longer.
MOST_SECONDS = 2.5


@contextmanager
def capped(served):
    process = psutil.Process(served.pid)
    start = sum(process.cpu_times()[:2])
    # If a limit fails, these end the process before it harms the machine.
    process.rlimit(psutil.RLIMIT_DATA, (2 << 30, resource.RLIM_INFINITY))
    process.rlimit(psutil.RLIMIT_CPU, (int(start + 10), resource.RLIM_INFINITY))
    # This resets the peak.
    Path(f"/proc/{served.pid}/clear_refs").write_text("5")
    yield
    assert sum(process.cpu_times()[:2]) - start < MOST_SECONDS
    assert megabytes(served, "VmHWM") < MOST_MEGABYTES


def megabytes(served, measure):
    return int(Path(f"/proc/{served.pid}/status").read_text().partition(f"{measure}:")[2].split()[0]) >> 10


@pytest.fixture(scope="module")
def stocked(direct):
    """A namespace with a Deployment and a large custom object, each called x."""
    ns = direct.create("/api/v1/namespaces", {"metadata": {"generateName": "limits-"}})["metadata"]["name"]
    direct.install_crd("Widget")
    named = {"metadata": {"name": "x"}}
    direct.create(DEPLOYMENTS.format(ns=ns), workload(hostUsers=False) | named)
    spec = [{"a": number} for number in range(10_000)]
    direct.create(WIDGETS.format(ns=ns), {"apiVersion": "lab.test/v1", "kind": "Widget", "spec": spec} | named)
    return ns


@pytest.fixture(scope="module", params=["plain", pytest.param("capturing", marks=pytest.mark.slow)])
def served(request, serve_for_module, tmp_path_factory):
    if request.param == "plain":
        return serve_for_module()
    return serve_for_module("--capture", tmp_path_factory.mktemp("capture") / "traffic.jsonl")


@pytest.mark.parametrize("name", COSTLY)
def test_no_body_costs_much(served, stocked, name):
    method, url, data, media_type = costly_request(name, stocked)
    assert len(data) <= MAX_REQUEST_BYTES
    with capped(served):
        answer = served.request(method, url, data, media_type, {"User-Agent": user_agent_for(name)})
    assert b"kubeshim: a bug" not in answer.body


@pytest.mark.parametrize("form", ["YAML bodies", "long paths", "long keys"])
def test_what_callers_send_is_not_kept(served, stocked, form):
    caller, sizes = served.as_client("11.0.0"), []
    for number in range(24):
        if form == "YAML bodies":
            text = "".join(f"k{number}-{key}: v\n" for key in range(4000)).encode()
            answer = caller.request("PATCH", at(stocked, "pods/x?dryRun=Unknown"), text, APPLY_PATCH)
        elif form == "long paths":
            answer = caller.request("GET", at(stocked, f"pods/x/{number}{'a' * 900_000}"))
        else:
            body = workload(**{f"node{'_' * (2_000_000 + number)}selector": {}})
            answer = caller.request("POST", at(stocked, "deployments?dryRun=Unknown", "apps/v1"), body)
        assert answer.code in (404, 422)
        if number in (3, 23):
            # Memory that is only free goes back to the system within this time.
            time.sleep(TRIM_SECONDS + 0.5)
            sizes.append(megabytes(served, "VmRSS"))
    assert sizes[1] - sizes[0] < 15


def test_a_body_past_the_limits_is_stored_if_it_needs_no_repair(shim, direct, ns):
    direct.install_crd("Widget")
    caller, path = shim.as_client("23.3.0"), at(ns, "widgets", "lab.test/v1")
    widget = {"apiVersion": "lab.test/v1", "kind": "Widget", "metadata": {"name": "x"}}
    caller.create(path, widget | {"spec": {"a_b": [0] * MAX_VALUES}})
    caller.patch(f"{path}/x", {"spec": {"a_b": [1] * MAX_VALUES}}, MERGE_PATCH)
    caller.patch(f"{path}/x?fieldManager=m", widget | {"deep": nested(1, 300)}, APPLY_PATCH)
    stored = direct.get(f"{path}/x")
    assert (stored["spec"], stored["deep"]) == ({"a_b": [1] * MAX_VALUES}, nested(1, 300))


def test_a_body_past_the_limits_is_refused_if_it_needs_a_repair(shim, direct, ns):
    body = workload(containers=[{"name": "a", "image": "a", "args": [""] * MAX_VALUES}])
    answer = shim.request("POST", OLD_DEPLOYMENTS.format(ns=ns), body)
    assert (answer.code, "100,000 values" in answer.json["message"]) == (413, True)
    assert direct.get(DEPLOYMENTS.format(ns=ns))["items"] == []


def test_the_largest_body_is_the_servers_own(shim, direct, ns):
    largest = b'{"metadata": {"name": "x"}}'.ljust(MAX_REQUEST_BYTES)
    for api in direct, shim:
        assert api.request("POST", at(ns, "configmaps?dryRun=All"), largest).code == 201
        assert api.request("POST", at(ns, "configmaps?dryRun=All"), largest + b" ").code == 413
