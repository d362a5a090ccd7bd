"""The one runner. It needs only a broker, so it is the same inside the hub and on any other machine."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

from hub.delivery.attempts import Attempts
from hub.delivery.check import check
from hub.delivery.contract import Feed, Mirror, Sink
from hub.delivery.desk import Desk
from hub.delivery.fate import answer_fates
from hub.delivery.feed import FeedRunner
from hub.delivery.jobs import Job, Progress
from hub.delivery.lease import HandedOver, Lease
from hub.delivery.ledger import change_target
from hub.delivery.mirror import MirrorRunner
from hub.delivery.place import at_checkpoint, locate
from hub.delivery.playback import Playback
from hub.delivery.records import Control, Place, Pulse, Records, pulses
from hub.delivery.registry import is_same_place, remake
from hub.delivery.replay_feed import FeedPlayback
from hub.delivery.replay_mirror import MirrorPlayback
from hub.delivery.tasks import end, together
from hub.errors import InvalidInput, describe
from hub.stream.broker import Broker
from hub.stream.layout import digest
from hub.stream.reader import Stream

log = logging.getLogger(__name__)

_FINISH_SECONDS = 10
"""How long a job waits for the delivery that is under way, before it cuts that short."""


class Runner:
    def __init__(
        self, name: str, sink: Sink, *, kind: str, start: Place | None = None, dedicated: bool = False
    ) -> None:
        """`start` is where a feed that has never run begins. By default that is the stream's end.

        A dedicated runner is a process of its own. A hub's runner gives way to it.
        """
        self.name = name
        self._sink = sink
        self._kind = kind
        self._start = start
        self._dedicated = dedicated
        self.error = ""
        """Why it is not connected, if it is not."""

    async def run_forever(self, broker: Callable[[], Broker], store: str | None) -> None:
        """Run until cancelled, through any failure of the broker."""
        await together(self._keep_running(broker, store))

    async def _keep_running(self, broker: Callable[[], Broker], store: str | None) -> None:
        while True:
            try:
                async with broker().connect() as client:
                    records = await Records.open(await Stream.find(client, store), self.name)
                    self.error = ""
                    await self._run(records)
            except HandedOver:
                log.info("Sink %s now runs as a process of its own", self.name, extra={"sink": self.name})
            except Exception as error:
                if describe(error) != self.error:
                    log.warning(
                        "Sink %s is waiting: %s", self.name, describe(error), extra={"sink": self.name}
                    )
                self.error = describe(error)
            await asyncio.sleep(1)

    async def _run(self, records: Records) -> None:
        pulse = Pulse(
            holder=os.urandom(8).hex(),
            host=socket.gethostname(),
            type=self._kind,
            shape="feed" if isinstance(self._sink, Feed) else "mirror",
            target=digest(self._sink.target()),
            dedicated=self._dedicated,
        )
        attempts = Attempts(records, pulse, self._sink)
        lease = Lease(records, pulse, attempts.wake)
        await lease.take()
        log.info("Sink %s is running", self.name, extra={"sink": self.name})
        try:
            await together(lease.keep(), _Tenure(self._sink, records, attempts, self._start).serve())
        finally:
            await lease.release()


class _Tenure:
    """What a runner does while it holds the lease: live delivery, and jobs."""

    def __init__(self, sink: Sink, records: Records, attempts: Attempts, start: Place | None) -> None:
        self._sink = sink
        self._records = records
        self._attempts = attempts
        self._start = start
        self._live: asyncio.Task[None] | None = None
        self._may_deliver = asyncio.Event()

    async def serve(self) -> None:
        await change_target(self._records, self._sink)
        await answer_fates(self._records, self._sink)
        await together(Desk(self._records, self._sink, self._work).serve(), self._keep_delivering())

    async def _keep_delivering(self) -> None:
        self._may_deliver.set()
        while await self._may_deliver.wait():
            live = self._live = asyncio.create_task(self._deliver())
            try:
                await asyncio.wait([live])
            finally:
                await end(live)
            if not live.cancelled():
                live.result()

    async def _deliver(self) -> None:
        sink, records, attempts = self._sink, self._records, self._attempts
        runner: FeedRunner | MirrorRunner
        if isinstance(sink, Feed):
            runner = FeedRunner(sink, records, attempts, await self._find_place(sink))
        else:
            assert isinstance(sink, Mirror)
            # Until it has compared, nothing says that the target is current.
            await records.put("place", None)
            runner = MirrorRunner(sink, records, attempts)
        sink._state = await records.state("state", sink.target())
        await attempts.persist(sink.open)
        try:
            await attempts.sleep(0)  # A job may have cut into the target's Retry-After.
            await runner.run()
        finally:
            with suppress(Exception):
                await sink.close()

    async def _find_place(self, feed: Feed) -> Place:
        records = self._records
        while not (head := await records.stream.head()):  # The stream is being built.
            await asyncio.sleep(0.1)
        target = digest(feed.target())
        place = await records.get("place", Place)
        if feed.archive and (place is None or place.target != target):
            place = Place(target=target)
        is_new = place is None
        place = await locate(records.stream, place or self._start or at_checkpoint(*head, target))
        if is_new:
            await records.put("start", place)
        await records.put("place", place)
        return place

    # Jobs

    async def _work(self, job: Job, progress: Progress) -> None:
        sink = await self._sink_for(job)
        if job.kind == "check":
            progress.checked = await check(sink, self._records)
            return
        if job.kind == "verify" and not _can_verify(sink):
            return
        is_configured = sink.target() == self._sink.target()
        if is_configured and isinstance(sink, Mirror) and (job.at or job.history) and not job.dry_run:
            await self._require_pause()
        takes_over = is_configured and not job.dry_run
        shape: type[Playback[Sink]] = FeedPlayback if isinstance(sink, Feed) else MirrorPlayback  # type: ignore[assignment]
        async with self._alone() if takes_over else nullcontext():
            sink = self._sink if takes_over else sink
            await shape(sink, self._records, job, progress, self._attempts, is_configured=is_configured).run()

    async def _sink_for(self, job: Job) -> Sink:
        name, setting = self._records.name, self._sink.target_setting
        if job.to is None:
            return remake(self._sink, {})
        if not setting:
            raise InvalidInput(
                f"The sink {name} has no setting for --to.", "Set `target_setting` in its class."
            )
        sink = remake(self._sink, {**job.settings, setting: job.to})
        if isinstance(place := getattr(sink, setting), Path) and not place.is_absolute():
            raise InvalidInput("The sink does not run in this folder.", "Give --to a full path.")
        # The same page in another mode is another target by name, but the live runner writes there.
        if job.settings and not job.dry_run and is_same_place(self._sink, sink):
            raise InvalidInput(f"That is the configured target of {name}.", "Leave out --to and --set.")
        for other, pulse in (await pulses(self._records.bucket)).items():
            is_same = (pulse.type, pulse.target) == (self._attempts.pulse.type, digest(sink.target()))
            if is_same and other != name and sink.target() != self._sink.target():
                raise InvalidInput(
                    f"That is the target of the sink {other}.", f"Run `memstream replay {other}`."
                )
        return sink

    async def _require_pause(self) -> None:
        name = self._records.name
        if not (await self._records.get("control", Control) or Control()).paused:
            raise InvalidInput(
                f"That would turn the target of {name} back in time, while its runner keeps it current.",
                f"Fill another target with --to, or first run `memstream sink pause {name}`.",
            )

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Stop live delivery for the block. It goes on afterwards from what is stored."""
        attempts = self._attempts
        self._may_deliver.clear()
        try:
            attempts.wake()  # A feed then stops at the next event.
            with suppress(TimeoutError):
                async with asyncio.timeout(_FINISH_SECONDS), attempts.busy:
                    pass
            if self._live:
                await end(self._live)
            attempts.recovered()
            attempts.pulse.state = "replaying"
            yield
        finally:
            attempts.wake()
            self._may_deliver.set()


def _can_verify(sink: Sink) -> bool:
    return type(sink).verify is not Sink.verify and (not isinstance(sink, Feed) or sink.archive)
