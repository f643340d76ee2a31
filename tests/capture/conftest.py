import pytest

from tests.capture import scenario
from tests.capture.browser import chromium, show_report


@pytest.fixture(scope="session")
def real_capture(cluster, client, tmp_path_factory):
    return scenario.capture(cluster, client, tmp_path_factory.mktemp("scenario"), rounds=2)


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
    yield lambda capture, *flags: show_report(page, capture, tmp_path / "report.html", *flags)
    page.close()
    assert not errors
    assert set(fetched) == {(tmp_path / "report.html").as_uri()}
