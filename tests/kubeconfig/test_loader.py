import json
import os

import pytest

from kubeshim.errors import UserError
from kubeshim.kubeconfig.document import KINDS
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.kubeconfig.proxies import proxy_for
from kubeshim.lab.processes import clean_environment
from tests.support.commands import output, write_kubeconfig
from tests.support.tools import kubectl

SERVER = {"server": "https://one.test"}


@pytest.mark.programs
def test_files_merge_as_kubectl_merges_them(tmp_path):
    first = write_kubeconfig(tmp_path / "first", {"a": SERVER}, {"a": {"token": "1"}}, current="")
    clusters = {"a": {"server": "https://loses.test", "tls-server-name": "loses"}, "b": {"server": "https://two.test"}}
    second = write_kubeconfig(tmp_path / "second", clusters, {"a": {"token": "2"}, "b": {"token": "3"}}, current="b")
    third = write_kubeconfig(tmp_path / "third", {"c": SERVER}, {})
    (tmp_path / "empty").touch()
    environ = {
        "KUBECONFIG": os.pathsep.join(map(str, ["", tmp_path / "absent", tmp_path / "empty", first, second, third]))
    }

    config = Kubeconfig.load(None, environ)

    expected = json.loads(output([kubectl(), "config", "view", "--raw", "-ojson"], env=clean_environment(**environ)))
    assert config.current_context == expected["current-context"] == "b"
    assert [entry.name for entry in config.clusters()] == ["b", "a", "a", "c"]
    for kind in KINDS:
        ours = {name: entry.fields for name, entry in config.entries[kind].items()}
        assert ours == {item["name"]: item[kind] for item in expected[f"{kind}s"]}


@pytest.mark.parametrize(
    ("cluster", "user", "cause"),
    [
        ({}, {}, "server must be a URL"),
        ({"server": "https://one.test:port"}, {}, "server must be a URL"),
        ({"server": "ftp://one.test"}, {}, "server must be a URL"),
        (SERVER | {"certificate-authority": "gone.crt"}, {}, "cannot read its certificate-authority .*gone.crt"),
        (SERVER | {"certificate-authority-data": "abcde"}, {}, "not base64"),
        (SERVER | {"certificate-authority-data": "abcd"}, {}, "not in PEM form"),
        (SERVER, {"client-certificate": "gone.crt"}, "user 'bad': cannot read its client-certificate"),
    ],
)
def test_a_broken_context_matters_only_when_it_is_current(tmp_path, cluster, user, cause):
    path = str(write_kubeconfig(tmp_path / "config", {"good": SERVER, "bad": cluster}, {"bad": user}))
    assert Kubeconfig.load(path, {}).current_cluster().name == "good"
    with pytest.raises(UserError, match=cause):
        Kubeconfig.load(path, {}, "bad")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no cluster"),
        ("just words", "is not a kubeconfig"),
        ("kind: Pod", "is not a kubeconfig"),
        ("clusters: {a: b}", "clusters must be a list"),
        ("users: [3]", r"users\[0\] must be a mapping"),
        (r'users: [{user: {tokenFile: "C:\0\token"}}]', r"users\[0\]: 'tokenFile' has a NUL"),
        (r'users: [{user: {exec: {command: a, env: [{name: b, value: "\0"}]}}}]', "'exec' has a NUL"),
        (r'clusters: [{cluster: {certificate-authority: "\0"}}]', "'certificate-authority' has a NUL"),
        ("a: 1\n---\nb: 2", "one YAML document"),
        ("clusters: [{name: a}]\ncurrent-context: b", "has no context 'b'"),
        ("clusters: [{name: a}]\ncontexts: [{name: b, context: {cluster: c}}]\ncurrent-context: b", "no cluster 'c'"),
    ],
)
def test_a_broken_file_is_explained(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(UserError, match=cause):
        Kubeconfig.load(str(tmp_path / "config"), {})


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("", "api.corp.test", False),
        ("", "127.0.0.1", True),
        ("", "localhost", True),
        ("*", "api.corp.test", True),
        ("x, CORP.test", "api.corp.test", True),
        (".corp.test", "api.corp.test", True),
        ("*.corp.test", "api.corp.test", True),
        (".corp.test", "corp.test", False),
        ("corp.test", "notcorp.test", False),
        ("corp.test:6443", "corp.test", True),
        ("corp.test:443", "corp.test", False),
        ("10.0.0.0/8", "10.96.0.1", True),
        ("10.0.0.0/16", "10.96.0.1", False),
        ("10.96.0.1:6443", "10.96.0.1", True),
        ("fd00::/8", "fd00::1", True),
        ("[fd00::1]:6443", "fd00::1", True),
    ],
)
def test_no_proxy(no_proxy, host, direct):
    found = proxy_for("https", host, 6443, {"https_proxy": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert found == ("" if direct else "http://proxy.test:3128")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]", "127.1.2.3"])
def test_the_variables_never_apply_to_a_cluster_on_loopback(tmp_path, host):
    server = {"server": f"https://{host}:6443"}
    clusters = {"near": server, "named": server | {"proxy-url": "http://127.0.0.1:1"}, "far": SERVER}
    config = Kubeconfig.load(str(write_kubeconfig(tmp_path / "config", clusters, {})), {"HTTPS_PROXY": "127.0.0.1:2"})
    proxies = [cluster.proxy_url for cluster in config.clusters().values()]
    assert proxies == ["", "http://127.0.0.1:1", "http://127.0.0.1:2"]
