"""Starting replays, for the command line and for the dashboard."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from hub.delivery.jobs import Job, Progress, run_job
from hub.delivery.points import find_commit
from hub.delivery.records import Records
from hub.delivery.tasks import end
from hub.errors import BrokerError, InvalidInput, MemstreamError, NotFound, describe
from hub.stream.reader import Stream


async def plan(stream: Stream, *, at: str | None = None, since: str | None = None, **options: Any) -> Job:
    """A job, with the user's words for `at` and `since` turned into commits."""
    job = Job(**options)
    if job.settings and job.to is None:
        raise InvalidInput("--set describes another target.", "Name that target with --to.")
    if job.to is not None and not job.to.strip():
        raise InvalidInput("--to is empty.", "Name the other target, or leave --to out.")
    if at is not None:
        job.at = await find_commit(stream, at, before=False)
        if not job.at:
            raise NotFound(f"The memory has no commit as early as {at}.", "See `memstream log`.")
    if since is not None:
        job.since = await find_commit(stream, since, before=True)
    return job


async def require_runner(records: Records) -> None:
    if not await records.ask_runner(timeout=5):
        raise BrokerError(
            f"The sink {records.name} is not running.", "See `memstream status` for why, or start it again."
        )


@dataclass
class _Run:
    task: asyncio.Task[None] = field(init=False)
    progress: Progress = field(default_factory=Progress)


class Replays:
    """Jobs that go on in the background of this event loop, one for each sink."""

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}

    async def start(self, records: Records, job: Job) -> None:
        await require_runner(records)
        if (earlier := self._runs.get(records.name)) and not earlier.task.done():
            raise InvalidInput(f"A replay of {records.name} is under way.", "Wait for it, or stop it.")
        run = self._runs[records.name] = _Run()
        run.task = asyncio.create_task(self._follow(run, records, job))

    def progress(self, name: str) -> Progress | None:
        """Of the job that is under way, or else of the last one."""
        return self._runs[name].progress if name in self._runs else None

    async def stop(self, name: str) -> None:
        """Starting the same job again resumes it."""
        if run := self._runs.pop(name, None):
            await end(run.task)

    async def _follow(self, run: _Run, records: Records, job: Job) -> None:
        try:
            await run_job(records, job, lambda progress: setattr(run, "progress", progress))
        except Exception as error:
            known = error if isinstance(error, MemstreamError) else BrokerError(describe(error))
            run.progress.state, run.progress.cause, run.progress.fix = "failed", known.cause, known.fix
