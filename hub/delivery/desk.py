"""Where a runner takes jobs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from nats.aio.msg import Msg
from pydantic import ValidationError

from hub.delivery.contract import Sink
from hub.delivery.jobs import Job, Progress, Request, job_subject
from hub.delivery.records import Records
from hub.delivery.settings import explain
from hub.delivery.tasks import end
from hub.errors import MemstreamError

ABANDONED_SECONDS = 6


@dataclass
class _Ticket:
    job: Job
    askers: set[str]
    progress: Progress = field(default_factory=Progress)
    asked_at: float = field(default_factory=time.monotonic)
    is_stopped: bool = False


class Desk:
    """One job at a time. Whoever asks for the job that is under way joins it."""

    def __init__(
        self, records: Records, sink: Sink, work: Callable[[Job, Progress], Awaitable[None]]
    ) -> None:
        self._records = records
        self._sink = sink
        self._work = work
        self._ticket: _Ticket | None = None
        self._ended: dict[str, Progress] = {}
        self._arrived = asyncio.Event()

    async def serve(self) -> None:
        await self._records.stream.client.subscribe(job_subject(self._records), cb=self._answer)
        while await self._arrived.wait():
            self._arrived.clear()
            ticket = self._ticket
            assert ticket
            task = asyncio.create_task(self._do(ticket))
            try:
                while not (await asyncio.wait([task], timeout=0.05))[0]:
                    if ticket.is_stopped or time.monotonic() - ticket.asked_at > ABANDONED_SECONDS:
                        break
            finally:
                await end(task)
            if not task.cancelled():
                self._ended |= dict.fromkeys(ticket.askers, ticket.progress)
            self._ticket = None

    async def _do(self, ticket: _Ticket) -> None:
        progress = ticket.progress
        try:
            await self._work(ticket.job, progress)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            progress.cause = error.cause if isinstance(error, MemstreamError) else explain(error, self._sink)
            progress.state, progress.fix = "failed", getattr(error, "fix", "")
        else:
            progress.state, progress.cause, progress.fix = "finished", "", ""

    async def _answer(self, message: Msg) -> None:
        try:
            progress = self._take(Request.model_validate_json(message.data))
        except ValidationError:
            progress = Progress(
                state="failed",
                cause="The sink's runner does not know this job.",
                fix="Upgrade memstream there.",
            )
        await message.respond(progress.model_dump_json().encode())

    def _take(self, request: Request) -> Progress:
        ticket = self._ticket
        if request.stop:
            self._ended.pop(request.asker, None)
            if ticket and request.asker in ticket.askers:
                ticket.askers.remove(request.asker)
                ticket.is_stopped = not ticket.askers
            return Progress()
        if request.asker in self._ended:
            return self._ended[request.asker]
        if ticket is None:
            ticket = self._ticket = _Ticket(request.job, set())
            self._arrived.set()
        elif ticket.job != request.job or ticket.is_stopped:
            return Progress(state="waiting", cause="Another replay or verify of this sink is under way.")
        ticket.askers.add(request.asker)
        ticket.asked_at = time.monotonic()
        return ticket.progress
