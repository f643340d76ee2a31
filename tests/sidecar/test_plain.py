"""The sidecar for clusters before 1.29: an ordinary container that starts first and ends last."""

from contextlib import ExitStack, contextmanager

import psutil
import pytest

from kubeshim.lab.processes import KUBESHIM, finish, tethered
from kubeshim.lab.waiting import wait_for
from kubeshim.sidecar.completion import seconds_to_wait
from kubeshim.sidecar.inject import LeftAlone
from tests.sidecar.kubelet import laid_out
from tests.sidecar.manifests import OWN_TOKEN, inject_into, member, served
from tests.support.commands import OLD, script


@contextmanager
def shared_process_namespace():
    """Yield the start of a command that runs in it, from outside, as a container runtime does."""
    with tethered(["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "sleep", "600"]) as outer:
        children = psutil.Process(outer.pid).children
        [pause] = wait_for(lambda: [child for child in children() if child.name() == "sleep"])
        yield ["nsenter", f"--target={pause.pid}", "--user", "--pid", "--mount", "--preserve-credentials"]


def test_a_job_finishes_when_all_of_its_containers_have_run(cluster, client, widget, ns, tmp_path):
    spec = {"restartPolicy": "Never", "containers": [member("quick"), member("late")]}
    pod = laid_out(spec, tmp_path, cluster.port, form="plain")
    pod.project({"ca.crt": cluster.ca.read_text(), "namespace": ns, "token": cluster.admin_token})
    _, *hook = pod.containers["kubeshim"]["lifecycle"]["postStart"]["exec"]["command"]

    with ExitStack() as stack:
        enter = stack.enter_context(shared_process_namespace())
        command = [*enter, *pod.command("kubeshim", *KUBESHIM)]
        sidecar = stack.enter_context(tethered(command, env=pod.environment("kubeshim")))
        assert finish([*KUBESHIM, *hook]).returncode == 0

        def run(name):
            source = script(f"config.load_incluster_config(); patch({ns!r}, {name!r})")
            result = finish([*enter, *pod.command(name, client(OLD).python, "-c", source)], env=pod.environment(name))
            assert result.returncode == 0, result.stderr

        run("quick")
        # The second container's image is still being pulled.
        finish(["sleep", "2"])
        run("late")
        assert sidecar.wait(60) == 0
    assert widget.keys == {"quick", "late"}


def test_the_sidecar_outwaits_the_kubelet_s_delay_before_a_restart():
    for restarts, delay in enumerate([10, 20, 40, 80, 160, 300, 300]):
        assert delay < seconds_to_wait(restarts, restart_on_failure=True) <= delay + 60


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"hostPID": True}, "rules out"),
        ({"shareProcessNamespace": False}, "rules out"),
        ({"containers": [member("app"), member("denied", volumeMounts=[OWN_TOKEN])]}, "token"),
    ],
)
def test_a_job_that_must_not_share_its_processes_is_left_alone(fields, cause):
    with pytest.raises(LeftAlone, match=cause):
        inject_into({"restartPolicy": "OnFailure", "containers": [member("app")], **fields}, form="plain")


def test_init_containers_keep_their_own_way_to_the_cluster():
    spec = {"initContainers": [member("first")], "containers": [member("app")]}
    [warning] = inject_into(spec, form="plain")
    assert "init containers will bypass" in warning
    assert served(spec) == ["app"]
