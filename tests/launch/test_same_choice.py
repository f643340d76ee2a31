"""Whatever a client makes of the user's kubeconfig files directly, it makes of the generated ones."""

import json
import os
from contextlib import ExitStack

import pytest
import yaml

from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.lab.processes import clean_environment, finish
from kubeshim.launch.generated import GeneratedKubeconfig
from tests.support import tools
from tests.support.commands import NEW, entry_of, run, script, user_of, write_kubeconfig
from tests.support.servers import Handler, listening

ASK = """
import sys
from kubernetes import client, config
for paths in sys.argv[1:]:
    try:
        print(client.CoreV1Api(config.new_client_from_config(paths)).read_namespaced_pod_log("p", "default"))
    except Exception as error:
        print(type(error).__name__)
"""


def naming_itself(name):
    class Named(Handler):
        def answer(self):
            self.whole(json.dumps(f"{name} as {self.headers.get('Authorization')}").encode())

    return listening(Named)


@pytest.fixture(scope="module")
def ways(serve_for_module, tmp_path_factory):
    """Lists of files, each as the user has it and as kubeshim generates it."""
    folder = tmp_path_factory.mktemp("files")
    with ExitStack() as stack:
        prod, staging = (
            {"server": f"http://127.0.0.1:{stack.enter_context(naming_itself(name))}"} for name in ("prod", "staging")
        )
        write_kubeconfig(folder / "prod", {"prod": prod}, {"prod": {"token": "p"}})
        write_kubeconfig(folder / "staging", {"staging": staging}, {"staging": {"token": "s"}})
        write_kubeconfig(folder / "same-names", {"prod": staging}, {"prod": {"token": "s"}})
        write_kubeconfig(folder / "no-scheme", {"a": {"server": staging["server"].removeprefix("http://")}}, {})
        write_kubeconfig(folder / "stale", {"stale": prod}, {}, current="gone")
        repeated = json.loads(write_kubeconfig(folder / "repeated", {"a": prod}, {"a": {"token": "1"}}).read_text())
        repeated["clusters"].append({"name": "a", "cluster": staging})
        repeated["users"].append({"name": "a", "user": {"token": "2"}})
        (folder / "repeated").write_text(json.dumps(repeated))
        names = ["prod", "stale", "staging", "same-names", "no-scheme", "repeated", "absent"]
        served = serve_for_module(kubeconfig=os.pathsep.join(str(folder / name) for name in names))
        generated = dict(zip(names, served.exports["KUBECONFIG"].split(os.pathsep), strict=True))
        lists = ["prod staging", "stale staging", "prod same-names", "same-names prod", "no-scheme", "repeated"]
        lists = [each.split() for each in (*lists, "absent prod")]
        yield (
            [os.pathsep.join(str(folder / name) for name in each) for each in lists],
            [os.pathsep.join(generated[name] for name in each) for each in lists],
        )


@pytest.mark.parametrize(("release", "first"), [("11.0.0", "prod as Bearer p"), (NEW, "staging as Bearer s")])
def test_a_python_client(ways, client, release, first):
    directly, through = (finish([client(release).python, "-c", ASK, *way], env=clean_environment()) for way in ways)
    assert through.stdout == directly.stdout
    assert directly.stdout.splitlines()[0] == first


def test_kubectl(ways):
    def answers(way):
        command = [tools.kubectl(), "get", "--raw=/who"]
        return [finish(command, env=clean_environment(KUBECONFIG=paths)).stdout for paths in way]

    directly, through = map(answers, ways)
    assert through == directly
    assert (directly[0], directly[4]) == ('"prod as None"', '"staging as None"')


def test_run_lists_the_files_in_order_and_a_chosen_context_holds_for_every_client(cluster, client, tmp_path):
    users = {"admin": cluster.admin_token, "viewer": cluster.viewer_token}
    files = [
        str(write_kubeconfig(tmp_path / name, {name: entry_of(cluster)}, {name: {"token": token}}))
        for name, token in users.items()
    ]
    command = client(NEW).python, "-c", script("config.load_kube_config(); print(whoami())")
    assert run(os.pathsep.join(files), *command).stdout == "viewer\n"
    assert run(os.pathsep.join(files), *command, flags=["--context", "admin"]).stdout == "admin\n"


