"""The HTML report in real Chromium."""

import pytest
from playwright.sync_api import expect

from kubeshim.api.status import status
from kubeshim.call import Note
from tests.capture.browser import chromium, show_report
from tests.capture.offline import PODS, recording

MARKUP = "</script><!--<img src=x onerror=\"document.title='owned'\"><b>$style"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def opened(browser, tmp_path):
    """Open a capture's report. It must raise no error, and ask for nothing but itself."""
    page, errors, fetched = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    yield lambda capture: show_report(page, capture, tmp_path / "report.html")
    page.close()
    assert not errors
    assert fetched == [(tmp_path / "report.html").as_uri()]


def test_the_page_leads_from_a_repair_to_its_diff(opened, real_capture):
    page = opened(real_capture)
    expect(page.locator("h1")).to_have_text("kubeshim is still needed.")
    expect(page.locator(".finding", has_text="unknown-enums")).to_contain_text("kubernetes 23.6.0")

    page.locator(".finding", has_text="newer-fields").get_by_role("button").click()
    expect(page.locator("#detail ins", has_text='"restartPolicy": "Always"')).to_be_visible()
    expect(page.locator("#detail del", has_text='"apiVersion"')).to_have_count(0)
    page.get_by_label("Repair").select_option("patch-type")
    expect(page.locator(".row")).to_have_count(2)
    expect(page.locator("#detail del").last).to_contain_text("Content-Type: application/merge-patch+json")
    expect(page.locator("#detail ins").last).to_contain_text("Content-Type: application/json-patch+json")

    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Filter").fill("watch=")
    expect(page.locator("#detail summary")).to_have_count(4)


def test_markup_stays_text(opened, tmp_path):
    note = Note(MARKUP, MARKUP, field=("spec", MARKUP), before=MARKUP, after={MARKUP: 1}, fix=MARKUP)
    with recording(tmp_path / "capture") as traffic:
        body = {"metadata": {"name": MARKUP}}
        traffic.call(f"/apis/{MARKUP}", body=body, agent=MARKUP, notes=[note], code=500, answer=status(500, MARKUP))
    page = opened(tmp_path / "capture")
    for part in ("#clients .heading", ".fix >> nth=0", ".row", "#detail h2", ".problem", ".change", "#filters"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    assert page.title() == "kubeshim report"


def test_ten_thousand_requests_can_be_scrolled_and_filtered(opened, tmp_path):
    with recording(tmp_path / "capture") as traffic:
        for number in range(10_000):
            traffic.call(f"{PODS}/web-{number}", answer={"number": number}, code=500 if number % 100 == 7 else 200)
    page = opened(tmp_path / "capture")
    expect(page.locator("#shown")).to_have_text("10,000 of 10,000")
    assert page.locator(".row").count() < 60

    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight")
    page.locator(".row", has_text="web-9999").click()
    page.keyboard.press("ArrowUp")
    expect(page.locator("#detail")).to_contain_text('"number": 9998')
    page.locator("#totals button", has_text="failed").click()
    expect(page.locator("#shown")).to_have_text("100 of 10,000")
    page.get_by_label("Filter").fill("GET web-4207")
    expect(page.locator(".row")).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    page.locator("#timeline button").first.click()
    expect(page.locator("#shown")).not_to_have_text("10,000 of 10,000")
    expect(page.locator(".row").first).to_contain_text("web-0")


def test_a_capture_without_requests_has_a_page(opened, tmp_path):
    with recording(tmp_path / "capture"):
        pass
    expect(opened(tmp_path / "capture").locator("h1")).to_have_text("No request was captured.")
