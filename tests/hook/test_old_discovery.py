import pytest

from kubeshim.lab.api import at
from tests.support.commands import kubeshim
from tests.support.manifests import cron_job

RELEASES = [
    "python-2.7",
    "32.0.1",
    "asyncio-32.3.2",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("12.0.1", "37.0.3", "aio-37.0.3")),
]

FIND = """
dynamic = importlib.import_module(PACKAGE + ".dynamic")
resources = call(dynamic.DynamicClient, connect(loaded()), CACHE).resources

def version(**query):
    found = outcome(resources.get, **query)
    return getattr(found, "group_version", found)

show(version(api_version="batch/v1beta1", kind="CronJob"), version(kind="CronJob"), version(kind="Ingress"))
"""
USE = """
old = call(resources.get, api_version="batch/v1beta1", kind="CronJob")
show(call(old.get, name="x", namespace=NS).apiVersion, version(group="extensions", kind="Ingress"))
"""
CURRENT = ["batch/v1", "networking.k8s.io/v1"]


@pytest.mark.parametrize("release", RELEASES)
def test_one_script_finds_an_old_version_and_a_bare_kind(script_on, release, cluster, hooked, direct, ns, tmp_path):
    direct.create(at(ns, "cronjobs", "batch/v1"), cron_job("batch/v1"))
    script, cache = script_on(release), tmp_path / "cache.json"

    shown = script.shown(FIND + USE, hooked, CACHE=cache, NS=ns)
    assert shown == ["batch/v1beta1", *CURRENT, "batch/v1beta1", "extensions/v1beta1"]
    assert "extensions/v1beta1" not in cache.read_text()
    directly = script.shown(FIND, {"KUBECONFIG": str(cluster.kubeconfig)}, CACHE=cache)
    assert directly == ["ResourceNotFoundError", *CURRENT]


def test_without_the_hook_the_switch_is_named_and_works(script_on, cluster, tmp_path):
    script, environment = script_on("32.0.1"), {"KUBECONFIG": str(cluster.kubeconfig)}
    command = script.command(FIND + "sys.exit(1)", CACHE=tmp_path / "first.json")
    failed = kubeshim("run", "--no-hook", "--", *command, env=environment)
    assert failed.stdout.replace('"', "").split() == ["ResourceNotFoundError", *CURRENT]
    assert "--enable old-discovery" in failed.stderr

    flags = "--no-hook", "--enable", "old-discovery"
    shown = script.run(FIND, environment, flags, CACHE=tmp_path / "second.json").shown
    assert shown == ["batch/v1beta1", "ResourceNotUniqueError", "ResourceNotUniqueError"]
