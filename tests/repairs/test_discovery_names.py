import pytest

from kubeshim.lab.verbless import NOTES

VERSION = "slashes.test/v1"
NAMES = ["notes", "notes/text", "notes/seal/break"]


@pytest.fixture(scope="module", autouse=True)
def registered(aggregated):
    aggregated("slashes.test", [NOTES | {"name": name} for name in NAMES])


def subresources(k8s):
    from kubernetes import dynamic

    resources = dynamic.DynamicClient(k8s.client.ApiClient()).resources
    resources.invalidate_cache()
    return sorted(resources.get(api_version=VERSION, kind="Note").subresources)


@pytest.mark.parametrize("release", ["12.0.1", "24.2.0"])
def test_an_old_dynamic_client_finds_the_resource(cluster, shim, client, release):
    assert "too many values to unpack" in client(release).fails(cluster, subresources).message
    assert client(release).run(shim, subresources) == ["text"]


def test_the_asyncio_package_crashes_for_longer(cluster, shim, client):
    async def script(k8s):
        from kubernetes_asyncio import dynamic

        async with k8s.client.ApiClient() as api:
            resources = (await dynamic.DynamicClient(api)).resources
            await resources.invalidate_cache()
            return sorted((await resources.get(api_version=VERSION, kind="Note")).subresources)

    old = client("30.1.0", package="kubernetes_asyncio")
    assert "too many values to unpack" in old.fails(cluster, script).message
    assert old.run(shim, script) == ["text"]


def test_a_newer_one_keeps_every_name(shim, client):
    assert client("32.0.1").run(shim, subresources) == ["seal/break", "text"]


@pytest.mark.parametrize(
    ("release", "encoding", "kept"),
    [
        ("27.2.0", "identity", 2),
        ("28.1.0", "identity", 3),
        ("30.1.0", "gzip, deflate", 2),
        ("32.0.0", "gzip, deflate", 3),
    ],
)
def test_each_package_has_its_own_last_release_to_crash(shim, release, encoding, kept):
    listed = shim.as_client(release).request("GET", f"/apis/{VERSION}", headers={"Accept-Encoding": encoding}).ok()
    assert [entry["name"] for entry in listed["resources"]] == NAMES[:kept]


def test_a_document_without_such_names_keeps_its_bytes(shim, direct):
    assert shim.as_client("24.2.0").request("GET", "/api/v1").body == direct.request("GET", "/api/v1").body
