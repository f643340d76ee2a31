import signal
import subprocess

import psutil
import pytest

from kubeshim.lab.processes import KUBESHIM, clean_environment, finish, tethered
from kubeshim.lab.waiting import wait_for

pytestmark = pytest.mark.programs

FAILURES = (["ApiException"], ["ValueError:"])


def processes_using(folder):
    """Whatever the demo started inherits its TMPDIR."""
    found = psutil.process_iter(["environ", "name"])
    return [process.info["name"] for process in found if (process.info["environ"] or {}).get("TMPDIR") == str(folder)]


def test_the_demo_shows_each_failure_beside_its_repair(tmp_path):
    result = finish([*KUBESHIM, "demo"], env=clean_environment(TMPDIR=str(tmp_path), COLUMNS="100"))

    assert result.returncode == 0, result.stdout + result.stderr
    rows = [line.split(" | ") for line in result.stdout.splitlines() if " | " in line]
    outcomes = [(left.split(":")[0].strip(), right) for left, right in rows if left.split()[:1] in FAILURES]
    assert outcomes[:3] == [
        ("ApiException 400", "{'size': 2}"),
        ("ValueError", "['gated', 'plain']"),
        ("ApiException 404", "{'phase': 'done'}"),
    ]
    assert outcomes[3][0] == "ApiException 404"
    assert any("verbs" in right for _, right in rows)
    wait_for(lambda: not processes_using(tmp_path), "the demo's processes to end", seconds=20)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_an_interrupted_demo_leaves_no_process(tmp_path, number, status):
    with tethered([*KUBESHIM, "demo"], env=clean_environment(TMPDIR=str(tmp_path)), stderr=subprocess.PIPE) as demo:
        wait_for(lambda: {"etcd", "kube-apiserver"} <= {*processes_using(tmp_path)}, "the cluster", seconds=240)
        demo.send_signal(number)

        assert b"Traceback" not in demo.communicate()[1]
        assert demo.returncode == status
        assert wait_for(lambda: not {"etcd", "kube-apiserver"} & {*processes_using(tmp_path)}, seconds=20)
    assert number == signal.SIGKILL or not list(tmp_path.iterdir())
