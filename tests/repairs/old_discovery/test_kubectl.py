import pytest

from kubeshim.lab.api import at
from tests.support.manifests import EXTENSIONS, NETWORKING, as_text, cron_job, deployment, ingress


def on_each_kubectl(*quick):
    versions = ("1.17", "1.21", "1.34")
    marked = [each if each in quick else pytest.param(each, marks=pytest.mark.slow) for each in versions]
    return pytest.mark.parametrize("version", marked)


@pytest.fixture
def run(kubectl, shim, ns, version):
    def run(command, *documents, via=shim, check=True):
        return kubectl(via, "-n", ns, *command.split(), version=version, input=as_text(*documents), check=check)

    return run


@on_each_kubectl("1.34")
def test_old_manifests_are_applied_compared_described_and_rolled_out(run, cluster, direct, ns):
    first = deployment(), ingress(), cron_job()
    assert "no matches for kind" in run("apply -f-", *first, via=cluster, check=False).stderr
    run("apply -f-", *first)
    assert run("diff -f-", *first).stdout == ""

    second = deployment(image="app:2"), ingress(port="web")
    difference = run("diff -f-", *second, check=False)
    changes = {" ".join(line.split()) for line in difference.stdout.splitlines()}
    assert changes >= {"+ - image: app:2", "- servicePort: 80", "+ servicePort: web"}
    run("apply -f-", *second)
    run("scale deployments.extensions/x --replicas=3 --current-replicas=1")
    run("rollout restart -f-", deployment())
    assert "Waiting for deployment" in run("rollout status --watch=false -f-", deployment()).stdout
    assert "0 3 * * *" in run("describe -f-", *first).stdout
    assert run("get -f- -o custom-columns=:spec.backend.servicePort", ingress()).stdout.strip() == "web"

    stored = direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]
    assert (stored["replicas"], stored["template"]["spec"]["containers"][0]["image"]) == (3, "app:2")
    assert "kubectl.kubernetes.io/restartedAt" in stored["template"]["metadata"]["annotations"]
    backend = direct.get(at(ns, "ingresses/x", NETWORKING))["spec"]["defaultBackend"]
    assert backend == {"service": {"name": "web", "port": {"name": "web"}}}


@on_each_kubectl("1.34")
def test_bare_kinds_and_short_names_keep_their_meaning(run, cluster):
    run("apply -f-", deployment(), ingress(), cron_job())
    for command in ("get all -o name", "get deploy,Ingress,ing,cj x -o custom-columns=:apiVersion"):
        through, directly = run(command), run(command, via=cluster)
        assert (through.stdout, through.stderr) == (directly.stdout, directly.stderr)
        assert "apps" in through.stdout


@on_each_kubectl("1.17", "1.34")
def test_a_typo_is_rejected_on_a_create_and_on_an_update(run, direct, ns):
    misspelt_port = ingress()
    misspelt_port["spec"]["backend"]["serviceport"] = 81
    typos = {"suspended": cron_job(suspended=True), "serviceport": misspelt_port, "replica": deployment(replica=2)}

    def stored():
        paths = at(ns, "cronjobs", "batch/v1"), at(ns, "ingresses", NETWORKING), at(ns, "deployments", "apps/v1")
        return [item for path in paths for item in direct.get(path)["items"]]

    for _ in ("create", "update"):
        before = stored()
        for typo, document in typos.items():
            error = run("apply -f-", document, check=False).stderr
            assert any(typo in part[:40] for part in error.split("unknown field")[1:]), error
        assert stored() == before
        run("apply -f-", cron_job(), ingress(), deployment())


@on_each_kubectl("1.34")
def test_apply_clears_what_a_new_strategy_excludes(run, direct, ns):
    run("apply -f-", deployment())
    run("apply -f-", deployment(strategy={"type": "Recreate"}))
    assert direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["strategy"] == {"type": "Recreate"}


@on_each_kubectl("1.17", "1.34")
def test_explain_tells_of_the_old_fields(run):
    backend = run(f"explain ingress.spec.backend --api-version={EXTENSIONS}").stdout
    assert "serviceName" in backend
    assert "servicePort" in backend
    assert "DEPRECATED" in run("explain cronjob --api-version=batch/v1beta1").stdout


@on_each_kubectl("1.34")
def test_prune_keeps_an_object_that_moved_and_deletes_one_that_was_dropped(run, direct, ns, version):
    option = "allowlist" if version == "1.34" else "whitelist"
    prune = f"apply -f- --prune --all --prune-{option}={EXTENSIONS}/Ingress --prune-{option}={NETWORKING}/Ingress"

    def uids():
        items = direct.get(at(ns, "ingresses", NETWORKING))["items"]
        # kubectl 1.17 prunes in the foreground, which only a garbage collector would finish.
        standing = [item["metadata"] for item in items if "deletionTimestamp" not in item["metadata"]]
        return {each["name"]: each["uid"] for each in standing}

    run(prune, ingress(), ingress(name="dropped"))
    kept = {"x": uids()["x"]}
    for api_version in (NETWORKING, EXTENSIONS):
        run(prune, ingress(api_version, port=81))
        assert uids() == kept
        assert direct.get(at(ns, "ingresses/x", NETWORKING))["spec"] == ingress(NETWORKING, port=81)["spec"]
