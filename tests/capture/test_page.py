"""The HTML report in real Chromium."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from kubeshim.api.status import status
from kubeshim.call import Note
from tests.capture.browser import selected, totals
from tests.capture.offline import PODS, recording, report

MARKUP = "</script><!--<img src=x onerror=\"document.title='owned'\"><b>$style"


def test_the_page_leads_from_a_repair_to_its_diff(opened, real_capture):
    page = opened(real_capture)
    expect(page.locator("h1")).to_have_text("kubeshim is still needed.")
    expect(page.locator(".finding", has_text="unknown-enums")).to_contain_text("kubernetes 23.6.0")

    page.locator(".finding", has_text="newer-fields").get_by_role("button").click()
    expect(page.locator("#detail ins", has_text='"restartPolicy": "Always"')).to_be_visible()
    expect(page.locator("#detail del", has_text='"apiVersion"')).to_have_count(0)
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Repair").select_option("patch-type")
    expect(page.locator(".row")).to_have_count(2)
    expect(page.locator("#detail del").last).to_contain_text("Content-Type: application/merge-patch+json")
    expect(page.locator("#detail ins").last).to_contain_text("Content-Type: application/json-patch+json")

    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Filter").fill("watch=")
    expect(page.locator("#detail .event")).to_have_count(4)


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


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """300 reads, of which three fail and three are repaired, and a create."""
    path = tmp_path_factory.mktemp("mixed") / "capture"
    with recording(path) as traffic:
        for number in range(300):
            notes = [Note("dry-run", "sent as All"), Note("double-slash", "mended")] if number % 100 == 60 else []
            traffic.call(f"{PODS}/web-{number}", code=500 if number % 100 == 50 else 200, notes=notes)
        traffic.call(
            PODS, method="POST", body={"metadata": {"generateName": "job-"}}, answer={"metadata": {"name": "job-x7"}}
        )
    return path


def test_an_example_narrows_the_list_and_sets_its_controls(opened, mixed):
    page = opened(mixed)
    page.locator(".finding", has_text="dry-run").get_by_role("button").click()
    expect(page.locator("#shown")).to_have_text("3 of 301")
    expect(page.get_by_label("Repair")).to_have_value("dry-run")
    expect(selected(page)).to_contain_text("web-60")
    page.locator(".finding", has_text="status 500").get_by_role("button").click()
    expect(page.locator(".row.failed")).to_have_count(3)
    expect(page.locator(".row")).to_have_count(3)
    expect(page.get_by_label("Repair")).to_have_value("*")
    expect(page.get_by_label("Outcome")).to_have_value("failed")


@pytest.mark.parametrize(("words", "count"), [("failed", 3), ("job-x7", 1), ("repaired web-1", 1)])
def test_the_search_finds_outcomes_and_created_objects(opened, mixed, words, count):
    page = opened(mixed)
    page.get_by_label("Filter").fill(words)
    expect(page.locator(".row")).to_have_count(count)


@pytest.mark.parametrize("way_back", ["go_back", "reload"])
def test_the_list_matches_its_controls_after_leaving_and_coming_back(opened, mixed, way_back):
    page = opened(mixed)
    page.get_by_label("Repair").select_option("dry-run")
    page.get_by_label("Filter").fill("web-")
    page.locator(".row", has_text="web-160").click()
    if way_back == "go_back":
        page.goto("about:blank")
    getattr(page, way_back)()
    expect(page.get_by_label("Filter")).to_have_value("web-")
    expect(page.get_by_label("Repair")).to_have_value("dry-run")
    expect(page.locator("#shown")).to_have_text("3 of 301")
    expect(selected(page)).to_contain_text("web-160")


def test_focus_and_selection_follow_the_keyboard(opened, mixed):
    page = opened(mixed)
    page.locator(".finding", has_text="dry-run").get_by_role("button").press("Enter")
    expect(page.locator("#list")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#detail h2")).to_contain_text("web-160")

    page.get_by_role("button", name="Clear").click()
    page.locator("#list").press("End")
    expect(selected(page)).to_contain_text("job-x7")
    expect(selected(page)).to_be_in_viewport()
    page.keyboard.press("Home")
    expect(page.locator("#detail h2")).to_have_text(f"GET {PODS}/web-0")
    page.keyboard.press("PageDown")
    page.keyboard.press("PageDown")
    expect(page.locator("#detail h2")).to_have_text(re.compile(r"web-[12]\d$"))
    expect(selected(page)).to_be_in_viewport()
    assert page.locator("#list").get_attribute("aria-activedescendant") == selected(page).get_attribute("id")


@pytest.mark.parametrize("width", [1400, 1000, 950, 600, 375])
def test_the_path_is_readable_at_any_width(opened, mixed, width):
    page = opened(mixed)
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_label("Repair").select_option("dry-run")
    room, needed = selected(page).locator(".path").evaluate("path => [path.clientWidth, path.scrollWidth]")
    assert room == needed or width < 600
    assert room > 200
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_capture_of_five_days_has_dates(opened, tmp_path, monkeypatch):
    with recording(tmp_path / "capture") as traffic, monkeypatch.context() as patched:
        for day in range(6):
            patched.setattr("time.time", lambda day=day: 1_800_000_000 + day * 86_402)
            traffic.call(PODS)
    page = opened(tmp_path / "capture")
    expect(page.locator("#axis > *").first).to_contain_text("2027-01-15")
    expect(page.locator("#axis > *").last).to_contain_text("2027-01-20")
    expect(page.locator(".row").nth(2)).to_contain_text("2027-01-17")


def test_the_page_and_the_text_count_open_watches_alike(opened, tmp_path):
    event = {"type": "ADDED", "object": {"metadata": {"name": "a"}}}
    with recording(tmp_path / "whole") as traffic:
        for notes in ([], [Note("bookmarks", "cut down")]):
            traffic.call(f"{PODS}?watch=1", notes=notes, chunks=[json.dumps(event, separators=",:").encode()])
    lines = (tmp_path / "whole").read_text().splitlines(keepends=True)
    (tmp_path / "capture").write_text("".join(line for line in lines if not line.startswith('{"type":"exchange"')))
    page = opened(tmp_path / "capture")
    assert totals(page) == {"requests": "2", "repaired": "1", "still open": "2"}
    assert "1 repaired, 2 still open" in report(tmp_path / "capture").stdout
    page.locator("#totals button", has_text="still open").click()
    expect(page.locator(".row")).to_have_count(2)


def test_a_capture_of_release_0_1_0_has_its_names_and_diffs(opened):
    page = opened(Path(__file__).with_name("version-1.jsonl"))
    expect(page.locator("#detail .event summary")).to_contain_text("ADDED web-0")
    page.get_by_label("Repair").select_option("patch-type")
    expect(page.locator("#detail ins").last).to_contain_text("Content-Type: application/json-patch+json")
