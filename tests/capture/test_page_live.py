"""The page and the text report of real traffic: the real apiserver, behind a relay that cuts and hangs."""

import http.client
import json
from contextlib import closing, suppress

import pytest
from playwright.sync_api import expect

from kubeshim.capture.bodies import KEPT_BYTES
from kubeshim.capture.report import page as page_module
from kubeshim.cli import main
from kubeshim.lab.api import at
from kubeshim.lab.waiting import wait_for
from tests.capture.browser import selected, totals
from tests.capture.offline import findings, records, report
from tests.support.balancer import balancing

POD = {"containers": [{"name": "app", "image": "shop:1"}]}


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "capture.jsonl"


@pytest.fixture
def relay(cluster):
    with balancing(cluster.port) as started:
        yield started


@pytest.fixture
def shim(serve, cluster, relay, capture):
    kubeconfig = cluster.write_kubeconfig(cluster.admin_token, cluster={"server": f"https://127.0.0.1:{relay.port}"})
    return serve("--capture", capture, kubeconfig=kubeconfig)


def recorded(capture, requests):
    wait_for(lambda: capture.read_bytes().count(b'{"type":"exchange"') >= requests, "the records")
    return capture


@pytest.mark.parametrize(("ending", "cause"), [("expires", "too old resource version"), ("is cut", "cut short")])
def test_one_failed_watch_stands_out_among_good_reads(opened, shim, relay, direct, ns, capture, ending, cause):
    reads = 2000 if ending == "expires" else 20
    direct.create(at(ns, "serviceaccounts"), {"metadata": {"name": "a"}})
    with closing(shim.connect()) as connection:
        for _ in range(reads):
            assert shim.send(connection, "GET", f"/api/v1/namespaces/{ns}").read()
    if ending == "expires":
        # The server's history of a new resource begins with its CRD.
        direct.install_crd("Relic")
        expired = at(ns, "relics?watch=1&resourceVersion=1", "lab.test/v1")
        wait_for(lambda: direct.request("GET", expired).code == 200, "the server's watch cache")
        with shim.stream(expired) as events:
            assert json.loads(next(events))["object"]["code"] == 410
    else:
        with shim.stream(at(ns, "serviceaccounts?watch=1")) as events, suppress(http.client.IncompleteRead, OSError):
            next(events)
            relay.answers = "cut"
            direct.create(at(ns, "serviceaccounts"), {"metadata": {"name": "b"}})
            events.read()

    page = opened(recorded(capture, reads + 1))
    assert totals(page) == {"requests": f"{reads + 1:,}", "failed": "1", "passed": f"{reads:,}"}
    expect(page.locator(".finding", has_text="1 request")).to_contain_text(cause)
    page.get_by_label("Outcome").select_option("failed")
    expect(page.locator(".row")).to_have_count(1)
    expect(page.locator(".problem")).to_contain_text(cause)
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Filter").fill(cause)
    expect(page.locator(".row")).to_have_count(1)
    text = " ".join(report(capture).stdout.split())
    assert f"1 failed, {reads:,} passed 1 request failed." in text
    assert cause in text


def test_a_watch_that_the_client_ends_is_no_failure(shim, ns, capture):
    with shim.stream(at(ns, "serviceaccounts?watch=1")):
        pass
    assert findings(recorded(capture, 1))["outcomes"] == {"passed": 1}


