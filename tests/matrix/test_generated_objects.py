"""Whatever fits the server's schema, the real client can parse its view.

No apiserver would accept these objects, so a stub serves them. The schema is the real server's.
"""

import json
from dataclasses import asdict
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from kubeshim.api.paths import Target
from kubeshim.clients.shipped import shipped_profile
from kubeshim.lab.api import Api
from tests.matrix.cells import worker
from tests.matrix.generated import Generator
from tests.matrix.stock import served_resources
from tests.support.servers import Handler, listening

OBJECTS_OF_A_KIND = 8


@pytest.fixture(scope="module")
def stub(cluster, serve_for_module):
    documents = {}

    class Stub(Handler):
        def answer(self):
            self.whole(json.dumps(documents[urlsplit(self.path).path]).encode())

    with listening(Stub, cluster.server_certificate) as port:
        url = f"https://127.0.0.1:{port}"
        shimmed = serve_for_module(kubeconfig=cluster.write_kubeconfig(token="any", cluster={"server": url}))
        yield SimpleNamespace(documents=documents, direct=Api(url, cluster.ca, "any"), shimmed=shimmed)


@pytest.fixture(scope="module")
def definitions(direct):
    return direct.get("/openapi/v2")["definitions"]


@pytest.mark.parametrize(
    "release", ["kubernetes-11.0.0", "kubernetes-23.3.0", "kubernetes-37.0.3", "kubernetes_asyncio-24.2.0"]
)
def test_the_client_parses_every_view(release, stub, definitions, direct):
    profile = shipped_profile(release)
    schemas = {
        (kind["group"], kind["version"], kind["kind"]): schema
        for schema in definitions.values()
        for kind in schema.get("x-kubernetes-group-version-kind", ())
    }
    lists = {}
    for resource in served_resources(direct.get):
        group, _, version = resource.api_version.rpartition("/")
        if model := profile.object_shape(Target("get", group, version, resource.plural)):
            generator = Generator(definitions, f"{release} {resource.path()}")
            lists[resource] = names = [f"object-{number}" for number in range(OBJECTS_OF_A_KIND)]
            items = [named(generator.value(schemas[group, version, resource.kind], model), name) for name in names]
            envelope = {"kind": f"{resource.kind}List", "apiVersion": resource.api_version, "metadata": {}}
            stub.documents[resource.path()] = {**envelope, "items": items}
    assert len(lists) > 30

    def faults(api):
        client.connect(api)
        outcomes = {r.path(): client.fault(names, "list", asdict(r), "") for r, names in lists.items()}
        return {path: fault for path, fault in outcomes.items() if fault}

    with worker(release) as client:
        assert faults(stub.shimmed) == {}
        assert len(faults(stub.direct)) > 10


def named(item, name):
    metadata = (item.get("metadata") or {}) | {"name": name, "creationTimestamp": "2024-01-02T03:04:05Z"}
    return {key: value for key, value in item.items() if key not in ("kind", "apiVersion")} | {"metadata": metadata}
