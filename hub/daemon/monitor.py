"""The hub's report over time, for charts and metrics. It is kept in memory and starts anew with the hub."""

import asyncio
import logging
import time
from collections import Counter, deque
from dataclasses import dataclass, field

from pygit2 import Oid

from hub.daemon.report import Report, report
from hub.errors import describe
from hub.memory.service import Memory

log = logging.getLogger(__name__)

STEP_SECONDS = 5
STUCK_SECONDS = 30
KEPT_SECONDS = 3600
POINTS = 60


@dataclass
class _Step:
    number: int
    writes: int = 0
    delivered: Counter[str] = field(default_factory=Counter)
    lag: dict[str, float] = field(default_factory=dict)


@dataclass
class Charts:
    """Equal spans of time, oldest first."""

    seconds: int
    writes: list[int]
    delivered: dict[str, list[int]]
    lag: dict[str, list[float]]


class Monitor:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock = asyncio.Lock()
        self._latest: Report | None = None
        self._began_at = float("-inf")
        self._head = memory.store.head()
        self._delivered: dict[str, int] = {}
        self._steps = deque[_Step](maxlen=KEPT_SECONDS // STEP_SECONDS)
        self.writes = 0
        """Commits that the store has gained, from any process or from the remote."""

    async def run(self) -> None:
        """A report takes a while in a large store, so a hub that is idle or stuck makes few."""
        seen = None
        while True:
            await asyncio.sleep(STEP_SECONDS * 1.01 - time.time() % STEP_SECONDS)  # Once in every step.
            try:
                tips, latest = (self._memory.store.head(), self._memory.store.final()), self._latest
                age = time.monotonic() - self._began_at
                if (
                    not latest
                    or tips != seen
                    or (latest.behind and age > STUCK_SECONDS)
                    or any(sink.backlog and not sink.cause for sink in latest.sinks)
                    or (latest.stream and latest.stream.behind)
                ):
                    await self.report()
                    seen = tips
                else:
                    waiting = (sink for sink in latest.sinks if sink.backlog)
                    self._step().lag |= {sink.name: sink.lag_seconds + age for sink in waiting}
            except Exception as error:  # Whoever asks for a report sees the same error.
                log.debug("No report: %s", describe(error))

    async def report(self, max_age: float = 0) -> Report:
        """Callers at the same moment share one report."""
        oldest = time.monotonic() - max_age
        async with self._lock:
            if self._latest is None or self._began_at < oldest:
                began_at = time.monotonic()
                self._latest, self._began_at = await report(self._memory), began_at
                await self._record(self._latest)
            return self._latest

    async def _record(self, status: Report) -> None:
        head = Oid(hex=status.store.commit)
        writes = await asyncio.to_thread(self._gained, head)
        step, self._head = self._step(), head
        step.writes += writes
        self.writes += writes
        for sink in status.sinks:
            step.lag[sink.name] = max(step.lag.get(sink.name, 0), sink.lag_seconds)
            if sink.heartbeat:
                count = sink.attempts.get("delivered", 0)
                before = self._delivered.get(sink.name, count)
                step.delivered[sink.name] += count - before if count >= before else count  # It restarted.
                self._delivered[sink.name] = count

    def _step(self) -> _Step:
        number = int(time.time() / STEP_SECONDS)
        if not self._steps or self._steps[-1].number != number:
            self._steps.append(_Step(number))
        return self._steps[-1]

    def _gained(self, head: Oid) -> int:
        """A rebased commit is not counted twice."""
        store = self._memory.store
        ahead, behind = store.repo.ahead_behind(head, self._head) if store.has(self._head) else (0, 0)
        return max(0, ahead - behind)

    def charts(self, seconds: int) -> Charts:
        width, sinks = seconds // POINTS, self._latest.sinks if self._latest else []
        charts = Charts(
            seconds,
            [0] * POINTS,
            {sink.name: [0] * POINTS for sink in sinks},
            {sink.name: [0] * POINTS for sink in sinks},
        )
        first = int(time.time() / width) - POINTS + 1
        for step in self._steps:
            if 0 <= (point := step.number * STEP_SECONDS // width - first) < POINTS:
                charts.writes[point] += step.writes
                for name, lags in charts.lag.items():
                    charts.delivered[name][point] += step.delivered[name]
                    lags[point] = max(lags[point], step.lag.get(name, 0))
        return charts
