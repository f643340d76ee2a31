"""An unedited in-cluster script, in a pod that is laid out from the injected manifest."""

import json
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from kubeshim.lab.api import Api, at
from kubeshim.lab.processes import KUBESHIM, finish, tethered
from kubeshim.lab.waiting import wait_for
from tests.sidecar.kubelet import laid_out
from tests.support.commands import OLD, script

# Answers each line of input, as a controller answers events.
SCRIPT = script("""
    config.load_incluster_config()
    namespace = open("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read()
    first = client.ApiClient()
    for key in sys.stdin:
        patch(namespace, key.strip(), first)
        config.load_incluster_config()
        print(whoami(), flush=True)
""")


def token_of(direct, ns, name):
    direct.create(at(ns, "serviceaccounts"), {"metadata": {"name": name}})
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": ns}]
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": subjects,
    }
    direct.create(at(ns, "rolebindings", "rbac.authorization.k8s.io/v1"), binding)
    token = direct.create(at(ns, f"serviceaccounts/{name}/token"), {"spec": {}})["status"]["token"]
    wait_for(lambda: direct.as_user(token).request("GET", at(ns, "pods")).code == 200)
    return token


def injected_pod(cluster, folder, **options):
    """Return the pod and a function that runs its sidecar."""
    pod = laid_out({"containers": [{"name": "app", "image": "app:1"}]}, folder, cluster.port, **options)
    probe = pod.containers["kubeshim"]["startupProbe"]["httpGet"]

    @contextmanager
    def sidecar():
        command = pod.command("kubeshim", *KUBESHIM)
        with (
            (folder / "log").open("w") as log,
            tethered(command, env=pod.environment("kubeshim"), stderr=log) as process,
        ):

            def started():
                assert process.poll() is None
                with suppress(OSError):
                    return (
                        Api(f"http://127.0.0.1:{probe['port']}", cluster.ca).request("GET", probe["path"]).code == 200
                    )

            wait_for(started)
            yield
            process.terminate()
            assert process.wait() == 0

    return pod, sidecar


def last_line(folder):
    return (folder / "log").read_text().splitlines()[-1]


def test_a_script_is_repaired_through_a_token_rotation_and_a_sidecar_restart(cluster, client, widget, ns, tmp_path):
    pod, sidecar = injected_pod(cluster, tmp_path)
    files = {"ca.crt": cluster.ca.read_text(), "namespace": ns, "token": token_of(cluster.api, ns, "before")}
    pod.project(files)
    command, pipes = (
        pod.command("app", client(OLD).python, "-c", SCRIPT),
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )

    with ExitStack() as running, ExitStack() as first_sidecar:
        first_sidecar.enter_context(sidecar())
        app = running.enter_context(tethered(command, env=pod.environment("app"), text=True, **pipes))

        def user_after(key):
            print(key, file=app.stdin, flush=True)
            return app.stdout.readline().strip().removeprefix(f"system:serviceaccount:{ns}:")

        assert user_after("a") == "before"
        pod.project(files | {"token": token_of(cluster.api, ns, "after")})
        wait_for(lambda: user_after("b") == "after")
        first_sidecar.close()
        with sidecar():
            assert user_after("c") == "after"

    assert widget.keys == {"a", "b", "c"}
    assert last_line(tmp_path).endswith(" verdict=needed requests=2 repairs=patch-type")
    shared = tmp_path / "kubeshim-serviceaccount"
    assert {file.name for file in shared.iterdir()} == files.keys()
    assert files["ca.crt"] in (shared / "ca.crt").read_text()


def test_a_pod_whose_service_account_forbids_the_token_still_starts(cluster, tmp_path):
    _, sidecar = injected_pod(cluster, tmp_path)
    with sidecar():
        assert not list((tmp_path / "kubeshim-serviceaccount").iterdir())
    assert last_line(tmp_path).endswith(" verdict=unused requests=0 repairs=none")


def test_the_sidecar_reads_its_config_file_from_the_pod(cluster, client, widget, ns, tmp_path):
    config = "version: 1\nrepairs: [{disable: [patch-type]}]\n"
    pod, sidecar = injected_pod(cluster, tmp_path, config=config, flags={"--log-format": "json"})
    pod.project({"ca.crt": cluster.ca.read_text(), "namespace": ns, "token": cluster.admin_token})
    source = script(f"config.load_incluster_config(); patch({ns!r}, 'a')")
    with sidecar():
        result = finish(pod.command("app", client(OLD).python, "-c", source), env=pod.environment("app"))
    assert "(400)" in result.stderr
    expected = {"event": "verdict", "verdict": "not-needed", "requests": 1, "repairs": {}}
    assert json.loads(last_line(tmp_path)).items() >= expected.items()
