import pytest

from kubeshim.api.paths import Target
from kubeshim.clients.common import common_profile
from kubeshim.clients.profile import Profile
from kubeshim.clients.recognise import recognise
from kubeshim.clients.shipped import ARCHIVE, shipped_profile, shipped_profiles

PODS = Target("list", "", "v1", "pods")


@pytest.mark.parametrize(
    ("user_agent", "label", "profile", "minor"),
    [
        ("OpenAPI-Generator/23.3.0/python", "python/23.3.0", "kubernetes-23.3.0", 23),
        ("OpenAPI-Generator/11.0.0/python", "python/11.0.0", "kubernetes-11.0.0", 15),
        ("Swagger-Codegen/10.0.1/python", "python/10.0.1", "kubernetes-10.0.1", 14),
        ("OpenAPI-Generator/10.0.1/python", "python/10.0.1", "kubernetes_asyncio-10.0.1", 14),
        ("OpenAPI-Generator/33.3.0+snapshot/python", "python/33.3.0+snapshot", "kubernetes_asyncio-34.3.3", 34),
        ("OpenAPI-Generator/23.3.0a1/python", "python/23-pre", "kubernetes-23.3.0", 23),
        ("OpenAPI-Generator/23.0.0-snapshot/python", "python/23-pre", "kubernetes-23.3.0", 23),
        ("OpenAPI-Generator/24.1.0b1/python", "python/24-pre", "kubernetes-24.2.0", 24),
        ("kubectl/v1.17.5 (linux/amd64) kubernetes/e0fccaf", "kubectl/1.17", None, 17),
        ("kubectl.exe/v1.30.2-eks-1552ad0 (windows/amd64) kubernetes/3968350", "kubectl/1.30", None, 30),
        ("kube-scheduler/v1.34.3 (linux/arm64) kubernetes/df11db1/scheduler", "client-go/1.34", "client-go-1.34", 34),
        ("kubelet/v1.99.0 (linux/amd64) kubernetes/df11db1", "client-go/1.99", None, 99),
        ("operator/v1.20.0 (linux/amd64) kubernetes/$Format", "client-go/1.20", None, 20),
        ("kubernetes-client-javascript/2.0.2", "client-node/2.0.2", "client-node-2.0.2", 36),
        ("kubernetes-client-javascript/99.0.0", "client-node", None, None),
        ("operator/v0.0.0 (linux/amd64) kubernetes/$Format", "client-go", None, None),
        ("kubectl/v1.100000.0 (linux/amd64) kubernetes/e0fccaf", "kubectl", None, None),
        ("OpenAPI-Generator/1.0.0/python", "other", None, None),
        ("OpenAPI-Generator/2.0.0-snapshot/python", "other", None, None),
        ("OpenAPI-Generator/23.99.0/python", "other", None, None),
        ("OpenAPI-Generator/23.3.0/java", "other", None, None),
        ("", "other", None, None),
    ],
)
def test_user_agents(user_agent, label, profile, minor):
    client = recognise(user_agent)
    assert (client.label, client.profile and client.profile.name, client.kubernetes_minor) == (label, profile, minor)


def test_the_view_for_a_shared_user_agent_suits_each_sender():
    shared = [
        own
        for own in shipped_profiles()
        if own.library == "python" and recognise(own.user_agent).profile.name != own.name
    ]
    assert len(shared) > 10
    for own in shared:
        common = recognise(own.user_agent).profile
        for key, answers in own.document["resources"].items():
            assert answers.items() <= common.document["resources"][key].items()
        for name, model in own.document["models"].items():
            shared = common.document["models"][name]
            assert shared["fields"].items() <= model["fields"].items()
            assert set(model.get("required", ())) & shared["fields"].keys() <= set(shared["required"])


def test_a_common_profile_requires_what_any_requires_and_knows_what_all_know():
    def profile(fields, required, allowed):
        model = {"fields": dict.fromkeys(fields, "string"), "required": required, "allowed": allowed}
        tables = {"resources": {"/api/v1/pods": {"list": "M"}}, "models": {"M": model}}
        return Profile("p", shipped_profile("kubernetes-11.0.0").document | tables)

    first = profile("abc", ["a"], {"a": ["x", "y"]})
    second = profile("abd", ["b", "d"], {"a": ["y", "z"], "b": ["w"]})
    model = common_profile([first, second]).response_shape(PODS)

    assert model.required == {"a", "b"}
    assert {name: field.allowed for name, field in model.fields.items()} == {"a": {"y"}, "b": {"w"}}


def test_shapes_are_shared_between_calls():
    profile = recognise("OpenAPI-Generator/23.3.0/python").profile
    pod = profile.object_shape(Target("patch", "", "v1", "pods", "ns", "name", "status"))
    assert pod.name == "V1Pod"
    assert profile.response_shape(Target("watch", "", "v1", "pods", "ns", "name")).fields["items"].entry is pod
    assert recognise("OpenAPI-Generator/23.3.0b1/python").profile.object_shape(PODS) is pod


@pytest.mark.parametrize(
    ("target", "model"),
    [
        (Target("create", "", "v1", "pods", "ns", "name", "binding"), "V1Binding"),
        (Target("delete", "apps", "v1", "deployments", "ns", "name"), "V1Deployment"),
        (Target("create", "authentication.k8s.io", "v1", "tokenreviews"), "V1TokenReview"),
        (Target("create", "apps", "v1beta1", "deployments", "ns", "name", "rollback"), None),
        (Target("get", "", "v1", "pods", "ns", "name", "log"), None),
        (Target("get", "example.com", "v1", "widgets", "ns", "name"), None),
        (Target("get", "{group}", "{version}", "{plural}", "ns", "name"), None),
    ],
)
def test_object_shapes(target, model):
    shape = shipped_profile("kubernetes-11.0.0").object_shape(target)
    assert (shape and shape.name) == model


def test_releases_are_in_order_and_stay_small():
    for package in ("kubernetes", "kubernetes_asyncio"):
        versions = [tuple(map(int, profile.version.split("."))) for profile in shipped_profiles(package)]
        assert versions == sorted(versions)
        assert {version[0] for version in versions} >= {*range(8, 13), *range(18, 38)}
    assert sum(file.stat().st_size for file in ARCHIVE.folder.iterdir()) < 2_000_000
