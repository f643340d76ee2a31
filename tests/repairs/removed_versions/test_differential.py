"""The same calls go to a real apiserver that served the version, and through kubeshim to the current one."""

import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from tests.repairs.removed_versions.samples import ROWS, samples_of
from tests.repairs.removed_versions.transcript import Transcript, differences

# `make differential` names all six.
SERVERS = os.environ.get("KUBESHIM_OLD_SERVERS", "1.17 1.24").split()
EVERY_VERSION = "--runtime-config=api/all=true"
FLAGS = {
    "1.21": [EVERY_VERSION],
    "1.29": [
        EVERY_VERSION,
        "--feature-gates=ValidatingAdmissionPolicy=true,MultiCIDRServiceAllocator=true,VolumeAttributesClass=true",
    ],
    "1.34": [EVERY_VERSION],
}
# A bug in 1.17 itself makes these fail there.
BROKEN_APPLY = {("1.17", "APIService"), ("1.17", "CertificateSigningRequest")}
BROKEN_PATCH = {("1.17", "ControllerRevision")}
# The script waits for a status that no controller of that release wrote.
NEVER_SETTLES = {("1.17", "FlowSchema")}

# docs/removed-versions.md explains these. Each is a pattern for "<server> <kind> <step> <path>", to which "=<value>"
# may be added where kubeshim chooses the value.
ONLY_THROUGH_KUBESHIM = (
    r"1\.17 Ingress .*\.pathType=ImplementationSpecific",
    r"1\.17 CertificateSigningRequest 0 .*\.(signerName=lab\.test/signer|status=True|lastTransitionTime=.*)",
    r"1\.17 CertificateSigningRequest 1 .*\.signerName=kubernetes\.io/kube-apiserver-client-kubelet",
    r"1\.17 CertificateSigningRequest 2 .*\.signerName=kubernetes\.io/kubelet-serving",
    r"1\.17 PriorityClass .*\.preemptionPolicy",
    r"1\.17 CSIDriver .*\.(storageCapacity|fsGroupPolicy|requiresRepublish)",
    r"1\.29 VolumeAttributesClass .*\.metadata\.(finalizers|deletionTimestamp|deletionGracePeriodSeconds)",
    r"1\.17 EndpointSlice .*\.nodeName",
    r".* DaemonSet . stored after .*\.maxSurge",
    r".* StatefulSet . stored after .*\.(persistentVolumeClaimRetentionPolicy|availableReplicas)",
    r".* CSIDriver . stored after .*\.seLinuxMount",
    # Sample 2 asks for pruning, and must be stored as it was.
    r".* CustomResourceDefinition [01] stored after .*\.(x-kubernetes-preserve-unknown-fields|nullable|schema)",
    r".* CustomResourceDefinition [01] stored after .*\.metadata\.annotations(\.kubeshim/preserve-unknown-fields)?",
)
ONLY_ON_THE_OLD_SERVER = (
    r".* CustomResourceDefinition [01] stored after .*\.spec\.preserveUnknownFields",
    r".* HorizontalPodAutoscaler 2 (?!stored).*\.metadata\.annotations",
)
CHANGED = (
    r"1\.(17|21) (CronJob|EndpointSlice|NetworkPolicy) .*\.metadata\.generation",
    r".* (Ingress|PriorityLevelConfiguration) 0 invalid create .*\.(message|group)",
    r".* SelfSubjectRulesReview .*\.status\.(resourceRules|nonResourceRules).*",
    r"1\.21 PodDisruptionBudget 0 .*patch 2.*\.matchLabels\.queue",
)


def minor(server):
    return int(server.split(".")[1])


CASES = [
    pytest.param(server, row, id=f"{server}-{row.api_version}-{row.kind}")
    for server in SERVERS
    for row in ROWS
    if row.known_to(minor(server)) and (server, row.kind) not in NEVER_SETTLES
]


@pytest.fixture(scope="module")
def old_servers(cluster_of):
    """Other tests need 1.17 too. The rest run one at a time: the cases come server by server."""
    running = None
    with ExitStack() as stack:

        def start(server):
            nonlocal running
            if server == "1.17":
                return cluster_of(server)
            if running is None or running.version != server:
                stack.close()
                running = stack.enter_context(ControlPlane(server, FLAGS.get(server, ())))
            return running

        yield start


