"""A sink's settings come from MEMSTREAM_LIVE_<TYPE>_<SETTING>, such as MEMSTREAM_LIVE_NOTION_TOKEN."""

import os

import pytest

from hub.delivery.registry import build_sink
from hub.sink_testing import Driver, Target

# Read before the tests hide every real setting.
ENVIRONMENT = dict(os.environ)


@pytest.fixture
def live():
    """Makes a driver for a sink of this type. It delivers invented notes, never the user's own."""
    drivers = []

    def start(kind, **fixed):
        prefix = f"MEMSTREAM_LIVE_{kind.upper().replace('-', '_')}_"
        settings = {
            name.removeprefix(prefix).lower(): value
            for name, value in ENVIRONMENT.items()
            if name.startswith(prefix)
        }
        if not settings:
            pytest.fail(f"Set the {prefix}* variables, as docs/{kind}.md describes.", pytrace=False)
        drivers.append(Driver(Target(lambda: build_sink({**settings, **fixed, "type": kind}, {}), str)))
        drivers[-1].check()
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()
