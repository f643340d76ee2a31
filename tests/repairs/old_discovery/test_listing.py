from dataclasses import replace

import pytest

from kubeshim.config.settings import Settings
from tests.repairs.removed_versions.samples import ROWS

AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"}


def is_prerelease(version):
    return "alpha" in version["version"] or "beta" in version["version"]


def legacy(api):
    return {
        (version["groupVersion"], entry["name"])
        for group in api.get("/apis")["groups"]
        for version in group["versions"]
        if is_prerelease(version)
        for entry in api.get(f"/apis/{version['groupVersion']}")["resources"]
    }


def aggregated(api):
    return {
        (f"{group['metadata']['name']}/{version['version']}", entry["resource"] + tail)
        for group in api.request("GET", "/apis", headers=AGGREGATED).ok()["items"]
        for version in group["versions"]
        if is_prerelease(version)
        for entry in version["resources"]
        for tail in ["", *(f"/{each['subresource']}" for each in entry.get("subresources", ()))]
    }


def test_an_unknown_client_sees_every_translated_version_in_both_forms(shim, direct):
    listed = legacy(shim)
    rows = [row for row in ROWS if direct.request("GET", f"/apis/{row.successor}").code == 200]
    assert {entry for entry in listed if "/" not in entry[1]} == {(row.api_version, row.plural) for row in rows}
    assert aggregated(shim) == listed


def test_a_new_tool_sees_them_too(shim):
    kubectl = replace(shim, user_agent="kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1")
    assert legacy(kubectl) == legacy(shim)


def test_a_typed_python_call_sees_what_its_release_had(shim, client):
    def versions(k8s):
        return [
            each.group_version for group in k8s.client.ApisApi().get_api_versions().groups for each in group.versions
        ]

    listed = set(client("23.3.0").run(shim, versions))
    assert listed >= {"batch/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta2"}
    assert not listed & {"extensions/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta3"}
    assert "batch/v1beta1" not in client("37.0.3").run(shim, versions)


def test_kopf_finds_each_resource_in_one_preferred_version(shim):
    groups = replace(shim, user_agent="kopf/1.37.2").get("/apis")["groups"]
    preferred = {group["name"]: group["preferredVersion"]["version"] for group in groups}
    assert (preferred["apps"], preferred["extensions"]) == ("v1", "")


@pytest.mark.slow
def test_a_server_that_has_a_version_keeps_its_own_entry(cluster_of, serve):
    old = cluster_of("1.24")
    shim = serve(kubeconfig=old.kubeconfig)
    assert shim.get("/apis/batch/v1beta1") == old.api.get("/apis/batch/v1beta1")
    listed = [each["groupVersion"] for group in shim.get("/apis")["groups"] for each in group["versions"]]
    assert len(listed) == len(set(listed))
    assert all(shim.get(f"/apis/{each}")["resources"] for each in listed)


@pytest.mark.parametrize("repair", ["old-discovery", "removed-versions"])
def test_nothing_is_listed_that_is_switched_off(trace, repair):
    for path in ("/apis/batch/v1beta1", "/openapi/v3/apis/batch/v1beta1"):
        assert trace("GET", path).code == 200
        assert trace("GET", path, settings=Settings({repair: False})).code == 404


def test_an_old_version_is_preferred_only_where_there_is_no_other(shim):
    groups = {group["name"]: group for group in shim.get("/apis")["groups"]}
    assert list(groups)[-1] == "extensions"
    for name, versions in {"apps": ["v1", "v1beta2", "v1beta1"], "extensions": ["v1beta1"]}.items():
        assert [each["version"] for each in groups[name]["versions"]] == versions
        assert groups[name]["preferredVersion"]["version"] == versions[0]
        assert shim.get(f"/apis/{name}").items() >= groups[name].items()


def test_the_etag_stands_for_the_listed_versions(shim, direct):
    def revalidate(tag):
        return shim.request("GET", "/apis", headers=AGGREGATED | {"If-None-Match": tag})

    fresh = revalidate(direct.request("GET", "/apis", headers=AGGREGATED).headers["ETag"])
    assert (fresh.code, b'"extensions"' in fresh.body) == (200, True)
    assert revalidate(fresh.headers["ETag"]).code == 304
    assert direct.request("GET", "/apis", headers=AGGREGATED | {"If-None-Match": fresh.headers["ETag"]}).code == 200


def test_a_caller_who_may_not_read_discovery_gets_the_servers_answer(shim, direct):
    legacy(shim)
    for path in ("/apis", "/apis/extensions", "/apis/extensions/v1beta1"):
        assert shim.as_user().request("GET", path).json == direct.as_user().request("GET", path).json
