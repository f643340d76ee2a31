"""The repairs run in this process against a real apiserver, where a test can see and delay each upstream request."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
from multidict import CIMultiDict

from kubeshim.api.discovery import Discovery
from kubeshim.api.documents import encode
from kubeshim.api.http import JSON, Request, Response
from kubeshim.config.settings import Settings
from kubeshim.lab.api import at
from kubeshim.lab.verbless import verbless_api
from kubeshim.lab.waiting import wait_for
from kubeshim.pipeline import Exchange, Observer, Pipeline


@dataclass
class Trace(Observer):
    """One request's way through the shim. It is the shim's upstream, and its observer."""

    api: object
    discovery: Discovery
    before_each: object
    sent: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    request: Request = None
    answer: Response = None

    @property
    def code(self):
        return self.answer.code

    @property
    def json(self):
        return self.answer.json()

    @property
    def outcomes(self):
        return [(note.repair, note.outcome) for note in self.notes]

    @property
    def untouched(self):
        """Whether the server got just the client's request, and there was nothing to tell."""
        return self.sent == [self.request] and not self.notes

    def noted(self, exchange, note):
        self.notes.append(note)

    async def send(self, request, stream=False):
        self.before_each(request)
        self.sent.append(request)
        url = f"{request.path}?{request.query}".removesuffix("?")
        answer = self.api.request(request.method, url, request.body or None, None, dict(request.headers))
        return Response(code=answer.code, headers=CIMultiDict(answer.headers.items()), body=answer.body)


@pytest.fixture
def trace(direct):
    """The calls of one test share what is known of discovery, unless they bring their own."""
    shared = Discovery()

    def run(
        method,
        url,
        body=b"",
        content_type=JSON,
        *,
        api=direct,
        settings=None,
        before_each=lambda _: None,
        discovery=shared,
        read_as="",
        accept="",
    ):
        path, _, query = url.partition("?")
        headers = CIMultiDict({"User-Agent": api.user_agent, "Authorization": f"Bearer {api.token}"})
        if read_as:
            headers["Kubeshim-Read"] = read_as
        if accept:
            headers["Accept"] = accept
        if content_type:
            headers["Content-Type"] = content_type
        data = body if isinstance(body, bytes) else encode(body)
        traced = Trace(api.as_user(), discovery, before_each)
        traced.request = Request(method=method, path=path, query=query, headers=headers, body=data)
        traced.answer = asyncio.run(
            Exchange(Pipeline(settings or Settings(), [traced]), traced.request, traced).answer()
        )
        return traced

    return run


@pytest.fixture
def widget(direct, ns):
    """Create a custom object whose CRD has no schema and no subresource, and return its path."""
    direct.install_crd("Widget")

    def create(name="x", metadata=None, **fields):
        body = {"apiVersion": "lab.test/v1", "kind": "Widget", "metadata": {"name": name, **(metadata or {})}}
        direct.create(at(ns, "widgets", "lab.test/v1"), body | fields)
        return at(ns, f"widgets/{name}", "lab.test/v1")

    return create


@pytest.fixture
def config_map(direct, ns):
    direct.create(at(ns, "configmaps"), {"metadata": {"name": "x"}, "data": {"keep": "1"}})
    return at(ns, "configmaps/x")


@pytest.fixture
def deployment(direct, ns):
    containers = [{"name": "app", "image": "app:1"}, {"name": "log", "image": "log:1"}]
    template = {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": containers}}
    spec = {"selector": {"matchLabels": {"app": "x"}}, "template": template}
    direct.create(at(ns, "deployments", "apps/v1"), {"metadata": {"name": "x"}, "spec": spec})
    return at(ns, "deployments/x", "apps/v1")


@pytest.fixture
def user_who_may(direct, ns):
    """`user_who_may(widgets=["get"])` is a caller with just those rights in the namespace, and in effect."""

    def create(**rights):
        rules = [{"apiGroups": ["*"], "resources": [name.replace("_", "/")], "verbs": v} for name, v in rights.items()]
        rbac = "rbac.authorization.k8s.io/v1"
        metadata = {"generateName": "user-"}
        named = {"name": direct.create(at(ns, "serviceaccounts"), {"metadata": metadata})["metadata"]["name"]}
        direct.create(at(ns, "roles", rbac), {"metadata": named, "rules": rules})
        binding = {"roleRef": {"kind": "Role", **named}, "subjects": [{"kind": "ServiceAccount", **named}]}
        direct.create(at(ns, "rolebindings", rbac), {"metadata": named, **binding})
        user = direct.as_user(direct.create(at(ns, f"serviceaccounts/{named['name']}/token"), {})["status"]["token"])
        review = ("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": ns}})
        wait_for(lambda: rules[0] in user.create(*review)["status"]["resourceRules"])
        return user

    return create


@pytest.fixture(scope="module")
def aggregated(cluster):
    """Register an aggregated API that lists these resources in `<group>/v1`, and answers 404 to everything else."""

    def register(group, resources):
        namespace = cluster.api.create("/api/v1/namespaces", {"metadata": {"generateName": "api-"}})["metadata"]["name"]
        stack.enter_context(verbless_api(cluster, namespace, group, resources))

    with ExitStack() as stack:
        yield register
