"""Credentials that go stale, and clients that fail to use them."""

import json
import sys

import pytest

from tests.support import tools
from tests.support.commands import entry_of, run, write_kubeconfig

GROUP = "client.authentication.k8s.io/"

# Answers with the file that its argument names, and records how it was called.
PLUGIN = f"""#!{sys.executable} -IS
import json, os, sys
with open(sys.argv[1] + ".calls", "a") as calls:
    print(json.dumps(dict(os.environ)), file=calls)
print(open(sys.argv[1]).read())
"""


class Plugin:
    def __init__(self, cluster, folder):
        self.answer_file, self._cluster = folder / "answer", cluster
        (folder / "plugin").write_text(PLUGIN)
        (folder / "plugin").chmod(0o700)

    def kubeconfig(self, version="v1beta1", **fields):
        folder = self.answer_file.parent
        plugin = {"apiVersion": GROUP + version, "command": str(folder / "plugin"), "args": [str(self.answer_file)]}
        return write_kubeconfig(folder / "config", {"a": entry_of(self._cluster)}, {"a": {"exec": plugin | fields}})

    def answer(self, token, version="v1beta1", expires="2999-01-01T00:00:00Z"):
        status = {"token": token, "expirationTimestamp": expires}
        return json.dumps({"apiVersion": GROUP + version, "kind": "ExecCredential", "status": status})

    def will_answer(self, *arguments, **options):
        self.answer_file.write_text(self.answer(*arguments, **options))

    @property
    def calls(self):
        return [json.loads(line) for line in self.answer_file.with_suffix(".calls").read_text().splitlines()]


@pytest.fixture
def plugin(cluster, tmp_path):
    return Plugin(cluster, tmp_path)


@pytest.mark.parametrize("source", ["kubeconfig", "service account"])
def test_a_token_file_is_read_again(script, hooked, cluster, tmp_path, source):
    path = write_kubeconfig(tmp_path / "config", {"a": entry_of(cluster)}, {"a": {"tokenFile": "token"}})
    text = """
        import copy

        def rotate(token):
            with open(TOKEN, "w") as file:
                file.write(token)

        rotate("stale")
        if SOURCE == "kubeconfig":
            call(config.load_kube_config, PATH)
        else:
            config.incluster_config.SERVICE_TOKEN_FILENAME, config.incluster_config.SERVICE_CERT_FILENAME = TOKEN, CA
            call(config.load_incluster_config)
        api = connect()
        for token in VIEWER, "", ADMIN + "\\n":
            rotate(token)
            show(whoami(api))
        own = copy.copy(api.configuration)
        vars(own).pop("get_api_key_with_prefix", None)
        own.api_key, own.refresh_api_key_hook = settings(VIEWER).api_key, None
        show(whoami(connect(own)))
    """
    tokens = {"TOKEN": tmp_path / "token", "ADMIN": cluster.admin_token, "VIEWER": cluster.viewer_token}
    values = tokens | {"SOURCE": source, "PATH": path, "CA": cluster.ca}
    pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port)}
    assert script.shown(text, pod, **values) == [401, 401, 401, "viewer"]
    assert script.shown(text, pod | hooked, **values) == ["viewer", "viewer", "admin", "viewer"]


def test_a_plugin_runs_again_once_its_token_has_expired_and_not_before(script, hooked, cluster, plugin):
    plugin.will_answer("stale", expires="2000-01-01T00:00:00.5Z")
    source = """
        api = connect(loaded(PATH))
        with open(FILE, "w") as file:
            file.write(FRESH)
        show(whoami(api), whoami(api), whoami(connect(api.configuration)))
    """
    values = {"PATH": plugin.kubeconfig(), "FILE": plugin.answer_file, "FRESH": plugin.answer(cluster.viewer_token)}
    assert script.shown(source, hooked, **values) == ["viewer"] * 3
    assert len(plugin.calls) == 2

    plugin.will_answer("stale", expires="2000-01-01T00:00:00Z")
    runs_it_again_itself = script.name == "37.0.3"
    assert (script.shown(source, {}, **values) == [401] * 3) != runs_it_again_itself


