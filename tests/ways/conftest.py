import pytest

from tests.ways.support import Widget


@pytest.fixture
def widget(direct, ns):
    return Widget(direct, ns)
