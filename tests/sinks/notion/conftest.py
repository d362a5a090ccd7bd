import os

import pytest

from tests.fakes.notion import FakeNotion
from tests.sinks.notion.mirror import NotionDriver

# Read before the tests hide every real setting.
LIVE = {name: os.environ.get(f"MEMSTREAM_LIVE_NOTION_{name.upper()}") for name in ("token", "page")}
collect_ignore = [] if all(LIVE.values()) else ["test_live.py"]


@pytest.fixture
def live_settings():
    return LIVE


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
