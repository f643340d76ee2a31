import pytest

from kubeshim.lab.api import MERGE, at

WRITES = {
    "create": "api.create_namespaced_config_map(ns, {'metadata': {'name': 'y'}}, dry_run=True)",
    "replace": "api.replace_namespaced_config_map('x', ns, {'metadata': {'name': 'x'}}, dry_run=True)",
    "patch": "api.patch_namespaced_config_map('x', ns, {'data': None}, dry_run='true')",
    "delete": "api.delete_namespaced_config_map('x', ns, dry_run=True)",
    "delete collection": "api.delete_collection_namespaced_config_map(ns, dry_run=True)",
    "delete options": "api.delete_namespaced_config_map('x', ns, body=client.V1DeleteOptions(dry_run=['True']))",
}


@pytest.mark.parametrize("write", WRITES)
def test_true_is_a_dry_run(cluster, shim, direct, client, ns, config_map, write):
    script = f"api, ns = client.CoreV1Api(), {ns!r}\n{WRITES[write]}"
    before = direct.get(config_map)
    assert client("24.2.0").fails(cluster, script).status == 422
    client("24.2.0").run(shim, script)
    assert direct.get(at(ns, "configmaps"))["items"] == [{key: before[key] for key in ("metadata", "data")}]


@pytest.mark.parametrize(("value", "code"), [("All", 200), ("False", 422)])
def test_other_values_are_left_alone(trace, config_map, value, code):
    traced = trace("PATCH", f"{config_map}?dryRun={value}", {"data": None}, MERGE)
    assert (traced.code, traced.untouched) == (code, True)