def test_a_broken_current_context_does_not_stop_a_script_that_chooses_another(cluster, client, tmp_path):
    path = write_kubeconfig(
        tmp_path / "config", {"a": entry_of(cluster)}, {"a": {"token": cluster.viewer_token}}, current="b"
    )
    result = run(path, client(NEW).python, "-c", script("config.load_kube_config(context='a'); print(whoami())"))
    assert result.stdout == "viewer\n"
    assert "has no context 'b'" in result.stderr


def test_a_client_that_splits_its_plugins_arguments_again_keeps_its_user(cluster, client, tmp_path):
    version = "client.authentication.k8s.io/v1beta1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.viewer_token}}
    (tmp_path / "answer").write_text(json.dumps(answer))
    plugin = {"apiVersion": version, "command": "cat", "args": [str(tmp_path / "answer")], "installHint": "it's gone"}
    path = write_kubeconfig(tmp_path / "config", {"a": entry_of(cluster)}, {"a": {"exec": plugin}})
    source = """if True:
        import asyncio
        from kubernetes_asyncio import client, config
        asyncio.run(config.load_kube_config())
        print(client.Configuration.get_default_copy().api_key["authorization"])
    """
    result = run(path, client("12.1.2", package="kubernetes_asyncio").python, "-c", source)
    assert result.stdout == f"Bearer {cluster.viewer_token}\n"


@pytest.mark.programs
def test_a_change_of_the_users_file_neither_moves_a_script_nor_undoes_its_own_choice(tmp_path):
    clusters = {name: {"server": f"https://{name}.test"} for name in ("a", "b", "c")}
    source = write_kubeconfig(tmp_path / "source", clusters, {"a": {"token": "old"}, "b": {"token": "old"}})
    later = tmp_path / "later"
    config = Kubeconfig.load(f"{source}{os.pathsep}{later}", {})
    generated = GeneratedKubeconfig(config.files, tmp_path, b"")
    generated.write(config, {})
    for edit in ["use-context", "b"], ["set-credentials", "b", "--token=mine"]:
        assert finish([tools.kubectl(), "--kubeconfig", tmp_path / "kubeconfig", "config", *edit]).returncode == 0

    write_kubeconfig(source, clusters, {"a": {"token": "new"}, "b": {"token": "old"}}, current="c")
    write_kubeconfig(later, {"d": clusters["a"]}, {})
    generated.write(config.read_again(), {})

    first, second = (yaml.safe_load(file.path.read_text()) for file in generated.files)
    assert (first["current-context"], second.get("current-context")) == ("b", None)
    assert [user["user"]["token"] for user in first["users"]] == ["new", "mine"]
    assert [context["name"] for context in second["contexts"]] == ["d"]


@pytest.mark.parametrize("credentials", ["token", "certificate"])
def test_a_client_that_ignores_as_is_reported_and_one_that_obeys_it_is_not(cluster, client, tmp_path, credentials):
    own = {"token": {"token": cluster.admin_token}, "certificate": user_of(cluster.admin_certificate)}[credentials]
    users = {"limited": own | {"as": "somebody"}, "full": own}
    path = write_kubeconfig(tmp_path / "config", dict.fromkeys(users, entry_of(cluster)), users)
    python = client(NEW).python, "-c", script("config.load_kube_config(); print(whoami())")
    kubectl = tools.kubectl(), "auth", "whoami", "-ojsonpath={.status.userInfo.username}"

    ignored, obeyed = run(path, *python, flags=["--no-hook"]), run(path, *kubectl)

    assert (ignored.stdout, obeyed.stdout) == ("admin\n", "somebody")
    assert "caution: the client ignores `as: somebody` in the kubeconfig's user 'limited'" in ignored.stderr
    assert "ignores" not in obeyed.stderr + run(path, *python, flags=["--context", "full"]).stderr
