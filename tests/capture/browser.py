import os
import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.capture.offline import report

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = os.environ.get("KUBESHIM_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    assert program, "Chromium is not on PATH: install it, or set KUBESHIM_CHROMIUM"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        # As root, Chromium does not start with its sandbox.
        browser = playwright.chromium.launch(executable_path=program, args=QUIET, chromium_sandbox=os.geteuid() != 0)
        with closing(browser):
            yield browser


def show_report(page, capture, html, *flags):
    result = report(capture, "--format", "html", "--output", html, *flags)
    assert result.returncode == 0, result.stderr
    page.goto(html.as_uri())
    return page


def totals(page):
    return {" ".join(text.split()[1:]): text.split()[0] for text in page.locator("#totals button").all_inner_texts()}


def selected(page):
    return page.locator('.row[aria-selected="true"]')
