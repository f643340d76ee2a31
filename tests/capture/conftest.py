import pytest

from tests.capture import scenario


@pytest.fixture(scope="session")
def real_capture(cluster, client, tmp_path_factory):
    return scenario.capture(cluster, client, tmp_path_factory.mktemp("scenario"), rounds=2)
