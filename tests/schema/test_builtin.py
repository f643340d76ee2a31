import pytest

from kubeshim.api.paths import Target
from kubeshim.schema import builtin
from kubeshim.schema.shapes import ANY
from tools.openapi import read_release


def shape_at(resource, path=""):
    group, version, plural, *subresource = resource.split("/")
    shape = builtin.shape_of(Target("get", group, version, plural, subresource="".join(subresource)))
    for step in path.split():
        shape = shape.child(step)
    return shape


def test_the_shipped_schema_is_the_real_servers(direct):
    served = read_release(direct.get("/openapi/v2"), known=())
    shipped = builtin.ARCHIVE.release(f"1.{builtin.newest_minor()}")
    # Other tests add custom resources.
    built_in = {key: model for key, model in served["resources"].items() if model.startswith("io.k8s.")}

    assert direct.get("/version")["minor"] == str(builtin.newest_minor())
    assert len(built_in) > 90
    assert built_in == {key: shipped["resources"][key] for key in built_in}
    for name, model in served["models"].items():
        assert not name.startswith("io.k8s.") or model == shipped["models"][name]


def test_kinds_are_those_in_discovery(direct):
    for group, root in ("", "/api/v1"), ("apps", "/apis/apps/v1"):
        for entry in direct.get(root)["resources"]:
            plural, _, subresource = entry["name"].partition("/")
            target = Target("get", group, "v1", plural, subresource=subresource)
            is_stream = target.is_connection or subresource == "log"
            assert builtin.kind_of(target) == ("" if is_stream else entry["kind"])


@pytest.mark.parametrize(
    ("resource", "path", "form"),
    [
        ("/v1/secrets", "data key", "bytes"),
        ("/v1/secrets", "stringData key", "string"),
        ("/v1/events", "eventTime", "microtime"),
        ("/v1/pods", "metadata creationTimestamp", "time"),
        ("/v1/pods", "spec overhead cpu", "any"),
        ("/v1/services", "spec ports [] targetPort", "any"),
        ("apps/v1/deployments/scale", "status selector", "string"),
        ("extensions/v1beta1/deployments/scale", "status selector", "map"),
    ],
)
def test_forms(resource, path, form):
    assert shape_at(resource, path).form == form


@pytest.mark.parametrize(
    ("path", "keys", "merges", "merge_key"),
    [
        ("spec containers [] ports", ("containerPort", "protocol"), True, "containerPort"),
        ("spec volumes", ("name",), True, "name"),
        ("metadata finalizers", (), True, ""),
        ("spec tolerations", (), False, ""),
    ],
)
def test_lists(path, keys, merges, merge_key):
    shape = shape_at("/v1/pods", path)
    assert (shape.keys, shape.merges, shape.merge_key) == (keys, merges, merge_key)


def test_a_removed_version_is_old_all_the_way_down():
    container = "spec template spec initContainers []"
    assert "restartPolicy" in shape_at("apps/v1/deployments", container).fields
    assert "restartPolicy" not in shape_at("extensions/v1beta1/deployments", container).fields
    assert "image" in shape_at("extensions/v1beta1/deployments", container).fields


def test_every_built_in_resource_has_a_shape_and_no_other_has():
    assert all(builtin.shape_of(target).fields["kind"].form == "string" for target in builtin.targets())
    assert shape_at("/v1/pods") is shape_at("/v1/pods/status")
    assert shape_at("example.com/v1/widgets") is ANY
