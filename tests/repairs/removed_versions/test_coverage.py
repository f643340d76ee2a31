"""Every alpha or beta resource that a known client has is translated, or refused with a reason."""

import re
from collections import defaultdict

from msgspec.structs import replace

from kubeshim.api.paths import api_root
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.repairs.removed_versions.table import removed

MOVED_FROM_EXTENSIONS = ("apps", "networking.k8s.io")


def served_versions(api):
    """Return the versions of each resource, by group and plural."""
    versions = defaultdict(list)
    for group in api.get("/apis")["groups"]:
        for api_version in (each["groupVersion"] for each in group["versions"]):
            for entry in api.request("GET", api_root(api_version)).json.get("resources", ()):
                versions[group["name"], entry["name"]].append(api_version)
    return versions


def test_each_one_whose_successor_is_served(shim, direct):
    served = served_versions(direct)
    known = {target for profile in shipped_profiles() for target in profile.resources()}
    outcomes = {}
    for target in known:
        groups = MOVED_FROM_EXTENSIONS if target.group == "extensions" else [target.group]
        successors = [each for group in groups for each in served[group, target.plural]]
        if not re.search("alpha|beta", target.version) or not successors or target.api_version in successors:
            continue
        if target.plural == "localsubjectaccessreviews":
            target = replace(target, namespace="default")
        assert direct.request("GET", target.path).code == 404
        answer = shim.request("GET", f"{target.path}?limit=1")
        if row := removed(target):
            # A review can only be created.
            assert answer.code == (405 if row.kind.endswith("Review") else 200), target
            assert answer.code == 405 or answer.json["apiVersion"] == target.api_version
        else:
            assert (answer.code, answer.json["reason"]) == (404, "NotFound"), target
            assert f"use {successors[0]}" in answer.json["message"]
        outcomes[target.api_version, target.plural] = answer.code
    assert outcomes["batch/v2alpha1", "cronjobs"] == 200
    assert {api_version for (api_version, _), code in outcomes.items() if code == 404} == {
        "discovery.k8s.io/v1alpha1",
        *(f"resource.k8s.io/v1alpha{number}" for number in (1, 2, 3)),
    }


def test_a_custom_resources_old_version_gets_a_reason_too(trace, widget):
    path = widget()
    traced = trace("GET", path.replace("/v1/", "/v1alpha1/"))
    assert (traced.code, traced.outcomes) == (404, [("removed-versions", "refused")])
    assert "use lab.test/v1" in traced.json["message"]


def test_a_resource_that_nothing_replaces_keeps_its_404(trace, direct):
    path = "/apis/settings.k8s.io/v1alpha1/podpresets"
    traced = trace("GET", path)
    assert (traced.answer.body, traced.notes) == (direct.request("GET", path).body, [])


def test_an_old_client_uses_alpha_versions(cluster, shim, direct, client, ns):
    def script(k8s):
        api = k8s.client.RbacAuthorizationV1alpha1Api()
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
        api.create_namespaced_role_binding(ns, {"metadata": {"name": "x"}, "roleRef": role})
        binding = api.read_namespaced_role_binding("x", ns)
        binding.subjects = [k8s.client.V1alpha1Subject(kind="User", name="u")]
        return api.replace_namespaced_role_binding("x", ns, binding).subjects[0].api_version

    assert client("11.0.0").fails(cluster, script).status == 404
    assert client("11.0.0").run(shim, script) == "rbac.authorization.k8s.io/v1alpha1"
    stored = direct.get(f"/apis/rbac.authorization.k8s.io/v1/namespaces/{ns}/rolebindings/x")
    assert stored["subjects"] == [{"kind": "User", "apiGroup": "rbac.authorization.k8s.io", "name": "u"}]


def test_writing_back_the_user_named_star_grants_nothing(shim, direct, ns):
    path = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{ns}/rolebindings"
    body = {"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "User", "name": "*"}]}
    direct.create(path, {"metadata": {"name": "x"}, **body})
    old = f"{path.replace('/v1/', '/v1alpha1/')}/x"
    view = shim.get(old)
    view["subjects"].append({"kind": "User", "name": "u"})
    shim.replace(old, view)
    assert [each["name"] for each in direct.get(f"{path}/x")["subjects"]] == ["*", "u"]
