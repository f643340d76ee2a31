"""Without a token controller. `test_with_controllers` has the whole way to a working token."""

import pytest

from kubeshim.config.settings import Settings
from kubeshim.lab.api import at
from kubeshim.lab.releases import client_python
from kubeshim.repairs import token_secret
from tests.support.commands import kubeshim

TYPE = "kubernetes.io/service-account-token"
MINTING = Settings({"token-secret": True})


@pytest.fixture
def account(direct, ns):
    direct.create(at(ns, "serviceaccounts"), {"metadata": {"name": "robot"}, "secrets": [{"name": "own"}]})
    return at(ns, "serviceaccounts/robot")


def secrets_in(direct, ns):
    return [secret["metadata"]["name"] for secret in direct.get(at(ns, "secrets"))["items"]]


def plant(direct, ns, owner):
    metadata = {"name": "robot-token-kshim", "annotations": {"kubernetes.io/service-account.name": owner}}
    direct.create(at(ns, "secrets"), {"metadata": metadata, "type": TYPE, "stringData": {"token": "t"}})


def test_by_default_a_waiting_script_is_told_and_nothing_is_created(cluster, direct, account, ns):
    script = f"""
from kubernetes import client, config
config.load_kube_config()
listed = client.CoreV1Api().read_namespaced_service_account("robot", "{ns}").secrets
print([each for each in listed if "token" in each.name][0])
"""
    done = kubeshim("run", "--kubeconfig", cluster.kubeconfig, "--", client_python("11.0.0"), "-c", script)
    assert done.returncode == 1
    for said in ("since 1.24 a ServiceAccount gets no token Secret", "kubectl create token", "--enable token-secret"):
        assert said in done.stderr
    assert secrets_in(direct, ns) == []


def test_a_current_tool_is_told_once_it_polls(trace, direct, account):
    traces = [trace("GET", account) for _ in range(3)]
    assert [traced.outcomes for traced in traces] == [[], [], [("token-wait", "reported")]]
    assert "kubectl create token" in traces[2].answer.headers["Warning"]
    assert traces[2].answer.body == direct.request("GET", account).body


def test_so_is_kubectl_wait(shim, kubectl, account, ns):
    waited = kubectl(
        shim, "wait", "-n", ns, "sa/robot", "--for=jsonpath={.secrets[1].name}", "--timeout=3s", check=False
    )
    assert (waited.returncode, "gets no token Secret" in waited.stderr) == (1, True)


def test_so_is_one_that_lists_token_secrets_and_finds_none(trace, direct, ns):
    url = at(ns, f"secrets?fieldSelector=type%3D{TYPE}")
    assert trace("GET", url).outcomes == [("token-wait", "reported")]
    plant(direct, ns, "robot")
    assert trace("GET", url).untouched


def test_a_server_that_still_makes_them_needs_neither(trace, cluster_of, ns):
    old = cluster_of("1.17").api
    old.create(at("default", "serviceaccounts"), {"metadata": {"name": ns}})
    for settings in (None, MINTING):
        traced = trace("GET", at("default", f"serviceaccounts/{ns}"), api=old.as_client("20.13.0"), settings=settings)
        assert (traced.code, traced.notes) == (200, [])


def test_the_secret_is_listed_first_once_it_holds_a_token(trace, direct, account, ns, monkeypatch):
    monkeypatch.setattr(token_secret, "_PAUSES", [0])
    waiting = trace("GET", account, settings=MINTING)
    assert (waiting.json["secrets"], secrets_in(direct, ns)) == ([{"name": "own"}], ["robot-token-kshim"])
    direct.patch(at(ns, "secrets/robot-token-kshim"), {"stringData": {"token": "t"}})
    assert trace("GET", account, settings=MINTING).json["secrets"] == [{"name": "robot-token-kshim"}, {"name": "own"}]
    assert trace("GET", account, settings=MINTING).untouched


def test_a_caller_gets_no_token_that_it_could_not_create_itself(trace, direct, account, ns, user_who_may):
    traced = trace("GET", account, settings=MINTING, api=user_who_may(serviceaccounts=["get", "patch"]))
    assert (traced.code, traced.outcomes, secrets_in(direct, ns)) == (200, [("token-secret", "refused")], [])


def test_another_accounts_secret_is_not_passed_off_as_this_ones(trace, direct, account, ns):
    plant(direct, ns, "someone-else")
    traced = trace("GET", account, settings=MINTING)
    assert (traced.json["secrets"], traced.outcomes) == ([{"name": "own"}], [("token-secret", "refused")])


def test_a_dry_run_creates_nothing(trace, ns):
    assert trace("POST", at(ns, "serviceaccounts?dryRun=All"), {"metadata": {"name": "x"}}, settings=MINTING).untouched
