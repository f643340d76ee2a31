"""Every call of the matrix has the same outcome with the hook as without it."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from kubeshim.clients.shipped import shipped_profile
from kubeshim.lab.processes import clean_environment, tethered
from kubeshim.lab.releases import client_python
from tests.matrix import cells
from tests.matrix.excuses import unexplained

pytestmark = [pytest.mark.slow, pytest.mark.programs]


@pytest.fixture(scope="module")
def bench():
    with cells.bench("1.34") as stocked:
        yield stocked


@pytest.mark.parametrize("release", ["kubernetes-11.0.0", "kubernetes-23.3.0", "kubernetes_asyncio-32.3.2"])
def test_a_client_that_names_the_real_server_fares_as_one_that_is_given_kubeshim(bench, release):
    with cells.worker(release) as client:
        plain = cells.measure(client, bench)

    package, _, version = release.rpartition("-")
    command = [client_python(version, package), "-sP", Path(cells.__file__).with_name("worker.py"), package]
    environment = clean_environment(PYTHONPATH=bench.shimmed.exports["PYTHONPATH"])
    with tethered(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        hooked = cells.measure(cells.Worker(process, shipped_profile(release)), replace(bench, shimmed=bench.direct))

    assert len(hooked) == len(plain) > 300
    assert unexplained(plain) == []
    assert [cell.title for cell in hooked if cell.shimmed] == [cell.title for cell in plain if cell.shimmed]
    assert any(cell.direct and not cell.shimmed for cell in plain)
