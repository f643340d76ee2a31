from types import SimpleNamespace

import pytest
import yaml

from kubeshim.lab.api import at
from kubeshim.lab.programs import conda_bin
from tests.support.charts import HELM_RELEASES, Helm
from tests.support.manifests import EXTENSIONS, NETWORKING, cron_job, deployment, ingress

every_helm = pytest.mark.parametrize(
    "version", ["3.19", *(pytest.param(each, marks=pytest.mark.slow) for each in ("3.9", "4.0", "4.2"))]
)

PICKS_THE_OLD_VERSION = """
{{- if .Capabilities.APIVersions.Has "extensions/v1beta1/Ingress" }}
apiVersion: extensions/v1beta1
spec: {backend: {serviceName: web, servicePort: 81}}
{{- else }}
apiVersion: networking.k8s.io/v1
spec: {defaultBackend: {service: {name: web, port: {number: 82}}}}
{{- end }}
kind: Ingress
metadata: {name: x}
"""


def old(number):
    return ingress(port=number), deployment(image=f"app:{number}"), cron_job(image=f"app:{number}")


def new(number):
    image = f"app:{number}"
    return ingress(NETWORKING, number), deployment("apps/v1", image), cron_job("batch/v1", image)


@pytest.fixture
def helm(version, ns, tmp_path):
    return Helm(version, ns, tmp_path)


@pytest.fixture
def stored(direct, ns):
    """The number that each object holds, by its uid."""

    def image_tag(pod):
        return int(pod["template"]["spec"]["containers"][0]["image"].partition(":")[2])

    readers = {
        at(ns, "ingresses", NETWORKING): lambda spec: spec["defaultBackend"]["service"]["port"]["number"],
        at(ns, "deployments", "apps/v1"): image_tag,
        at(ns, "cronjobs", "batch/v1"): lambda spec: image_tag(spec["jobTemplate"]["spec"]),
    }
    return lambda: {
        item["metadata"]["uid"]: read(item["spec"])
        for path, read in readers.items()
        for item in direct.get(path)["items"]
        if "deletionTimestamp" not in item["metadata"]
    }


@every_helm
def test_a_release_moves_between_versions_and_keeps_its_objects(helm, cluster, shim, stored):
    assert "no matches for kind" in helm(cluster, "install", helm.chart(*old(1)), check=False).stderr
    helm(shim, "install", helm.chart(*old(1)))
    uids = stored()
    assert list(uids.values()) == [1, 1, 1]

    steps = [
        (shim, "upgrade", helm.chart(*new(2)), 2),
        (cluster, "upgrade", helm.chart(*new(3)), 3),
        (shim, "rollback", "1", 1),
        (cluster, "upgrade", helm.chart(*new(5)), 5),
        (shim, "upgrade", helm.chart(*old(6)), 6),
        (shim, "rollback", "3", 3),
        (cluster, "upgrade", helm.chart(*new(8)), 8),
    ]
    for via, command, argument, number in steps:
        helm(via, command, argument)
        assert stored() == dict.fromkeys(uids, number), (command, number)
    helm(shim, "uninstall")
    assert stored() == {}


@every_helm
def test_a_change_of_version_within_a_group_keeps_the_object(helm, cluster, shim, stored):
    helm(shim, "install", helm.chart(ingress("networking.k8s.io/v1beta1", 1), deployment("apps/v1beta1", "app:1")))
    uids = stored()
    helm(shim, "upgrade", helm.chart(ingress(NETWORKING, 2), deployment("apps/v1", "app:2")))
    assert stored() == dict.fromkeys(uids, 2)
    helm(shim, "rollback")
    assert stored() == dict.fromkeys(uids, 1)
    helm(cluster, "uninstall")
    assert stored() == {}


@every_helm
def test_a_chart_that_now_picks_the_old_version_still_upgrades_directly(helm, cluster, shim, stored):
    chart = helm.chart(PICKS_THE_OLD_VERSION)
    helm(cluster, "install", chart)
    (uid,) = stored()
    helm(shim, "upgrade", chart)
    assert stored() == {uid: 81}
    helm(cluster, "upgrade", chart)
    assert stored() == {uid: 82}


@every_helm
def test_what_an_old_chart_drops_is_removed(helm, shim, direct, ns):
    helm(shim, "install", helm.chart(ingress(labels={"dropped": "yes"}), ingress(name="y"), cron_job()))
    helm(shim, "upgrade", helm.chart(ingress(), ingress(NETWORKING, name="xy")))

    left = {each["metadata"]["name"]: each for each in direct.get(at(ns, "ingresses", NETWORKING))["items"]}
    assert list(left) == ["x", "xy"]
    assert "dropped" not in left["x"]["metadata"]["labels"]
    assert direct.get(at(ns, "cronjobs", "batch/v1"))["items"] == []


