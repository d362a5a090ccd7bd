"""The conformance kit's driver, with what the Notion tests and benchmark need beside it."""

from hub.delivery.fold import UNKNOWN
from hub.delivery.registry import build_sink
from hub.sink import Drift
from hub.sink_testing import Driver, Target
from tests.fakes.notion import Fault

EXPORT = "PACK Full Export (read-only)"
SHELF = "Memory notes (read-only)"


def note(topic, body):
    return f"---\ntopic: {topic}\n---\n{body}\n"


def target(notion, settings):
    def answer(status):
        notion.fault = lambda request: status and Fault(status)

    return Target(lambda: build_sink(notion.table(**settings), {}), notion.all_text, answer)


class NotionDriver(Driver):
    def __init__(self, notion, **settings):
        self.notion, self.settings = notion, settings
        super().__init__(target(notion, settings))

    def sync(self, notes=()):
        """Write these notes and deliver. Returns how many requests that took."""
        for path, content in dict(notes).items():
            self.write(path, content)
        before = len(self.notion.requests)
        self.deliver()
        return len(self.notion.requests) - before

    def lose_state(self, **settings):
        self.settings.update(settings)
        self.restart()
        self._stored.clear()
        self._ledger.clear()

    def repair(self):
        """Deliver again what `verify` reports, which must mend it. Returns the report."""
        drift = self.verify()
        self._ledger |= dict.fromkeys((*drift.missing, *drift.stale, *drift.extra), UNKNOWN)
        self.deliver()
        assert self.verify() == Drift()
        return drift
