"""What a script parses with the job is what it parses without, and the slow steps run once for an answer."""

from contextlib import closing
from pathlib import Path

import pytest

from kubeshim.clients.shipped import ARCHIVE
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from tests.matrix.stock import LABEL, Stock
from tests.support.served import serving
from tests.view.objects import pod_spec

PARSED = Path(__file__).with_name("parsed.py").read_text()
# dateutil spells UTC in another way where the local zone has that name, and there in a third during summer time.
ZONES = ["UTC0", "CET-1CEST", "GMT0BST", "UTC0BST"]
TIMES = ["2024-01-15T10:00:00", "2024-07-15T23:59:59", "2024-02-29T00:00:00", "0099-01-01T00:00:00"]
LISTS = ["list_pod_for_all_namespaces", "list_lease_for_all_namespaces"]
# Each stands for a way of building models: with no Configuration, a new one, a copy of the default, and the client's.
RELEASES = ["python-2.7", "12.0.1", "asyncio-24.2.0", pytest.param("36.0.0", marks=pytest.mark.slow)]
PYTHON_RELEASES = [
    name.removeprefix("kubernetes")[1:] for name in ARCHIVE.releases if name.startswith(("kubernetes-", "kubernetes_"))
]

COUNTED = """
    import logging, dateutil.parser
    calls = {"configurations": 0, "times": 0}

    def counting(owner, name, kind):
        original = getattr(owner, name)
        def counted(*args, **kwargs):
            calls[kind] += 1
            return original(*args, **kwargs)
        setattr(owner, name, counted)

    call(config.load_kube_config)
    core = client.CoreV1Api(connect())
    counting(logging.getLogger("urllib3"), "setLevel", "configurations")
    counting(dateutil.parser.parser, "parse", "times")
    show(len(call(core.list_namespaced_pod, NS).items), calls)
"""


@pytest.fixture(scope="module")
def space(direct):
    ns = direct.create("/api/v1/namespaces", {"metadata": {"generateName": "parsing-"}})["metadata"]["name"]
    for number, time in enumerate(TIMES):
        metadata = {"name": f"x{number}", "labels": {ns: ""}}
        direct.create(at(ns, "pods"), {"metadata": metadata, "spec": pod_spec()})
        direct.patch(at(ns, f"pods/x{number}/status"), {"status": {"startTime": f"{time}Z"}})
        times = {"acquireTime": f"{time}.000000Z", "renewTime": f"{time}.012345Z"}
        direct.create(at(ns, "leases", "coordination.k8s.io/v1"), {"metadata": metadata, "spec": times})
    return ns


def parsed_alike(script, served, **values):
    """Return how many objects the script parsed."""
    env, values = {"KUBECONFIG": str(served.kubeconfig)}, values | {"TOKEN": served.token}
    without = script.shown(PARSED, env, **values)
    assert script.shown(PARSED, env | {"PYTHONPATH": served.exports["PYTHONPATH"]}, **values) == without
    return sum(each["parsed"] for each in without if isinstance(each, dict))


@pytest.mark.parametrize("release", RELEASES)
def test_objects_print_copy_pickle_and_validate_alike_in_any_time_zone(script_on, shim, space, release):
    count = parsed_alike(script_on(release), shim, ZONES=ZONES, METHODS=LISTS, SELECTOR=space)
    assert count >= len(ZONES) * len(LISTS) * len(TIMES)


@pytest.mark.parametrize("release", ["23.3.0", "asyncio-24.2.0"])
def test_the_slow_steps_run_once_for_an_answer(script_on, hooked, space, release):
    script = script_on(release)
    pods, without = script.shown(COUNTED, {"KUBECONFIG": hooked["KUBECONFIG"]}, NS=space)
    assert min(without.values()) > pods == len(TIMES)
    # The year 99 is left to dateutil too.
    assert script.shown(COUNTED, hooked, NS=space) == [pods, {"configurations": 1, "times": 2}]


def test_a_script_s_own_patches_to_the_client_keep_their_effect(script_on, hooked, space):
    source = """
        build = client.Configuration.__init__
        def lenient(self, *args, **kwargs):
            build(self, *args, **kwargs)
            self.client_side_validation = False
        client.Configuration.__init__ = lenient
        client.V1Container.image = client.V1Container.image.setter(lambda self, image: setattr(self, "_image", "mine"))
        client.api_client.parse = str

        config.load_kube_config()
        for pod in client.CoreV1Api().list_namespaced_pod(NS).items:
            pod.spec.containers[0].name = None
            show([pod.spec.containers[0].image, pod.status.start_time])
    """
    assert script_on("23.3.0").shown(source, hooked, NS=space) == [["mine", f"{time}Z"] for time in TIMES]


def test_a_large_answer_leaves_the_collector_as_it_was_and_shows_in_the_summary(script_on, cluster, direct, ns):
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "x"}, "data": {"large": "x" * 300_000}})
    source = """
        import gc
        config.load_kube_config()
        read = lambda: outcome(client.CoreV1Api().read_namespaced_config_map, "x", NS)
        show(len(read().data["large"]), gc.isenabled())
        client.V1ConfigMap.data = client.V1ConfigMap.data.setter(lambda self, data: 1 / 0)
        show(read(), gc.isenabled())
        gc.disable()
        show(read(), gc.isenabled())
    """
    for flags in (), ("--disable", "fast-parsing"):
        result = script_on("23.3.0").run(source, {"KUBECONFIG": str(cluster.kubeconfig)}, flags, NS=ns)
        assert result.shown == [300_000, True, "ZeroDivisionError", True, "ZeroDivisionError", False]
        assert ("fast-parsing" in result.stderr) == (not flags)


@pytest.fixture(scope="module")
def stocked():
    with ControlPlane() as cluster, closing(Stock(cluster)), serving(cluster.kubeconfig, cluster.folder) as served:
        yield served


@pytest.mark.slow
@pytest.mark.parametrize("release", [*PYTHON_RELEASES, "aio-37.0.3"])
def test_every_release_parses_every_kind_alike(script_on, stocked, release):
    assert parsed_alike(script_on(release), stocked, ZONES=["UTC0"], METHODS=[], SELECTOR=LABEL) > 30
