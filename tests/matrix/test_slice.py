"""Eight releases of the matrix. `make matrix` runs them all."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from kubeshim.lab.api import JSON
from tests.matrix.cells import CHANGED, SERVERS, bench, measure, worker
from tests.matrix.excuses import unexplained
from tests.matrix.page import MARK, write_page

# From an empty cache the first test also fetches eight clients and builds a Go program, which takes minutes.
pytestmark = [pytest.mark.programs, pytest.mark.timeout(900)]

SLICE = {
    "1.23": ("kubernetes-8.0.0", "kubernetes-37.0.3"),
    "1.34": (
        "kubernetes-11.0.0",
        "kubernetes-23.3.0",
        "kubernetes_asyncio-32.3.2",
        "client-go-1.20",
        "client-node-0.12.3",
        "client-java-20.0.1",
    ),
}


@pytest.fixture(scope="module")
def results():
    def run(server):
        with bench(server) as stocked:
            for release in SLICE[server]:
                with worker(release) as client:
                    yield release, measure(client, stocked)

    with ThreadPoolExecutor() as pool:
        return {release: cells for pairs in pool.map(list, map(run, SLICE)) for release, cells in pairs}


@pytest.mark.parametrize("release", [release for releases in SLICE.values() for release in releases])
def test_every_call_works_through_kubeshim_or_has_a_reason(results, release):
    assert len(results[release]) > 300
    assert [f"{cell.title}: {cell.shimmed}" for cell in unexplained(results[release])] == []


@pytest.mark.parametrize(
    ("release", "title", "fault"),
    [
        ("kubernetes-8.0.0", "extensions/v1beta1 Deployment list", "404"),
        ("kubernetes-11.0.0", "v1 Pod watch", "ValueError"),
        ("kubernetes-11.0.0", "v1 Endpoints replace full", "subsets[0].ports[0].appProtocol"),
        ("kubernetes-23.3.0", "v1 Node get full", "must be one of"),
        ("client-go-1.20", "batch/v1beta1 CronJob list", "could not find the requested resource"),
        ("client-go-1.20", "apps/v1 Deployment replace full", "must specify a handler type"),
        ("client-node-0.12.3", "apps/v1 Deployment replace full", "422"),
        ("client-java-20.0.1", "v1 Pod watch", "IllegalArgumentException"),
    ],
)
def test_the_matrix_sees_what_goes_wrong_directly(results, release, title, fault):
    (cell,) = (cell for cell in results[release] if cell.title == title)
    assert cell.shimmed == ""
    assert fault in cell.direct


@pytest.mark.slow
@pytest.mark.programs
def test_client_go_in_json():
    with bench("1.34") as stocked, worker("client-go-1.20", JSON) as client:
        cells = measure(client, stocked)
    assert len(cells) > 300
    assert [f"{cell.title}: {cell.shimmed}" for cell in unexplained(cells)] == []


@pytest.mark.slow
@pytest.mark.programs
@pytest.mark.parametrize("release", ["client-java-9.0.3", "client-java-15.0.0", "fabric8-4.13.3", "fabric8-6.7.2"])
def test_more_java_clients(release):
    with bench("1.34") as stocked, worker(release) as client:
        cells = measure(client, stocked)
    assert len(cells) > 200
    assert [f"{cell.title}: {cell.shimmed}" for cell in unexplained(cells)] == []


def test_a_reason_covers_only_its_own_fault(results):
    excused = [cell for cell in results["kubernetes-23.3.0"] if cell.shimmed]
    worse = [replace(cell, shimmed=f"{CHANGED}metadata.managedFields, spec") for cell in excused]
    assert unexplained(worse) == worse != []


def test_the_page_is_written_below_its_introduction(results, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"Introduction\n{MARK}stale")
    write_page({release: dict.fromkeys(SERVERS, cells) for release, cells in results.items()}, page)
    text = page.read_text()
    assert text.startswith("Introduction\n")
    assert "stale" not in text
    assert f"| kubernetes 11.0.0 | {len(results['kubernetes-11.0.0'])} |" in text
    assert "get ResourceQuota `new-scope` | v1 | 1.23, 1.34 | kubernetes 23.3.0 |" in text
