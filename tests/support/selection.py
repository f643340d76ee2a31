"""`pytest --quick` runs the tests that need no cluster, client release, browser, kubeshim process or large input."""

import pytest

from kubeshim.lab import programs, releases

# A test that uses one of these fixtures, or a fixture built on one, starts a process.
STARTS_A_PROCESS = {"cluster_of", "ward", "serve", "serve_for_module", "client", "kubectl", "browser"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that need no cluster or other program")


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    if item.get_closest_marker("programs") or item.get_closest_marker("large"):
        return False
    return STARTS_A_PROCESS.isdisjoint(item.fixturenames)


@pytest.fixture(scope="session", autouse=True)
def no_programs_when_quick(pytestconfig):
    """In a quick run, a test fails if it asks the lab for a program without having declared that it needs one."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.option.quick:
            patch.setattr(programs, "cached", _refuse)
            patch.setattr(releases, "cached", _refuse)
        yield


def _refuse(name, _build):
    pytest.fail(f"this test needs {name}: mark it `programs`, so that a quick run leaves it out")