def serves(api, api_version, plural):
    answer = api.request("GET", f"/apis/{api_version}")
    return answer.code == 200 and any(entry["name"] == plural for entry in answer.json["resources"])


def is_documented(where, old, new):
    patterns = CHANGED + (ONLY_THROUGH_KUBESHIM if old is None else ONLY_ON_THE_OLD_SERVER if new is None else ())
    return any(re.fullmatch(pattern, f"{where}={new}" if "=" in pattern else where) for pattern in patterns)


@pytest.mark.parametrize(("server", "row"), CASES)
def test_answers_and_stored_objects_agree(old_servers, shim, direct, ns, server, row):
    old = old_servers(server).api
    assert serves(old, row.api_version, row.plural)
    assert not serves(direct, row.api_version, row.plural)
    old.create("/api/v1/namespaces", {"metadata": {"name": ns}})
    has_both = serves(old, row.successor, row.plural)
    can = {"applies": (server, row.kind) not in BROKEN_APPLY, "patches": (server, row.kind) not in BROKEN_PATCH}
    samples = [sample for sample in samples_of(row) if sample.since <= minor(server)]

    expected = Transcript(old, has_both and old, row, ns, **can).play(samples)
    actual = Transcript(shim, has_both and direct, row, ns, **can).play(samples)

    failed = [step for step, answer in expected.steps.items() if answer["code"] >= 300]
    assert [step for step in failed if not re.search("invalid|second|stale|missing|after delete", step)] == []
    found = [
        (step, path, before, after)
        for step in expected.steps
        for path, before, after in differences(expected.steps[step], actual.steps[step])
        if not is_documented(f"{server} {row.kind} {step} {path}", before, after)
    ]
    assert found == []
    for step, theirs in expected.warnings.items():
        if row.is_alpha:
            assert any("is an alpha version" in warning for warning in actual.warnings[step])
            continue
        (deprecation,) = (
            warning for warning in actual.warnings[step] if f"unavailable in v1.{row.life.gone}+" in warning
        )
        assert all(deprecation.startswith(re.split(r'; use|"$', each)[0]) for each in theirs if "unavailable" in each)


def test_only_what_the_server_lacks_is_translated_and_an_upgrade_is_followed(old_servers, serve):
    """It comes after the comparisons, so as to upgrade the server that they are done with."""
    upgraded = old_servers("1.24")
    jobs = at("default", "cronjobs", "batch/v1beta1")
    (sample,) = samples_of(next(row for row in ROWS if row.kind == "CronJob"))
    listing, watching = (serve(kubeconfig=upgraded.kubeconfig) for _ in range(2))
    listing.create(jobs, {"metadata": {"name": "x"}, **sample.fields})
    assert watching.get(f"{jobs}/x")["metadata"]["managedFields"][0]["apiVersion"] == "batch/v1beta1"
    assert listing.get("/apis/extensions/v1beta1/ingresses")["apiVersion"] == "extensions/v1beta1"
    assert listing.get("/apis/policy/v1beta1/podsecuritypolicies")["items"] == []
    upgraded.version = "1.34"
    upgraded.restart_apiserver()
    assert upgraded.api.request("GET", jobs).code == 404
    assert listing.get(f"{jobs}/x")["apiVersion"] == "batch/v1beta1"
    with watching.stream(f"{jobs}?watch=1") as lines:
        assert json.loads(lines.readline())["object"]["apiVersion"] == "batch/v1beta1"


def test_the_six_servers_cover_every_row():
    assert all(any(row.known_to(release) for release in (17, 21, 24, 25, 29, 34)) for row in ROWS)


def test_the_docs_list_every_row():
    lines = (Path(__file__).parents[3] / "docs/removed-versions.md").read_text().splitlines()
    cells = [[cell.strip().split(", ") for cell in line.split("|")[1:4]] for line in lines if line.startswith("| 1.")]
    for row in ROWS:
        named = (f"1.{row.life.gone}", row.api_version, row.kind)
        assert any(all(name in cell for name, cell in zip(named, line, strict=True)) for line in cells), named
