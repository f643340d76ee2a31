"""`python -m tests.capture.screenshot docs/report.png` takes the README's picture, from a real capture."""

import sys
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from kubeshim.lab import programs
from kubeshim.lab.control_plane import ControlPlane
from tests.capture import scenario
from tests.capture.browser import chromium, show_report
from tests.support.clients import Client


def main(picture):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))

        cluster = stack.enter_context(ControlPlane(programs.CURRENT))

        @cache
        def client(release):
            (folder / release).mkdir()
            return stack.enter_context(closing(Client(release, "kubernetes", folder / release)))

        for release in ("11.0.0", "23.3.0"):
            client(release).run(cluster, "client.VersionApi().get_code()")
        capture = scenario.capture(cluster, client, folder, rounds=90)
        page = stack.enter_context(chromium()).new_page(viewport={"width": 1400, "height": 480})
        show_report(page, capture, folder / "report.html")
        page.locator(".row", has_text="unknown-enums").nth(1).click()
        page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    main(sys.argv[1])
