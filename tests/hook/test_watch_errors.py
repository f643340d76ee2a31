"""A gap in a watch reaches the script as an exception."""

import pytest

# A new resource's watch cache begins late, so version 1 is too old for it.
SOURCE = """
    import itertools
    widgets = client.CustomObjectsApi(connect(loaded())).list_namespaced_custom_object
    for version in "1", "0":
        options = dict(resource_version=version)
        if "timeout_seconds" in widgets.__doc__:
            options["timeout_seconds"] = 60
        events = watch.Watch().stream(widgets, "lab.test", "v1", NAMESPACE, "widgets", **options)
        show(outcome(lambda: [event["type"] for event in itertools.islice(events, 1)]))
"""


@pytest.mark.parametrize(
    ("release", "directly"),
    [
        ("python-2.7", ["ERROR"]),
        ("12.0.1", []),
        pytest.param("8.0.0", ["ERROR"], marks=pytest.mark.slow),
        pytest.param("37.0.3", 410, marks=pytest.mark.slow),
    ],
)
def test_a_version_that_is_too_old(script_on, cluster, hooked, widget, ns, release, directly):
    script = script_on(release)
    assert script.shown(SOURCE, {"KUBECONFIG": str(cluster.kubeconfig)}, NAMESPACE=ns) == [directly, ["ADDED"]]
    assert script.shown(SOURCE, hooked, NAMESPACE=ns) == [410, ["ADDED"]]