@every_helm
def test_a_failed_upgrade_is_rolled_back_whole(helm, shim, stored, version):
    helm(shim, "install", helm.chart(ingress(port=1)))
    before = stored()
    invalid = cron_job("batch/v1", schedule="never")
    undo = "--atomic" if version.startswith("3") else "--rollback-on-failure"
    failed = helm(shim, "upgrade", helm.chart(ingress(NETWORKING, 2), invalid), undo, check=False)
    assert "has been rolled back" in failed.stderr
    assert stored() == before


@pytest.mark.parametrize("driver", ["secret", pytest.param("configmap", marks=pytest.mark.slow)])
def test_helm_reads_back_what_it_wrote_and_directly_the_translation(cluster, shim, stored, ns, tmp_path, driver):
    helm = Helm("3.19", ns, tmp_path, driver)
    hook = ingress(name="hook", annotations={"helm.sh/hook": "pre-delete"})
    helm(shim, "install", helm.chart(ingress(port=1), hook))
    (uid,) = stored()

    for part in ("manifest", "hooks"):
        assert NETWORKING not in helm(shim, f"get {part}").stdout
        translated = helm(cluster, f"get {part}").stdout
        assert f"# kubeshim translated this from {EXTENSIONS}\napiVersion: {NETWORKING}\n" in translated
    helm(shim, "upgrade", helm.chart(ingress(NETWORKING, 2)))
    assert stored() == {uid: 2}


def test_without_the_repair_helm_deletes_the_object(serve, stored, ns, tmp_path):
    helm, unguarded = Helm("3.19", ns, tmp_path), serve("--disable", "helm-deletes")
    helm(unguarded, "install", helm.chart(ingress()))
    helm(unguarded, "upgrade", helm.chart(ingress(NETWORKING)))
    assert stored() == {}


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.19", "4.2"])
def test_helm_can_wait_for_old_objects(helm, shim, stored):
    for command, argument in (
        ("install", helm.chart(ingress(), cron_job())),
        ("upgrade", helm.chart(ingress(NETWORKING))),
    ):
        helm(shim, command, argument, "--wait", "--timeout=60s")
    assert list(stored().values()) == [80]
    helm(shim, "rollback", "--wait", "--timeout=60s")
    helm(shim, "uninstall", "--wait", "--timeout=60s")
    assert stored() == {}


@pytest.fixture
def embedded_helm(ns, tmp_path, monkeypatch):
    """Helm's own code, as a program may embed it: under a User-Agent that does not name it, and with no compression."""
    original = conda_bin("kubernetes-helm", HELM_RELEASES["3.19"]) / "helm"
    (tmp_path / "helm").write_bytes(original.read_bytes().replace(b"Helm/", b"Ship/"))
    (tmp_path / "helm").chmod(0o755)
    monkeypatch.setattr("tests.support.charts.conda_bin", lambda *_: tmp_path)
    helm = Helm("3.19", ns, tmp_path)

    def run(via, *arguments, **options):
        config = yaml.safe_load(via.kubeconfig.read_text())
        for entry in config["clusters"]:
            entry["cluster"]["disable-compression"] = True
        uncompressed = SimpleNamespace(kubeconfig=tmp_path / "kubeconfig")
        uncompressed.kubeconfig.write_text(yaml.safe_dump(config))
        return helm(uncompressed, *arguments, **options)

    run.chart = helm.chart
    return run


def test_a_program_that_embeds_helm_keeps_its_objects(embedded_helm, shim, stored):
    embedded_helm(shim, "install", embedded_helm.chart(ingress(port=1)))
    (uid,) = stored()
    for number, version in enumerate((NETWORKING, EXTENSIONS), 2):
        embedded_helm(shim, "upgrade", embedded_helm.chart(ingress(version, number)))
        assert stored() == {uid: number}


@pytest.mark.parametrize(("version", "program"), [("3.19", "helm"), ("3.19", "embedded_helm")])
def test_without_a_record_helm_gets_no_object_through_a_removed_version(
    request, cluster, shim, direct, stored, ns, version, program
):
    """To kubeshim, a release whose records are gone is like one of the `sql` driver, which needs a database."""
    helm = request.getfixturevalue(program)
    helm(cluster, "install", helm.chart(ingress(NETWORKING, 1)))
    direct.delete(at(ns, "secrets"))
    before = stored()
    refused = helm(shim, "upgrade", helm.chart(ingress(port=2)), "--install", check=False)
    assert "no record of its release can be read" in refused.stderr
    assert stored() == before != {}
