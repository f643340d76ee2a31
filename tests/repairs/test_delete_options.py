import pytest

from kubeshim.lab.api import at


@pytest.mark.parametrize("release", ["11.0.0", "32.0.1"])
@pytest.mark.parametrize("dry_run", ["All", True])
def test_a_dry_run_deletes_nothing(cluster, shim, direct, client, ns, config_map, release, dry_run):
    def script(k8s):
        k8s.client.CoreV1Api().delete_namespaced_config_map("x", ns, body=k8s.client.V1DeleteOptions(), dry_run=dry_run)

    client(release).run(shim, script)
    assert direct.request("GET", config_map).code == 200
    client(release).run(cluster, script)
    assert direct.request("GET", config_map).code == 404


def test_a_dry_run_of_a_collection_deletes_nothing(cluster, shim, direct, client, ns, widget):
    path = widget()

    def script(k8s):
        api, options = k8s.client.CustomObjectsApi(), {"gracePeriodSeconds": 0}
        api.delete_collection_namespaced_custom_object("lab.test", "v1", ns, "widgets", body=options, dry_run="All")

    client("24.2.0").run(shim, script)
    assert direct.request("GET", path).code == 200
    client("24.2.0").run(cluster, script)
    assert direct.request("GET", path).code == 404


@pytest.mark.parametrize("option", [{"propagation_policy": "Orphan"}, {"orphan_dependents": True}])
def test_orphan_is_honoured(cluster, shim, direct, client, ns, deployment, option):
    def script(k8s):
        k8s.client.AppsV1Api().delete_namespaced_deployment("x", ns, body=k8s.client.V1DeleteOptions(), **option)

    direct.create(at("default", "configmaps"), {"metadata": {"name": ns}})
    client("23.3.0").run(
        cluster, lambda k8s: k8s.client.CoreV1Api().delete_namespaced_config_map(ns, "default", body={}, **option)
    )
    assert direct.request("GET", at("default", f"configmaps/{ns}")).code == 404
    client("23.3.0").run(shim, script)
    assert direct.get(deployment)["metadata"]["finalizers"] == ["orphan"]


@pytest.mark.parametrize("body", [b"null", {"dryRun": []}, {"dryRun": None, "propagationPolicy": "Foreground"}])
def test_every_body_without_a_dry_run_gains_it(trace, direct, config_map, body):
    before, traced = direct.get(config_map), trace("DELETE", f"{config_map}?dryRun=All", body)
    assert (traced.code, traced.outcomes) == (200, [("delete-options", "repaired")])
    assert direct.get(config_map) == before


@pytest.mark.parametrize(("query", "body"), [("dryRun=All", b"gracePeriodSeconds: 0"), ("", b"dryRun: [true]")])
def test_options_in_yaml_are_repaired_as_those_in_json_are(trace, direct, config_map, query, body):
    assert trace("DELETE", f"{config_map}?{query}", body, "application/yaml").code == 200
    assert direct.request("GET", config_map).code == 200


def test_the_rest_of_the_body_still_counts(trace, config_map):
    assert trace("DELETE", f"{config_map}?dryRun=All", {"preconditions": {"uid": "other"}}).code == 409


@pytest.mark.parametrize(
    ("query", "body", "content_type"),
    [("dryRun=server", {}, "application/json"), ("dryRun=All", b"k8s\0", "application/vnd.kubernetes.protobuf")],
)
def test_a_dry_run_that_cannot_be_honoured_fails(trace, direct, config_map, query, body, content_type):
    assert trace("DELETE", f"{config_map}?{query}", body, content_type).code == 422
    assert direct.request("GET", config_map).code == 200


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("propagationPolicy=Foreground", {}),
        ("gracePeriodSeconds=0", {}),
        ("orphanDependents=False", {}),
        ("propagationPolicy=Orphan", {"propagationPolicy": "Background"}),
        ("propagationPolicy=Orphan", {"orphanDependents": False}),
    ],
)
def test_other_ignored_options_are_only_reported(trace, config_map, query, body):
    traced = trace("DELETE", f"{config_map}?{query}", body)
    assert (traced.code, traced.sent, traced.outcomes) == (200, [traced.request], [("delete-options", "reported")])


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("dryRun=All", b""),
        ("dryRun=False", {}),
        ("dryRun=All&gracePeriodSeconds=0", {"dryRun": ["All"], "gracePeriodSeconds": 0}),
        ("", {"propagationPolicy": "Orphan"}),
    ],
)
def test_a_delete_that_does_what_it_says_is_left_alone(trace, config_map, query, body):
    traced = trace("DELETE", f"{config_map}?{query}", body)
    assert (traced.code, traced.untouched) == (200, True)
