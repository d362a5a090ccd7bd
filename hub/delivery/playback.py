"""What replaying into a feed and into a mirror have in common."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from pydantic import BaseModel
from tenacity import RetryCallState

from hub.delivery.attempts import Attempts
from hub.delivery.contract import Drift, Sink
from hub.delivery.failures import Blocked, Failure
from hub.delivery.jobs import MOST_PATHS, Job, Progress
from hub.delivery.points import sequence_of
from hub.delivery.records import Pulse, Records, bookmark_key
from hub.stream.event import Checkpoint
from hub.stream.layout import digest
from hub.stream.reader import Stored

S = TypeVar("S", bound=Sink)
T = TypeVar("T")

_VERIFY_ATTEMPTS = 6


class Bookmark(BaseModel):
    """How far an unfinished replay has got."""

    format: int = 1
    job: str
    began: int
    """Where the stream ended when the replay began."""
    sequence: int
    message_id: str
    """Of the message at `sequence` or else at `began`. On a rebuilt stream it differs."""


class _JobAttempts(Attempts):
    """Someone is waiting for a job, so it takes no notice of a pause, and ends when it is blocked."""

    progress: Progress
    limit: int | None = None
    advice = "Repeat this command to go on."

    async def obey(self) -> None:
        self._woken.clear()

    def _note_failure(self, state: RetryCallState) -> float:
        seconds = super()._note_failure(state)
        error = state.outcome and state.outcome.exception()
        if self.pulse.state == "blocked" or state.attempt_number == self.limit:
            fix = error.fix if isinstance(error, Failure) else ""
            raise Blocked(self.pulse.cause, fix=f"{fix} {self.advice}".strip())
        self.progress.cause = self.pulse.cause
        return seconds


class Playback(Generic[S]):
    def __init__(
        self, sink: S, records: Records, job: Job, progress: Progress, live: Attempts, *, is_configured: bool
    ) -> None:
        self.sink = sink
        self.records = records
        self.stream = records.stream
        self.job = job
        self.progress = progress
        self.is_configured = is_configured
        """Whether this is the target that the live runner writes to."""
        pulse = Pulse(holder="", host="", type=live.pulse.type, shape=live.pulse.shape)
        self.attempts = _JobAttempts(records, pulse, sink)
        self.attempts.progress = progress
        self.attempts.limit = _VERIFY_ATTEMPTS if job.kind == "verify" and not job.repair else None
        if is_configured:
            self.attempts.rate, self.attempts.not_before = live.rate, live.not_before
        else:
            self.attempts.advice += " With --to, a setting is changed by --set KEY=VALUE."
        self._plan = digest(job.model_dump_json(include={"at", "since", "history"}))

    async def replay(self) -> None:
        raise NotImplementedError

    async def estimate(self) -> tuple[int, float]:
        raise NotImplementedError

    async def inspect(self) -> Drift | None:
        raise NotImplementedError

    async def mend(self, paths: list[str]) -> None:
        raise NotImplementedError

    async def run(self) -> None:
        sink = self.sink
        sink._state = await self.records.state("state", sink.target())
        if self.job.dry_run:
            self.progress.requests, self.progress.seconds = await self.estimate()
            return
        await self.attempts.sleep(0)  # The target may have asked the live runner to wait.
        await self.persist(sink.open)
        try:
            if self.job.kind == "verify":
                await self._verify()
            else:
                await self.replay()
                await self.records.put(bookmark_key(sink.target()), None)
        finally:
            with suppress(Exception):
                await sink.close()

    async def _verify(self) -> None:
        if (drift := await self.inspect()) is None:
            return
        paths, progress = paths_of(drift), self.progress
        progress.drift = Drift(
            *(sorted(part)[:MOST_PATHS] for part in (drift.missing, drift.stale, drift.extra))
        )
        progress.drift_count = len(paths)
        if paths and self.job.repair:
            await self.mend(paths)
            progress.left_count = len(paths_of(await self.inspect()))

    async def persist(self, action: Callable[[], Awaitable[T]]) -> T:
        result = await self.attempts.persist(action)
        self.progress.cause = ""
        return result

    async def pace(self) -> None:
        if self.attempts.rate:
            await self.attempts.rate.wait()

    def refuse(self, path: str, cause: str) -> None:
        if len(self.progress.refused) < MOST_PATHS:
            self.progress.refused[path] = cause[:300]

    async def end(self) -> tuple[int, Checkpoint]:
        """The last checkpoint to play."""
        while not (head := await self.stream.head()):  # The stream is being built.
            await asyncio.sleep(0.1)
        end = await sequence_of(self.stream, self.job.at) if self.job.at else head
        self.progress.commit = end[1].commit
        return end

    async def start(self) -> int | None:
        """The sequence number that `--since` names."""
        since = self.job.since
        return None if since is None else (await sequence_of(self.stream, since))[0] if since else 0

    async def read(self, after: int, end: int, fold_until: int) -> list[Stored]:
        """The messages in a range. Up to `fold_until`, only the last of each note and the last checkpoint."""
        kept: dict[str | int, Stored] = {}
        async for stored in self.stream.scan(after + 1):
            if stored.sequence <= end:
                is_folded = stored.sequence <= fold_until
                kept[self.stream.layout.subject_of(stored.message) if is_folded else stored.sequence] = stored
        return sorted(kept.values(), key=lambda stored: stored.sequence)

    async def find_bookmark(self) -> Bookmark | None:
        mark = await self.records.get(bookmark_key(self.sink.target()), Bookmark)
        if not mark or mark.job != self._plan or self.job.restart:
            return None
        there = await self.stream.at(mark.sequence or mark.began)
        self.progress.resumed = bool(there and there.message.id == mark.message_id)
        return mark if self.progress.resumed else None

    async def new_bookmark(self) -> Bookmark:
        last = await self.stream.last_checkpoint()
        assert last
        began, checkpoint = last
        return Bookmark(job=self._plan, began=began, sequence=0, message_id=checkpoint.id)

    async def save(self, mark: Bookmark) -> None:
        await self.records.put(bookmark_key(self.sink.target()), mark)


def paths_of(drift: Drift | None) -> list[str]:
    return list(dict.fromkeys([*drift.missing, *drift.stale, *drift.extra])) if drift else []
