"""Shipped profiles against the released packages: one release for each generator, and the one that checks enums."""

import pytest

from kubeshim.api.http import Headers, Request
from kubeshim.api.paths import target_of
from kubeshim.clients.derive import derive
from kubeshim.clients.files import as_text
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import recognise
from kubeshim.clients.shipped import shipped_profile
from kubeshim.lab.processes import clean_environment
from kubeshim.schema.models import Models
from tests.support.python2 import python_2

RELEASES = [
    ("kubernetes", "10.0.1"),
    ("kubernetes", "23.3.0"),
    ("kubernetes", "37.0.3"),
    ("kubernetes_asyncio", "24.2.0"),
]
VALUES = {"string": "AAAA", "bytes": "AAAA", "integer": 1, "number": 1, "boolean": True, "any": {"a": 1}}
VALUES["time"] = "2020-01-01T00:00:00+00:00"
INT_OR_STRING = ("port", "targetPort", "maxSurge", "maxUnavailable", "minAvailable")


def smallest(shape, field=""):
    if shape.form == "object":
        return {name: smallest(shape.fields[name], name) for name in shape.required}
    if shape.items:
        return [] if shape.form == "list" else {}
    if shape.allowed:
        return min(shape.allowed)
    return 1 if shape.form == "any" and field in INT_OR_STRING else VALUES[shape.form]


def cases(model):
    """Yield documents, and whether the profile says that the client accepts each."""
    least = smallest(model)
    yield least, True
    yield {name: smallest(shape, name) for name, shape in model.fields.items()}, True
    for name in model.required:
        yield least | {name: None}, False
        yield {key: value for key, value in least.items() if key != name}, False
    for name, shape in model.fields.items():
        for value in shape.allowed or ():
            yield least | {name: value}, True
        if shape.form == "string":
            yield least | {name: "Strange0"}, shape.allowed is None


async def read_back(k8s, documents):
    """What is left of each document after the client's public deserialiser and its serialiser, or None if it raises."""
    import inspect
    import json
    from types import SimpleNamespace

    api = k8s.client.ApiClient()
    takes_text = "response_text" in inspect.signature(api.deserialize).parameters
    results = []
    for model, document in documents:
        text = json.dumps(document | {"fieldOfTheFuture": 1})
        arguments = (text, model, "application/json") if takes_text else (SimpleNamespace(data=text), model)
        try:
            results.append(api.sanitize_for_serialization(api.deserialize(*arguments)))
        except ValueError:
            results.append(None)
    if hasattr(api, "__aexit__"):
        await api.close()
    return results


@pytest.mark.parametrize(("package", "release"), RELEASES)
def test_the_shipped_profile_equals_a_fresh_derivation(client, package, release):
    fresh = Profile("fresh", derive(client(release, package).python))
    assert as_text(fresh) == as_text(shipped_profile(f"{package}-{release}"))


@pytest.mark.programs
def test_a_client_is_derived_under_python_2(tmp_path):
    interpreter, preamble = python_2()
    (tmp_path / "sitecustomize.py").write_text(preamble)
    fresh = Profile("fresh", derive(interpreter, environ=clean_environment(PYTHONPATH=str(tmp_path))))
    assert as_text(fresh) == as_text(shipped_profile("kubernetes-11.0.0"))


@pytest.mark.parametrize(("package", "release"), RELEASES)
def test_the_client_keeps_and_rejects_exactly_what_its_profile_says(cluster, client, package, release):
    descriptions = shipped_profile(f"{package}-{release}").document["models"]
    models = Models(descriptions)
    expected = [(name, *case) for name in descriptions for case in cases(models[name])]

    results = client(release, package).run(cluster, read_back, [case[:2] for case in expected])

    assert len(expected) > 3000
    for (name, document, is_accepted), result in zip(expected, results, strict=True):
        assert result == (document if is_accepted else None), name


@pytest.mark.parametrize("release", ["10.0.1", "23.3.0", "37.0.3"])
def test_real_calls_are_recognised_and_parsed_into_the_profiles_models(cluster, audit, client, ns, release):
    def calls(k8s):
        core, apps = k8s.client.CoreV1Api(), k8s.client.AppsV1Api()
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
        web = {"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template}}
        answers = [
            apps.create_namespaced_deployment(ns, web),
            apps.read_namespaced_deployment_scale("web", ns),
            apps.patch_namespaced_deployment_status("web", ns, {}),
            apps.list_namespaced_deployment(ns),
            apps.delete_collection_namespaced_deployment(ns),
            core.read_namespace_status(ns),
        ]
        return [type(answer).__name__ for answer in answers]

    with audit.requests() as seen:
        parsed_into = client(release).run(cluster, calls)

    methods = {"create": "POST", "patch": "PATCH", "deletecollection": "DELETE"}
    expected = []
    for event in (event for event in seen if event["userAgent"].endswith("/python")):
        profile = recognise(event["userAgent"]).profile
        request = Request(method=methods.get(event["verb"], "GET"), path=event["requestURI"], headers=Headers())
        assert profile.name == f"kubernetes-{release}"
        expected.append(profile.response_shape(target_of(request)).name)
    assert parsed_into == expected