@pytest.mark.parametrize("answers", ["cut", "vanish"])
def test_a_create_whose_answer_is_lost_has_an_unknown_outcome(opened, shim, relay, direct, ns, capture, answers):
    shim.get(at(ns, "serviceaccounts"))
    relay.answers = answers
    with closing(shim.connect()) as connection:
        headers = {"Authorization": f"Bearer {shim.token}", "Content-Type": "application/json"}
        connection.request("POST", at(ns, "serviceaccounts"), '{"metadata": {"name": "robot"}}', headers)
        wait_for(lambda: direct.request("GET", at(ns, "serviceaccounts/robot")).code == 200, "the object")
        if answers == "cut":
            assert connection.getresponse().status == 502

    page = opened(recorded(capture, 2))
    assert totals(page) == {"requests": "2", "outcome unknown": "1", "passed": "1"}
    expect(selected(page)).to_contain_text("outcome unknown")
    expect(selected(page)).to_contain_text("robot")
    expect(page.locator(".problem")).to_contain_text("may have carried")
    assert "refused" not in page.locator("#clients").inner_text() + page.locator("#detail").inner_text()
    assert "create serviceaccounts: outcome unknown" in report(capture).stdout


def replace_deployment_with_sidecar(shim, direct, client, ns, variables):
    container = POD["containers"][0] | {"env": [{"name": f"SETTING_{n}", "value": "on"} for n in range(variables)]}
    sidecar = {"name": "mesh", "image": "mesh:1", "restartPolicy": "Always"}
    spec = {"containers": [container], "initContainers": [sidecar]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": spec}
    deployment = {
        "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template},
    }
    direct.create(at(ns, "deployments", "apps/v1"), deployment)

    def scale(k8s):
        apps = k8s.client.AppsV1Api()
        deployment = apps.read_namespaced_deployment("web", ns)
        deployment.spec.replicas = 3
        apps.replace_namespaced_deployment("web", ns, deployment)

    client("11.0.0").run(shim, scale)


def expect_only_additions(page):
    page.get_by_label("Repair").select_option("newer-fields")
    diff = page.locator("#detail h3:has-text('as kubeshim changed it') + .diff")
    expect(diff.locator("ins", has_text='"restartPolicy": "Always"')).to_be_visible()
    assert not [line for line in diff.locator("del").all_inner_texts() if "mesh" in line or "SETTING" in line]
    assert diff.locator("del").count() < 5


def test_a_large_replace_shows_only_what_was_added(opened, shim, direct, client, ns, capture):
    replace_deployment_with_sidecar(shim, direct, client, ns, variables=400)
    sent = records(recorded(capture, 2))[1]["sent"]["body"]
    assert sent["cut"]
    assert sent["size"] > KEPT_BYTES
    expect_only_additions(opened(capture))


def test_the_size_of_the_page_does_not_change_a_diff(browser, shim, direct, client, ns, capture, monkeypatch):
    replace_deployment_with_sidecar(shim, direct, client, ns, variables=1)
    html = recorded(capture, 2).with_suffix(".html")
    monkeypatch.setattr(page_module, "BODY_CHARACTERS", 100)
    monkeypatch.setattr("sys.argv", ["kubeshim", "report", str(capture), "--format", "html", "-o", str(html)])
    assert main() == 0
    with closing(browser.new_page()) as page:
        page.goto(html.as_uri())
        expect_only_additions(page)
        expect(page.locator("#detail")).to_contain_text("Cut to keep this page small")


def test_a_cut_body_of_release_0_1_0_is_not_compared(opened, shim, direct, client, ns, capture):
    replace_deployment_with_sidecar(shim, direct, client, ns, variables=400)
    lines = [json.loads(line) for line in recorded(capture, 2).read_text().splitlines()]
    del lines[-1]["sent"]["differences"]
    older = capture.with_name("older.jsonl")
    older.write_text("".join(f"{json.dumps(line, separators=',:')}\n" for line in lines))
    page = opened(older)
    page.get_by_label("Repair").select_option("newer-fields")
    expect(page.locator("#detail")).to_contain_text("cannot be compared")
    expect(page.locator(".change", has_text="restartPolicy").locator("ins")).to_have_text('+ "Always"')
    expect(page.locator("#detail del", has_text="mesh")).to_have_count(0)


def test_changed_events_and_items_are_marked_by_their_own_names(opened, shim, direct, ns, capture):
    for number in range(70):
        metadata = {"name": f"web-{number:02}", "labels": {"name": "postgres"}}
        direct.create(at(ns, "pods"), {"metadata": metadata, "spec": POD})
    conditions = [{"type": "example.com/ready", "status": "True"}, {"type": "Ready", "status": "True"}]
    for name in ("web-07", "web-63"):
        direct.patch(at(ns, f"pods/{name}/status"), {"status": {"conditions": conditions}})
    old = shim.as_client("23.3.0")
    with old.stream(at(ns, "pods?watch=1")) as events:
        assert len([next(events) for _ in range(70)]) == 70
    recorded(capture, 1)
    old.get(at(ns, "pods"))

    page = opened(recorded(capture, 2))
    marked = page.locator(".event", has=page.locator("summary .badge"))
    expect(marked).to_have_count(2)
    for name in ("web-07", "web-63"):
        event = marked.filter(has_text=f"ADDED {name}")
        event.locator("summary").click()
        expect(event.locator("del", has_text="example.com/ready")).to_be_visible()
        expect(event.locator("del", has_text='"Ready"')).to_have_count(0)
    assert not [text for text in page.locator(".event summary").all_inner_texts() if "postgres" in text]
    page.locator(".row").last.click()
    expect(page.locator(".change b")).to_have_text(["web-07:", "web-63:"])


def test_a_custom_object_with_a_label_called_name_has_its_own_name(opened, shim, direct, ns, capture):
    """The server sorts a custom object's keys, so its labels come before its name."""
    direct.install_crd("Database")
    metadata = {"name": "orders", "labels": {"name": "postgres"}}
    direct.create(
        at(ns, "databases", "lab.test/v1"), {"apiVersion": "lab.test/v1", "kind": "Database", "metadata": metadata}
    )
    with shim.stream(at(ns, "databases?watch=1", "lab.test/v1")) as events:
        next(events)
    expect(opened(recorded(capture, 1)).locator(".event summary")).to_contain_text("ADDED orders")


def test_a_dropped_field_is_counted_as_reported_and_a_refusal_needs_attention(opened, shim, ns, capture):
    shim.create(at(ns, "pods"), {"metadata": {"name": "a"}, "spec": POD | {"node_selector": {"disk": "ssd"}}})
    too_large = {"metadata": {"name": "b"}, "data": {"a": "x" * (4 << 20)}}
    with suppress(OSError):
        shim.as_client("36.0.0").request("POST", at(ns, "configmaps"), too_large)

    page = opened(recorded(capture, 2))
    assert totals(page) == {"requests": "2", "refused": "1", "reported": "1"}
    page.get_by_label("Outcome").select_option("reported")
    expect(page.locator(".row")).to_have_count(1)
    expect(page.locator("#detail")).to_contain_text("nodeSelector")
    expect(page.locator("#clients .heading", has_text="36.0.0").locator(".badge.refused")).to_have_text(
        "needs attention"
    )


@pytest.mark.parametrize("path", ["ingresses/shop", "ingresses", "ingresses?watch=1"])
def test_the_servers_answer_stands_beside_its_translation(opened, shim, direct, ns, capture, path):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    ingress = {
        "metadata": {"name": "shop", "annotations": {"password": "hunter2"}},
        "spec": {"defaultBackend": backend},
    }
    direct.create(at(ns, "ingresses", "networking.k8s.io/v1"), ingress)
    with shim.stream(at(ns, path, "extensions/v1beta1")) as answer:
        assert b"serviceName" in answer.readline()

    page = opened(recorded(capture, 1))
    if "watch" in path:
        page.locator(".event summary").click()
    server, translated = (page.locator(".beside > *").nth(side) for side in range(2))
    expect(server).to_contain_text('"defaultBackend"')
    expect(translated).to_contain_text('"serviceName": "web"')
    assert server.bounding_box()["y"] == translated.bounding_box()["y"]
    assert "hunter2" not in capture.read_text()
