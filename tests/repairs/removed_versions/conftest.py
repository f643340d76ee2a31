import pytest


@pytest.fixture
def tidy(direct):
    """`tidy(path)` returns the path, and deletes that object from the shared cluster after the test."""
    paths = []
    yield lambda path: paths.append(path) or path
    for path in paths:
        direct.request("DELETE", path)
