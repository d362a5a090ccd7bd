"""A pytest conformance kit for sinks. It needs no broker and no hub.

class TestMySink(MirrorConformance):
    @pytest.fixture
    def target(self, service):
        return Target(make=lambda: MySink(url=service.url), read=service.all_text)
"""

import pytest

pytest.register_assert_rewrite("hub.sink_testing.suites")

from hub.sink_testing.driver import Driver, Target  # noqa: E402
from hub.sink_testing.suites import (  # noqa: E402
    ArchiveConformance,
    FeedConformance,
    HttpConformance,
    MirrorConformance,
)

__all__ = [
    "ArchiveConformance",
    "Driver",
    "FeedConformance",
    "HttpConformance",
    "MirrorConformance",
    "Target",
]
