import pytest

from tests.fakes.notion import FakeNotion


@pytest.fixture
def notion():
    with FakeNotion() as running:
        yield running