def test_a_plugin_may_answer_in_a_newer_version_but_not_in_an_older_or_unknown_one(script, hooked, cluster, plugin):
    source = """
        for answer in ANSWERS:
            with open(FILE, "w") as file:
                file.write(answer)
            try:
                show(whoami(connect(loaded(PATH))) == "viewer")
            except config.ConfigException:
                show(False)
    """
    answers = [plugin.answer(cluster.viewer_token, version) for version in ("v1beta1", "v1", "v1alpha1", "v2")]
    values = {"PATH": plugin.kubeconfig("v1beta1"), "FILE": plugin.answer_file, "ANSWERS": answers}
    assert script.shown(source, {}, **values) == [True, False, False, False]
    assert script.shown(source, hooked, **values) == [True, True, False, False]


def test_client_32_0_0_passes_a_plugin_its_arguments_and_the_real_cluster(script_on, cluster, plugin):
    plugin.will_answer(cluster.viewer_token)
    env = {"KUBECONFIG": str(plugin.kubeconfig(provideClusterInfo=True))}
    script, source = script_on("32.0.0"), "show(whoami(connect(loaded())))"
    result = script.run(source, env)
    assert (script.shown(source, env), result.shown) == ([403], ["viewer"])
    [call] = plugin.calls
    assert json.loads(call["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]["server"] == cluster.url
    assert "plugin-call: applied by the import hook" in result.stderr


def test_client_36_0_0_sends_its_token(script_on, cluster):
    env = {"KUBECONFIG": str(cluster.write_kubeconfig(cluster.viewer_token))}
    script, source = script_on("36.0.0"), "show(whoami(connect(loaded())))"
    assert script.run(source, env).shown == ["viewer"]
    assert script.run(source, env, ["--disable", "missing-token"]).shown == script.shown(source, env) == [403]


def test_a_configuration_with_a_token_file_can_still_be_copied_and_pickled(script_on, hooked, cluster, tmp_path):
    (tmp_path / "token").write_text(cluster.viewer_token)
    path = write_kubeconfig(tmp_path / "config", {"a": entry_of(cluster)}, {"a": {"tokenFile": "token"}})
    source = """
        import copy, pickle
        configuration = loaded(PATH)
        show(whoami(connect(copy.deepcopy(configuration))), whoami(connect(pickle.loads(pickle.dumps(configuration)))))
    """
    assert script_on("12.0.1").shown(source, hooked, PATH=path) == ["viewer", "viewer"]


def test_under_an_allowlist_a_plugin_keeps_its_name_and_the_users_variables(cluster, plugin, tmp_path):
    kuberc = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}
    (tmp_path / "kuberc").write_text(json.dumps(kuberc | {"credentialPluginPolicy": "Allowlist"}))
    plugin.will_answer(cluster.viewer_token)
    env = {"KUBECONFIG": str(plugin.kubeconfig(command="./plugin")), "KUBERC": str(tmp_path / "kuberc")}
    ask = '"$0" config view -ojsonpath={..exec.command}; "$0" auth whoami -ojsonpath=" {..username}"'
    result = run(None, "env", "-u", "KUBERC", "sh", "-c", ask, tools.kubectl(), env=env)
    assert result.stdout.split() == [str(tmp_path / "plugin"), "viewer"]
    assert plugin.calls[0]["KUBECONFIG"] == env["KUBECONFIG"]


def test_a_script_that_chooses_a_user_with_as_is_warned(script, cluster, tmp_path):
    users = {"full": {"token": cluster.admin_token}, "limited": {"token": cluster.admin_token, "as": "somebody"}}
    path = write_kubeconfig(tmp_path / "config", dict.fromkeys(users, entry_of(cluster)), users)
    source = """
        careful = connect(loaded(context="limited"))
        careful.set_default_header("Impersonate-User", "somebody")
        show(whoami(connect(loaded())), whoami(careful))
        sys.stderr.write("so far so good\\n")
        sys.stderr.flush()
        show(whoami(connect(loaded(context="limited"))))
    """
    result = script.run(source, {"KUBECONFIG": str(path)})
    before, _, rest = result.stderr.partition("so far so good")
    assert result.shown == ["admin", "somebody", "admin"]
    assert "ignores" not in before
    assert "impersonation: the client ignores `as: somebody` in the kubeconfig's user 'limited'" in rest
