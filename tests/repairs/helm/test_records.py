"""Requests as Helm makes them, for records and manifests that a real chart would be slow to bring about."""

import gzip
import json
import random
from base64 import b64decode, b64encode
from dataclasses import replace

import pytest

from kubeshim.api.helm import MAX_RELEASE_BYTES
from kubeshim.api.yaml_files import load
from kubeshim.lab.api import JSON, at
from kubeshim.repairs.helm_records.manifests import moved
from tests.support.charts import release_record
from tests.support.manifests import EXTENSIONS, NETWORKING, as_text, cron_job, deployment, ingress

HELM, KUBECTL = "Helm/3.19.0", "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
OPERATOR = "operator/v0.0.0 (linux/amd64) kubernetes/$Format"
MOVED = as_text(ingress(NETWORKING))
IN_A_LIST = as_text({"apiVersion": "v1", "kind": "List", "items": [cron_job(), ingress(NETWORKING)]})
AS_PEOPLE_WRITE = f"---\r\n# a.yaml\r\n'kind' : &k Ingress\r\napiVersion: '{NETWORKING}'\r\nmetadata:\r\n  name: x\r\n"


@pytest.fixture
def helm(shim):
    return replace(shim, user_agent=HELM)


@pytest.fixture
def delete(shim, direct, ns):
    """Delete an Ingress of Helm's through its removed version. Return the answer, and whether the Ingress is kept."""
    annotations = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": ns}
    direct.create(at(ns, "ingresses", NETWORKING), ingress(NETWORKING, annotations=annotations))

    def run(*records, user_agent=HELM, token=shim.token):
        for record in records:
            direct.create(at(ns, "secrets"), record)
        caller = replace(shim, user_agent=user_agent, token=token)
        answer = caller.request("DELETE", at(ns, "ingresses/x", EXTENSIONS), headers={"Accept": JSON})
        return answer, direct.request("GET", at(ns, "ingresses/x", NETWORKING)).code == 200

    return run


def manifest_of(record):
    return json.loads(gzip.decompress(b64decode(b64decode(record["data"]["release"]))))["manifest"]


@pytest.mark.parametrize(
    ("revisions", "user_agent", "is_kept"),
    [
        ([("pending-upgrade", MOVED)], HELM, True),
        ([("pending-rollback", IN_A_LIST)], "terraform-provider-helm/v0.0.0 (linux/amd64) kubernetes/$Format", True),
        ([("pending-upgrade", AS_PEOPLE_WRITE)], OPERATOR, True),
        ([*[("failed", "")] * 9, ("pending-upgrade", MOVED)], HELM, True),
        ([("pending-upgrade", MOVED)], "deployer/2", True),
        ([("pending-upgrade", MOVED)], KUBECTL, False),
        ([("pending-upgrade", MOVED)], "OpenAPI-Generator/99.0.0/python", False),
        ([("pending-upgrade", MOVED)], "curl/8.5.0", False),
        ([("pending-upgrade", MOVED)], "", False),
        ([("deployed", MOVED)], HELM, False),
        ([("pending-upgrade", MOVED), ("uninstalling", MOVED)], HELM, False),
        ([("pending-upgrade", as_text(ingress(NETWORKING, namespace="elsewhere")))], HELM, False),
        ([("pending-upgrade", as_text(ingress("networking.lab.test/v1")))], HELM, False),
    ],
)
def test_only_the_last_revision_while_it_is_pending_keeps_an_object(delete, revisions, user_agent, is_kept):
    records = (release_record(number, *revision) for number, revision in enumerate(revisions, 1))
    answer, kept = delete(*records, user_agent=user_agent)
    assert (answer.code, kept) == (200, is_kept)


@pytest.mark.parametrize("user_agent", [HELM, OPERATOR])
def test_a_record_that_the_caller_cannot_see_deletes_nothing(delete, user_who_may, user_agent):
    caller = user_who_may(ingresses=["get", "delete"])
    answer, kept = delete(release_record(1, "pending-upgrade", ""), token=caller.token, user_agent=user_agent)
    assert (answer.code, kept, "no record of its release" in answer.json["message"]) == (403, True, True)


