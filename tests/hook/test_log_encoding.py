"""The hook says which reads of a log are decoded, and only those are mended."""

import pytest

LOG = [b"caf\xe9\n", "smile 😀\n".encode()]
MENDED = "caf\ufffd\nsmile 😀\n"
READ = """
api = client.CoreV1Api(connect(loaded()))
show(outcome(api.read_namespaced_pod_log, "x", ns))
"""


@pytest.mark.parametrize(
    "name",
    [
        "11.0.0",
        "asyncio-37.3.0",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("8.0.0", "32.0.1", "37.0.3", "asyncio-24.2.0")),
    ],
)
def test_a_typed_read_no_longer_raises(script_on, cluster, hooked, kubelet, ns, name):
    kubelet.pod(ns, "x", log=LOG)
    assert script_on(name).shown(READ, {"KUBECONFIG": str(cluster.kubeconfig)}, ns=ns) == ["UnicodeDecodeError"]
    assert script_on(name).shown(READ, hooked, ns=ns) == [MENDED]


def test_nor_does_a_followed_log_and_a_raw_read_keeps_its_bytes(script_on, cluster, hooked, kubelet, ns):
    kubelet.pod(ns, "x", log=LOG)
    source = """
        api = client.CoreV1Api(connect(loaded()))
        lines = watch.Watch().stream(api.read_namespaced_pod_log, "x", ns)
        show(outcome(next, lines), api.read_namespaced_pod_log("x", ns, _preload_content=False).data.hex())
    """
    script, raw = script_on("24.2.0"), b"".join(LOG).hex()
    assert script.shown(source, {"KUBECONFIG": str(cluster.kubeconfig)}, ns=ns) == ["UnicodeDecodeError", raw]
    assert script.shown(source, hooked, ns=ns) == ["caf\ufffd", raw]
