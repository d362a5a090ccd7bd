import pytest

from hub.sink_testing import HttpConformance, MirrorConformance
from tests.sinks.notion import mirror


class TestNotion(MirrorConformance, HttpConformance):
    @pytest.fixture(params=["single", "multi"])
    def target(self, request, notion):
        return mirror.target(notion, {"mode": request.param})
