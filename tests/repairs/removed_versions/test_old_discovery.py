import json

import pytest

from kubeshim.lab.api import at
from tests.repairs.removed_versions.samples import ROWS, template

AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"}


@pytest.fixture(scope="module")
def listing(serve_for_module):
    return serve_for_module("--enable", "old-discovery")


def legacy(api):
    return {
        (version["groupVersion"], entry["name"])
        for group in api.get("/apis")["groups"]
        for version in group["versions"]
        if "beta" in version["version"]
        for entry in api.get(f"/apis/{version['groupVersion']}")["resources"]
    }


def aggregated(api):
    return {
        (f"{group['metadata']['name']}/{version['version']}", entry["resource"] + tail)
        for group in api.request("GET", "/apis", headers=AGGREGATED).ok()["items"]
        for version in group["versions"]
        if "beta" in version["version"]
        for entry in version["resources"]
        for tail in ["", *(f"/{each['subresource']}" for each in entry.get("subresources", ()))]
    }


def test_it_is_off_by_default(shim):
    assert shim.request("GET", "/apis/batch/v1beta1").code == 404


def test_an_unknown_client_sees_every_translated_version_in_both_forms(listing):
    listed = legacy(listing)
    assert {entry for entry in listed if "/" not in entry[1]} == {(row.api_version, row.plural) for row in ROWS}
    assert aggregated(listing) == listed


@pytest.mark.parametrize("read", [legacy, aggregated])
def test_a_known_client_sees_what_its_release_had(listing, read):
    versions = {version for version, _ in read(listing.as_client("23.3.0"))}
    assert versions >= {"batch/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta2"}
    assert not versions & {"extensions/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta3"}
    assert read(listing.as_client("37.0.3")) == set()


def test_an_old_version_is_preferred_only_where_there_is_no_other(listing):
    groups = {group["name"]: group for group in listing.get("/apis")["groups"]}
    assert list(groups)[-1] == "extensions"
    for name, versions in {"apps": ["v1", "v1beta2", "v1beta1"], "extensions": ["v1beta1"]}.items():
        assert [each["version"] for each in groups[name]["versions"]] == versions
        assert groups[name]["preferredVersion"]["version"] == versions[0]
        assert listing.get(f"/apis/{name}").items() >= groups[name].items()


def test_the_etag_stands_for_the_listed_versions(listing, direct):
    def revalidate(tag):
        return listing.request("GET", "/apis", headers=AGGREGATED | {"If-None-Match": tag})

    fresh = revalidate(direct.request("GET", "/apis", headers=AGGREGATED).headers["ETag"])
    assert (fresh.code, b'"extensions"' in fresh.body) == (200, True)
    assert revalidate(fresh.headers["ETag"]).code == 304


def test_a_caller_who_may_not_read_discovery_gets_the_servers_answer(listing, direct):
    legacy(listing)
    for path in ("/apis", "/apis/extensions", "/apis/extensions/v1beta1"):
        assert listing.as_user().request("GET", path).json == direct.as_user().request("GET", path).json


@pytest.mark.parametrize("release", ["11.0.0", "23.3.0"])
def test_the_dynamic_client_finds_an_old_version(listing, shim, client, direct, ns, release):
    def script(k8s):
        from kubernetes import dynamic

        api = dynamic.DynamicClient(k8s.client.ApiClient())
        budgets = api.resources.get(api_version="policy/v1beta1", kind="PodDisruptionBudget")
        return budgets.create({"metadata": {"name": "x"}, "spec": {"minAvailable": 1}}, namespace=ns).apiVersion

    assert client(release).fails(shim, script).type == "ResourceNotFoundError"
    assert client(release).run(listing, script) == "policy/v1beta1"
    assert direct.get(at(ns, "poddisruptionbudgets/x", "policy/v1"))["spec"]["minAvailable"] == 1


def test_kubectl_1_17_works_with_old_manifests(listing, cluster, kubectl, direct, ns):
    def manifests(image, port):
        pod = template()
        pod["spec"]["containers"][0]["image"] = image
        specs = {"Deployment": {"template": pod}, "Ingress": {"backend": {"serviceName": "x", "servicePort": port}}}
        common = {"apiVersion": "extensions/v1beta1", "metadata": {"name": "x"}}
        return "\n".join(json.dumps(common | {"kind": kind, "spec": spec}) for kind, spec in specs.items())

    def run(*arguments, via=listing, **options):
        return kubectl(via, "-n", ns, *arguments, version="1.17", **options)

    assert "no matches for kind" in run("apply", "-f-", via=cluster, input=manifests("app:1", 80), check=False).stderr
    run("apply", "-f-", input=manifests("app:1", 80))
    run("apply", "-f-", input=manifests("app:2", "web"))
    run("scale", "deployments.extensions/x", "--replicas=3", "--current-replicas=1")
    assert run("get", "all", "-o", "name").stdout.split() == ["deployment.apps/x"]
    stored = direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]
    assert (stored["replicas"], stored["template"]["spec"]["containers"][0]["image"]) == (3, "app:2")
    backend = direct.get(at(ns, "ingresses/x", "networking.k8s.io/v1"))["spec"]["defaultBackend"]
    assert backend == {"service": {"name": "x", "port": {"name": "web"}}}
