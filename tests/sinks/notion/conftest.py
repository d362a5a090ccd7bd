import pytest

from tests.fakes.notion import FakeNotion
from tests.sinks.notion.mirror import NotionDriver


@pytest.fixture
def notion():
    with FakeNotion() as running:
        yield running


@pytest.fixture
def mirror(notion):
    """Makes a driver for a sink with these settings."""
    made = []

    def make(mode="multi", **settings):
        made.append(NotionDriver(notion, mode=mode, **settings))
        return made[-1]

    yield make
    for driver in made:
        driver.close()
