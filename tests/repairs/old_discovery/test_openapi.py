import json
import re

import pytest

from kubeshim.lab.waiting import wait_for
from kubeshim.repairs.old_discovery.definitions import GROUP_VERSION_KIND
from tests.repairs.removed_versions.samples import ROWS

PROTOBUF = {"Accept": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"}


@pytest.fixture(scope="module")
def version_2(shim):
    return shim.get("/openapi/v2")


def kinds_in(definitions):
    return [
        (f"{each['group']}/{each['version']}", each["kind"])
        for definition in definitions.values()
        for each in definition.get(GROUP_VERSION_KIND, ())
    ]


def dangling(document, definitions):
    return set(re.findall(r'"#/(?:definitions|components/schemas)/([^"]+)"', json.dumps(document))) - set(definitions)


def outline(definitions, schema):
    """What validation and patches depend on."""
    name = schema.get("$ref", "").rpartition("/")[2]
    target = definitions.get(name, schema)
    if "properties" in target:
        return name
    if "items" in schema:
        return [outline(definitions, schema["items"]), schema.get("x-kubernetes-patch-merge-key")]
    if "additionalProperties" in schema:
        return {"": outline(definitions, schema["additionalProperties"])}
    if name.endswith((".IntOrString", ".Quantity")) or target.get("type", "object") == "object":
        return "any"
    return target["type"]


def test_version_2_keeps_the_servers_parts_and_has_each_kind_once(version_2, direct):
    served = direct.get("/openapi/v2")
    for part in ("paths", "definitions"):
        assert version_2[part].items() >= served[part].items()
    kinds = kinds_in(version_2["definitions"])
    assert [row for row in ROWS if kinds.count((row.api_version, row.kind)) != 1] == []
    assert dangling(version_2, version_2["definitions"]) == set()
    names = re.findall(r'"operationId": "(\w+)"', json.dumps(version_2))
    assert len(names) == len(set(names))


def test_version_3_describes_each_version_in_a_document_that_stands_alone(shim):
    index = shim.get("/openapi/v3")["paths"]
    for api_version in {row.api_version for row in ROWS}:
        document = shim.get(index[f"apis/{api_version}"]["serverRelativeURL"])
        schemas = document["components"]["schemas"]
        assert {(api_version, row.kind) for row in ROWS if row.api_version == api_version} <= set(kinds_in(schemas))
        assert all(path.startswith(f"/apis/{api_version}/") for path in document["paths"])
        assert dangling(document, schemas) == set()


def test_the_last_server_to_have_a_version_described_it_alike(version_2, cluster_of):
    real = cluster_of("1.24").api.get("/openapi/v2")
    ours, theirs = version_2["definitions"], real["definitions"]
    gone_next = r"(batch|policy|discovery|events|node)\.v1beta1\.|autoscaling\.v2beta1\."
    names = [name for name in ours if re.search(gone_next, name)]
    assert len(names) > 30
    for name in names:
        assert ours[name].get(GROUP_VERSION_KIND) == theirs[name].get(GROUP_VERSION_KIND)
        fields = [
            {key: outline(each, field) for key, field in each[name]["properties"].items()} for each in (ours, theirs)
        ]
        assert fields[0] == fields[1], name

    for path in (path for path in real["paths"] if path.startswith("/apis/batch/v1beta1/") and "cronjobs" in path):
        for verb in real["paths"][path].keys() - {"parameters"}:
            for key in ("operationId", "tags", "responses", GROUP_VERSION_KIND):
                assert version_2["paths"][path][verb][key] == real["paths"][path][verb][key]


@pytest.mark.parametrize("accept", [{}, PROTOBUF], ids=["JSON", "protobuf"])
def test_a_cached_copy_is_fresh_only_where_it_came_from(shim, direct, accept):
    def revalidate(api, copy):
        return api.request("GET", "/openapi/v2", headers=accept | {"If-None-Match": copy.headers["ETag"]}).code

    # A CRD of an earlier test may still be on its way into the document.
    def outcomes():
        served, extended = (api.request("GET", "/openapi/v2", headers=accept) for api in (direct, shim))
        assert b"io.k8s.api.batch.v1beta1.CronJob" in extended.body
        assert (revalidate(shim, served), revalidate(direct, extended)) == (200, 200)
        return revalidate(shim, extended) == 304

    wait_for(outcomes, "a 304", seconds=20)


def test_a_caller_who_may_not_read_them_gets_the_servers_answer(shim, direct):
    for path in ("/openapi/v2", "/openapi/v3", "/openapi/v3/apis/batch/v1beta1"):
        assert shim.as_user().request("GET", path).json == direct.as_user().request("GET", path).json
