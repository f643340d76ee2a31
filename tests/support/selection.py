"""`pytest --quick` runs the tests that need no cluster, client release, browser or kubeshim process."""

import pytest

from kubeshim.lab import programs

# Every fixture that starts a process is one of these, or is built on one.
STARTS_A_PROCESS = {"cluster_of", "serve", "serve_for_module", "client", "kubectl", "browser"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that need no cluster or other program")


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    return STARTS_A_PROCESS.isdisjoint(item.fixturenames) and not item.get_closest_marker("programs")


@pytest.fixture(scope="session", autouse=True)
def no_programs_when_quick(pytestconfig):
    """A test may also ask the lab for a program as it runs. A quick run leaves it at that point."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.option.quick:
            patch.setattr(programs, "cached", lambda name, _: pytest.skip(f"needs {name}"))
        yield