@pytest.mark.usefixtures("delete")
@pytest.mark.parametrize(
    ("verbs", "user_agent", "encoding", "code"),
    [
        (["get", "delete"], OPERATOR, "identity", 403),
        (["get", "delete"], "deployer/2", "gzip", 403),
        (["get", "delete"], "deployer/2", "identity", 403),
        (["get", "update"], OPERATOR, "gzip", 200),
        (["get", "delete"], "python-requests/2.32.0", "gzip, deflate", 200),
        (["get", "delete"], "Kubernetes Java Client/13.0.0-SNAPSHOT", "gzip", 200),
    ],
)
def test_without_a_record_only_a_possible_helm_that_may_delete_the_object_cannot_read_it(
    shim, user_who_may, ns, verbs, user_agent, encoding, code
):
    caller = replace(shim, user_agent=user_agent, token=user_who_may(ingresses=verbs).token)
    headers = {"Accept": JSON, "Accept-Encoding": encoding}
    assert caller.request("GET", at(ns, "ingresses/x", EXTENSIONS), headers=headers).code == code


@pytest.mark.parametrize(("manifest", "code"), [(None, 409), (" " * MAX_RELEASE_BYTES, 413)], ids=["damaged", "huge"])
def test_a_pending_record_that_cannot_be_read_deletes_nothing(delete, manifest, code):
    record = release_record(1, "pending-upgrade", manifest)
    if manifest is None:
        record["data"]["release"] = b64encode(b"damaged").decode()
    answer, kept = delete(record)
    assert (answer.code, kept) == (code, True)


def test_a_record_in_current_versions_is_sent_as_it_is(trace, direct, ns):
    api = replace(direct, user_agent=HELM)
    assert trace("POST", at(ns, "secrets"), release_record(1, "deployed", MOVED), api=api).untouched


def test_the_copy_of_what_helm_wrote_lapses_when_someone_edits_the_release(helm, direct, ns):
    written = release_record(1, "deployed", as_text(ingress()))
    path = at(ns, f"secrets/{written['metadata']['name']}")
    helm.create(at(ns, "secrets"), written)
    assert helm.get(path)["data"] == written["data"]
    assert load(manifest_of(direct.get(path)), "manifest") == [ingress(NETWORKING)]

    direct.patch(path, {"data": release_record(1, "deployed", "edited")["data"]})
    assert manifest_of(helm.get(path)) == "edited"


def test_a_record_with_no_room_for_both_forms_is_stored_as_written(helm, direct, ns):
    noise = b64encode(random.Random(1).randbytes(450_000)).decode()
    written = release_record(1, "deployed", f"{as_text(ingress())}---\n# {noise}\n")
    assert helm.create(at(ns, "secrets"), written)["data"] == written["data"]


def test_other_documents_keep_their_text():
    others = (
        "# Source: a.yaml\nkind: ConfigMap  # on purpose\ndata: {kind: Deployment}\n---\nkind: Deployment\n- broken\n"
    )
    newer = deployment("apps/v1")
    newer["spec"]["template"]["spec"]["hostUsers"] = False
    manifest = others + as_text(newer)

    result = moved(manifest, {"Deployment"}, lambda _: EXTENSIONS)
    assert result.startswith(others)
    assert load(result.removeprefix(others), "manifest") == [newer | {"apiVersion": EXTENSIONS}]


def test_an_object_is_not_moved_to_a_version_that_lacks_one_of_its_fields():
    policy = {"apiVersion": NETWORKING, "kind": "NetworkPolicy", "metadata": {"name": "x"}}
    one_port, many = (
        as_text(policy | {"spec": {"ingress": [{"ports": [each]}]}}) for each in ({"port": 1}, {"endPort": 9})
    )
    assert EXTENSIONS in moved(one_port, {"NetworkPolicy"}, lambda _: EXTENSIONS)
    assert moved(many, {"NetworkPolicy"}, lambda _: EXTENSIONS) == many


@pytest.mark.parametrize("copies", [4_000, 50_000], ids=["much YAML", "many documents"])
def test_a_small_record_that_inflates_to_too_much_is_not_read(trace, direct, ns, delete, copies):
    written = release_record(1, "pending-upgrade", as_text(ingress()) * copies)
    traced = trace("POST", at(ns, "secrets"), written, api=replace(direct, user_agent=HELM))
    assert (traced.json["data"], traced.outcomes) == (written["data"], [("helm-records", "reported")])
    answer, kept = delete()
    assert (answer.code, kept) == (413, True)


def test_only_helm_3_is_shown_a_revision_in_other_groups(helm, direct, ns):
    first = release_record(1, "superseded", as_text(ingress()))
    for record in (first, release_record(2, "deployed", MOVED)):
        direct.create(at(ns, "secrets"), record)
    path = at(ns, f"secrets/{first['metadata']['name']}")
    assert load(manifest_of(helm.get(path)), "manifest") == [ingress(NETWORKING)]
    operator = replace(helm, user_agent=OPERATOR)
    assert operator.get(path)["data"] == first["data"]
